// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/preload.h"

#include <glob.h>

#include "base/log.h"
#include "base/text.h"
#include "user/capture/config/options.h"
#include "user/runtime/registry.h"

/* From our own folder: in the build, and in any LIBDIR under the same prefix. */
#define PLACES "{.,../lib*/stacktap,../lib/*-linux-*/stacktap}/" PRELOAD_LIBRARY

static bool has_hooks(const char *command)
{
	for_each_runtime(number)
		if (runtimes_of_program(command) >> number & 1 &&
		    registry[number]->find_allocation_hooks)
			return true;
	return false;
}

static bool find_library(char path[PATH_MAX])
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	AUTO_FREE char *pattern =
		self ? format_text("%.*s" PLACES, (int)(base_name(self) - self), self) : NULL;
	glob_t found = {};
	bool is_found = pattern && !glob(pattern, GLOB_BRACE, NULL, &found) &&
			realpath(found.gl_pathv[0], path);

	globfree(&found);
	return is_found;
}

bool preload_find(const char *command, char path[PATH_MAX])
{
	if (has_hooks(command))
		return false;
	if (!find_library(path)) {
		log_warning("calls of malloc() are not seen, since " PRELOAD_LIBRARY
			    " is not installed with this stacktap; put it beside the program");
		return false;
	}
	if (strpbrk(path, " :")) {
		log_warning(
			"calls of malloc() are not seen, since LD_PRELOAD cannot hold the space or colon in %s; move it",
			path);
		return false;
	}
	return true;
}
