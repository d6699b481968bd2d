// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/view.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "base/util.h"
#include "user/profile/label_text.h"
#include "user/profile/units.h"

struct view view_of(const struct profile *profile)
{
	struct view view = {
		.profile = profile,
		.title = "stacktap",
		.root = profile_has_label(profile, PROFILE_ROOT_LABEL) ? PROFILE_ROOT_LABEL : NULL,
	};

	view_set_type(&view, profile_default_sample_type(profile));
	return view;
}

/* @sum is of the view's sample type, and @count of the first. */
static double sample_weight(const struct view *view, uint64_t sum, uint64_t count)
{
	const struct profile *profile = view->profile;
	struct profile_value_type first = profile->sample_types.items[0];
	const char *name = profile_string(profile, first.type);
	int64_t one = power_of_ten(unit_decimals(profile_string(profile, first.unit)));

	if (!strcmp(name, "samples") || !strcmp(name, "switches"))
		return count ? (double)sum / (double)count * (double)one : 0;
	return (double)MAX(profile->period, 0) *
	       (profile->period_type.unit == profile->sample_types.items[view->sample_type].unit);
}

void view_set_type(struct view *view, size_t sample_type)
{
	int base_key = profile_find_string(view->profile, PROFILE_BASE_LABEL);
	uint64_t sums[2] = {}, counts[2] = {}; /* the second is the base's */

	for (size_t i = 0; i < profile_sample_count(view->profile); i++) {
		struct profile_sample sample = profile_sample(view->profile, i);
		bool is_base = sample_label(&sample, base_key);

		sums[is_base] += magnitude(sample.values[sample_type]);
		counts[is_base] += magnitude(sample.values[0]);
	}
	view->sample_type = sample_type;
	view->whole = (int64_t)(sums[1] ?: sums[0]);
	view->is_comparison = sums[1];
	view->weight = sums[1] ? sample_weight(view, sums[0], counts[0]) : 0;
	view->base_weight = sums[1] ? sample_weight(view, sums[1], counts[1]) : 0;
}

bool view_is_noise(const struct view *view, int64_t base, int64_t change)
{
	double variance = view->base_weight * (view->base_scale ?: 1) * (double)base +
			  view->weight * (view->scale ?: 1) * ((double)base + (double)change);

	return change && (double)change * (double)change <= 4 * variance;
}

void paths_init(struct paths *paths, const struct view *view, const char *group_by)
{
	*paths = (struct paths){
		.view = view,
		.group_key = group_by ? profile_find_string(view->profile, group_by) : -ENOENT,
		.base_key = profile_find_string(view->profile, PROFILE_BASE_LABEL),
	};
}

void paths_deinit(struct paths *paths)
{
	interner_deinit(&paths->names);
	vector_deinit(&paths->by_string);
	vector_deinit(&paths->by_line);
	vector_deinit(&paths->path);
}

int paths_add_name(struct paths *paths, const char *name)
{
	return name ? interner_add(&paths->names, name, strlen(name)) : -ENOMEM;
}

/* Any number of lines can share one long name. */
static int name_string(struct paths *paths, uint32_t string)
{
	if (vector_extend(&paths->by_string, (size_t)string + 1))
		return -ENOMEM;
	if (!paths->by_string.items[string]) {
		int name = paths_add_name(paths, profile_string(paths->view->profile, string));

		if (name < 0)
			return name;
		paths->by_string.items[string] = name + 1;
	}
	return (int)paths->by_string.items[string] - 1;
}

/* The file follows the name's NUL. */
static int name_with_file(struct paths *paths, const struct profile_function *function)
{
	const struct profile *profile = paths->view->profile;
	AUTO_FREE char *text = NULL;
	int size = asprintf(&text, "%.*s%c%.*s", MAX_NAME_PART,
			    profile_string(profile, function->name), '\0', MAX_NAME_PART,
			    profile_string(profile, function->file));

	return size < 0 ? -ENOMEM : interner_add(&paths->names, text, size);
}

const char *paths_file(const struct paths *paths, uint32_t name)
{
	size_t length = strlen(paths_name(paths, name));

	return paths_name(paths, name) + MIN(length + 1, interner_size(&paths->names, name));
}

static int name_line(struct paths *paths, const struct profile_line *line)
{
	const struct profile *profile = paths->view->profile;
	const struct profile_function *function = profile_function(profile, line->function);

	if (!paths->view->lines && paths->view->by_file && function->file)
		return name_with_file(paths, function);
	if (!paths->view->lines || (!line->line && !function->file))
		return name_string(paths, function->name);

	AUTO_FREE char *file = strndup(profile_string(profile, function->file), MAX_NAME_PART);
	char number[sizeof(":-9223372036854775808")] = "";

	if (!file)
		return -ENOMEM;
	if (line->line)
		sprintf(number, ":%" PRId64, line->line);

	AUTO_FREE char *text =
		format_text("%.*s%s%s%s", MAX_NAME_PART, profile_string(profile, function->name),
			    function->name ? " " : "", tidy_path(file), number);

	return paths_add_name(paths, text);
}

static int push_location(struct paths *paths, const struct profile_location *location)
{
	if (vector_reserve(&paths->path, location->line_count))
		return -ENOMEM;
	for (size_t line = location->first_line + location->line_count;
	     line-- > location->first_line;) {
		uint32_t *known = &paths->by_line.items[line];

		if (!*known) {
			int name = name_line(paths, &paths->view->profile->lines.items[line]);

			if (name < 0)
				return name;
			*known = name + 1;
		}
		paths->path.items[paths->path.count++] = *known - 1;
	}
	return 0;
}

static int find_group(struct paths *paths, const struct profile_sample *sample, uint32_t *group)
{
	*group = NO_GROUP;
	if (!sample_label(sample, paths->group_key))
		return 0;

	AUTO_FREE char *text =
		label_text(paths->view->profile, sample, paths->group_key, paths->view->unit);
	int name = paths_add_name(paths, text);

	*group = name;
	return MIN(name, 0);
}

int paths_get(struct paths *paths, size_t index, struct path *path)
{
	const struct profile *profile = paths->view->profile;
	struct profile_sample sample = profile_sample(profile, index);
	int err = vector_extend(&paths->by_line, profile->lines.count);

	paths->path.count = 0;
	for (size_t i = sample.depth; !err && i--;)
		err = push_location(paths, &profile->locations.items[sample.locations[i]]);
	*path = (struct path){ .names = paths->path.items,
			       .depth = paths->path.count,
			       .sample = index,
			       .value = sample.values[paths->view->sample_type],
			       .is_base = sample_label(&sample, paths->base_key) };
	return err ?: find_group(paths, &sample, &path->group);
}

const char *paths_shown_name(const struct paths *paths, uint32_t name)
{
	const char *text = name == NO_GROUP ? "<none>" : paths_name(paths, name);

	return *text ? text : NAMELESS;
}
