// SPDX-License-Identifier: BSD-2-Clause
/*
 * plugin_host SECONDS: for each path on stdin, sets a mark, loads that library, calls its work()
 * under the label "plugin", and unloads it. It prints a newline whenever it is ready for a path.
 */
#include <dlfcn.h>

#include "user/client/stacktap.h"
#include "work.h"

static int run_plugin(const char *path, double seconds)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*work)(double) = library ? dlsym(library, "work") : NULL;

	if (!work || stacktap_mark("loaded", path) ||
	    stacktap_label_set(STACKTAP_THREAD, "plugin", path))
		return 1;
	work(seconds);
	return stacktap_label_clear(STACKTAP_THREAD, "plugin") || dlclose(library);
}

int main(int argc, char **argv)
{
	char path[STACKTAP_VALUE_MAX + 1];

	while (puts("") >= 0 && !fflush(stdout) && scanf("%255s", path) == 1)
		if (run_plugin(path, argument(argc, argv, 1, 0)))
			return 1;
	return 0;
}
