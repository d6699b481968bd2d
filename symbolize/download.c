// SPDX-License-Identifier: BSD-2-Clause
/* libdebuginfod is loaded on demand: with curl, it would add thirty libraries to every start. */
#include "symbolize/download.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "base/util.h"
#include "symbolize/debug_file.h"

#define LIBRARY			"libdebuginfod.so.1"
#define LOAD(library, function) ((typeof(function) *)dlsym(library, #function))

/* The progress callback has no argument of ours. */
static uint64_t deadline;

static int is_too_late(debuginfod_client *client, long done, long total)
{
	(void)client, (void)done, (void)total;
	return clock_ns(CLOCK_MONOTONIC) > deadline;
}

bool download_is_possible(void)
{
	void *library = dlopen(LIBRARY, RTLD_LAZY);

	if (library)
		dlclose(library);
	return library;
}

static bool configure(const struct download_source *source)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	char seconds[32];

	deadline = source->deadline;
	snprintf(seconds, sizeof(seconds), "%" PRIu64, howmany(deadline - now, NSEC_PER_SEC));
	return now < deadline && !setenv(DEBUGINFOD_URLS_ENV_VAR, source->urls, 1) &&
	       !setenv(DEBUGINFOD_TIMEOUT_ENV_VAR, seconds, 1);
}

struct elf_file *download_debug_file(const struct download_source *source, const char *build_id)
{
	if (!source->urls || !build_id[0] || !configure(source))
		return NULL;

	void *library = dlopen(LIBRARY, RTLD_LAZY);
	debuginfod_client *client = library ? LOAD(library, debuginfod_begin)() : NULL;

	if (!library)
		shortage_note_dlopen();
	if (!client)
		return NULL;
	LOAD(library, debuginfod_set_progressfn)(client, is_too_late);

	int fd = LOAD(library, debuginfod_find_debuginfo)(client, (const unsigned char *)build_id,
							  0, NULL);

	LOAD(library, debuginfod_end)(client);
	return debug_file_if_id(fd, build_id);
}
