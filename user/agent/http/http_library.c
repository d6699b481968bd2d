// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/http/http_library.h"

#include <dlfcn.h>
#include <stdbool.h>

#include "base/log.h"
#include "base/os/linkage.h"

#define LIBRARY "libmicrohttpd.so.12"

#define FIND(name) is_whole = is_whole && (mhd.name = dlsym(library, "MHD_" #name))

struct http_library mhd;

int http_library_load(void)
{
	if (linkage_is_static())
		return log_error(-ENOTSUP, LEFT_OUT("--listen"));

	void *library = dlopen(LIBRARY, RTLD_LAZY);
	bool is_whole = library;

	MHD_FUNCTIONS(FIND);
	if (!is_whole)
		return log_error(-ENOENT,
				 "--listen needs libmicrohttpd (%s); install libmicrohttpd12",
				 dlerror());
	return 0;
}
