// SPDX-License-Identifier: BSD-2-Clause
#include "user/client/mapping.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 8U
#endif
#ifndef PR_SET_VMA
#define PR_SET_VMA	     0x53564d41
#define PR_SET_VMA_ANON_NAME 0
#endif

static void *map_memfd(const char *name, size_t size)
{
	unsigned int flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
	int fd = memfd_create(name, flags | MFD_NOEXEC_SEAL);
	void *memory = MAP_FAILED;

	if (fd < 0)
		fd = memfd_create(name, flags);
	if (fd < 0)
		return MAP_FAILED;
	if (!ftruncate(fd, (off_t)size))
		memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	close(fd);
	return memory;
}

/* A memfd counts as a file, and growing one past the limit would raise SIGXFSZ. */
static bool may_write_file(size_t size)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur >= size;
}

void *stacktap_map_named(const char *name, size_t size, int advice)
{
	void *memory = may_write_file(size) ? map_memfd(name, size) : MAP_FAILED;
	bool is_named = memory != MAP_FAILED;

	if (!is_named)
		memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			      0);
	if (memory == MAP_FAILED)
		return NULL;

	/* OpenTelemetry readers may watch for this prctl(), so make it even where it will fail. */
	is_named |= !prctl(PR_SET_VMA, PR_SET_VMA_ANON_NAME, memory, size, name);
	if (is_named && !madvise(memory, size, advice))
		return memory;
	munmap(memory, size);
	return NULL;
}

void *stacktap_map_wiped(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	if (!madvise(memory, size, MADV_WIPEONFORK))
		return memory;
	munmap(memory, size);
	return NULL;
}

bool stacktap_is_mapped(const char *name)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char *line = NULL;
	size_t size = 0;
	bool found = false;

	if (!maps)
		return false;
	while (!found && getline(&line, &size, maps) > 0) {
		const char *at = strstr(line, name);

		found = at && at > line && at[-1] == ':';
	}
	free(line);
	fclose(maps);
	return found;
}
