// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/placeholders.h"

#include <errno.h>

#include "base/text.h"
#include "base/util.h"
#include "user/profile/merge.h"
#include "user/profile/view.h"

static bool is_all_named(const struct profile *profile)
{
	vector_for_each(location, &profile->locations)
		if (!location->line_count)
			return false;
	return true;
}

static int add_placeholder(struct profile *profile, size_t location)
{
	uint32_t mapping = profile->locations.items[location].mapping;
	uint32_t file = mapping == PROFILE_NO_MAPPING ? 0 : profile->mappings.items[mapping].file;
	AUTO_FREE char *path = strndup(profile_string(profile, file), MAX_NAME_PART);
	AUTO_FREE char *name = path ? format_text("[%s]", base_name(path)) : NULL;
	struct profile_source source = { .name = file ? name : NAMELESS, .system_name = "" };

	return name ? profile_add_line(profile, location, &source) : -ENOMEM;
}

int profile_with_placeholders(const struct profile *profile, struct profile **copy)
{
	*copy = NULL;
	if (is_all_named(profile))
		return 0;

	CLEANUP(merge_deinit) struct merge merge = {};
	int err = merge_add(&merge, profile, NULL, NULL);

	for (size_t i = 0; !err && i < merge.profile->locations.count; i++)
		if (!merge.profile->locations.items[i].line_count)
			err = add_placeholder(merge.profile, i);
	if (!err)
		*copy = merge_take(&merge);
	return err;
}
