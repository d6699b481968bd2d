// SPDX-License-Identifier: BSD-2-Clause
#include "base/shortage.h"

#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>

static atomic_int unshared, *noted = &unshared;

const char *shortage_name(int error)
{
	if (error == -ENOMEM)
		return "memory";
	return error == -EMFILE || error == -ENFILE ? "open files" : NULL;
}

const char *shortage_remedy(int error)
{
	switch (-error) {
	case ENOMEM:
		return "free some memory, or raise the limit on it";
	case EMFILE:
		return "raise ulimit -n";
	case ENFILE:
		return "raise fs.file-max";
	default:
		return NULL;
	}
}

int shortage_note(int error)
{
	if (shortage_name(error))
		*noted = error;
	return error;
}

int shortage_share(void)
{
	if (noted != &unshared)
		return 0;

	atomic_int *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared == MAP_FAILED)
		return -errno;
	*shared = unshared;
	noted = shared;
	return 0;
}

bool shortage_is_noted_at(const void *address)
{
	return address == noted;
}

/*
 * The value is checked, because a worker that parses untrusted files could have written anything.
 */
int shortage_take(void)
{
	int error = atomic_exchange(noted, 0);

	return error < 0 && shortage_name(error) ? error : 0;
}
