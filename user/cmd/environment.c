// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/environment.h"

#include <sys/auxv.h>

#include "base/text.h"
#include "base/util.h"

static bool steers_us(const char *variable)
{
	static const char *const prefixes[] = { "STACKTAP_", "DEBUGINFOD_", "TERMINFO",
						"TERMCAP=", "SSLKEYLOGFILE=" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(variable, prefixes[i]))
			return true;
	return false;
}

void environment_distrust(void)
{
	char **kept = environ;

	if (!getauxval(AT_SECURE))
		return;
	for (char **variable = environ; *variable; variable++)
		if (!steers_us(*variable))
			*kept++ = *variable;
	*kept = NULL;
}
