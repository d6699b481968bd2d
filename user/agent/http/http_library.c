// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/http/http_library.h"

#include "base/log.h"

mhd_table mhd;

int http_library_load(void)
{
	const char *reason;

	if (linkage_is_static())
		return log_error(-ENOTSUP, LEFT_OUT("--listen"));
	if (!library_load("libmicrohttpd.so.12", MHD_FUNCTIONS, &mhd, &reason))
		return log_error(-ENOENT,
				 "--listen needs libmicrohttpd (%s); install libmicrohttpd12",
				 reason);
	return 0;
}
