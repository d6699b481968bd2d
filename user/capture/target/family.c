// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/target/family.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/fs.h"
#include "bpf/shared/records.h"
#include "user/process/processes.h"

/* The BPF program has the same limit. */
#define MAX_ANCESTORS 256

bool process_descends_from(long long pid, const id_list *ancestors)
{
	char path[32];

	for (int i = 0; i < MAX_ANCESTORS && pid; i++) {
		snprintf(path, sizeof(path), "/proc/%lld/status", pid);
		if (read_field(path, "PPid:", 10, &pid))
			return false;
		if (id_list_has(ancestors, pid))
			return true;
	}
	return false;
}

bool process_has_ended(uint32_t pid)
{
	AUTO_CLOSE int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	return fd < 0 ? errno == ESRCH :
			poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

int family_init(struct family *family, int map, const id_list *founders)
{
	void *flags = mmap(NULL, MAX_PIDS, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);

	if (flags == MAP_FAILED)
		return -errno;
	madvise(flags, MAX_PIDS, MADV_DONTFORK);
	family->flags = flags;
	vector_for_each(pid, founders)
		family->flags[*pid] = true;

	/* A member can fork after it was listed and before it has its flag. */
	for (bool has_grown = true; has_grown;) {
		AUTO_VECTOR id_list pids = {};
		int err = list_processes(&pids);

		if (err)
			return err;
		has_grown = false;
		vector_for_each(pid, &pids)
			if (!family->flags[*pid] && process_descends_from(*pid, founders))
				family->flags[*pid] = has_grown = true;
	}
	return 0;
}

void family_deinit(struct family *family)
{
	if (family->flags)
		munmap((void *)family->flags, MAX_PIDS);
}

bool family_has(const struct family *family, uint32_t pid)
{
	return family->flags && pid < MAX_PIDS && family->flags[pid];
}

/* A member that has ended since the listing may have left a child, so that takes another look. */
bool family_has_ended(struct family *family)
{
	if (!family->flags)
		return true;
	if (family_has(family, family->survivor) && !process_has_ended(family->survivor))
		return false;
	for (bool has_shrunk = true; has_shrunk;) {
		AUTO_VECTOR id_list pids = {};

		if (list_processes(&pids))
			return false;
		has_shrunk = false;
		vector_for_each(pid, &pids) {
			if (!family_has(family, *pid))
				continue;
			family->survivor = *pid;
			if (!process_has_ended(*pid))
				return false;
			family->flags[*pid] = false;
			has_shrunk = true;
		}
	}
	return true;
}
