// SPDX-License-Identifier: BSD-2-Clause
#include "user/report/mangled.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"
#include "symbolize/demangle.h"

/*
 * A limit on CPU time. It is enough for some 200,000 real names, but a crafted one can take 0.2 s.
 */
#define MAX_DEMANGLING_TIME (3 * NSEC_PER_SEC)

static char *demangle_within(const char *name, uint64_t *time_left)
{
	if (*name != '_' || !*time_left)
		return NULL;

	uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	char *readable = demangle(name);
	uint64_t spent = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;

	*time_left -= MIN(*time_left, spent);
	if (!*time_left)
		log_warning("demangling takes too long, so some names are left as they are");
	return readable;
}

/*
 * pprof takes a function whose two names are equal for C++, and cuts out whatever is in angle
 * brackets. That leaves nothing of Python's <module> and <lambda>.
 */
static bool has_angle_brackets(const char *name)
{
	return strchr(name, '<');
}

static int demangle_function(struct profile *profile, uint32_t index, uint64_t *time_left)
{
	struct profile_function function = *profile_function(profile, index);

	if (function.name && function.system_name && function.name != function.system_name)
		return (int)index;
	function.name = function.name ?: function.system_name;

	AUTO_FREE char *readable =
		demangle_within(profile_string(profile, function.name), time_left);
	int name = readable ? profile_add_string(profile, readable) : (int)function.name;

	if (readable)
		function.system_name = function.name;
	else if (has_angle_brackets(profile_string(profile, function.name)))
		function.system_name = 0;
	function.name = name;
	return name < 0 ? name : profile_add_function(profile, function);
}

int rename_mangled(struct profile *profile)
{
	uint64_t time_left = MAX_DEMANGLING_TIME;
	size_t count = interner_count(&profile->functions);
	AUTO_FREE int *renamed = calloc(count + 1, sizeof(*renamed));

	if (!renamed)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		if ((renamed[i] = demangle_function(profile, i, &time_left)) < 0)
			return renamed[i];
	vector_for_each(line, &profile->lines)
		line->function = renamed[line->function];
	return 0;
}
