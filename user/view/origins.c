// SPDX-License-Identifier: BSD-2-Clause
#include "user/view/origins.h"

#include "base/util.h"

void origins_deinit(struct origins *origins)
{
	for (int part = 0; part < ORIGIN_PARTS; part++)
		hashmap_deinit(&origins->amounts[part]);
	vector_deinit(&origins->by_name);
}

static int add(struct origins *origins, uint32_t name, enum origin_part part, uint32_t value,
	       int64_t amount)
{
	uint64_t key = (uint64_t)name << 32 | value;
	const struct hashmap_entry *known = hashmap_find(&origins->amounts[part], key);

	if (name == NO_GROUP)
		return 0;
	if (vector_extend(&origins->by_name, ((size_t)name + 1) * ORIGIN_PARTS))
		return -ENOMEM;

	struct origin *origin = &origins->by_name.items[(size_t)name * ORIGIN_PARTS + part];

	amount += known ? (int64_t)known->number : 0;
	origin->count += !known;
	if (amount > origin->amount)
		*origin = (struct origin){ value, origin->count, amount };
	return hashmap_put(&origins->amounts[part], key, amount);
}

/* Gives each function of the stack its own language, or the group the innermost one. */
static int add_languages(struct origins *origins, const struct paths *paths,
			 const struct path *path, bool is_group)
{
	const struct profile *profile = paths->view->profile;
	struct profile_sample sample = profile_sample(profile, path->sample);
	enum code_kind language = CODE_KERNEL;
	int err = 0;

	for (size_t depth = sample.depth; depth--;) {
		const struct profile_location *location =
			&profile->locations.items[sample.locations[depth]];

		for (size_t nth = 0; !err && nth < location->line_count; nth++) {
			uint32_t name = paths->by_line.items[location->first_line + nth] - 1;
			size_t place = (size_t)name * ORIGIN_PARTS + ORIGIN_LANGUAGE;

			if (!is_group && place < origins->by_name.count &&
			    origins->by_name.items[place].count)
				continue;

			enum code_kind kind = frame_kind(profile, location, nth);

			if (code_is_runtimes(kind) ||
			    (kind == CODE_NATIVE && language == CODE_KERNEL))
				language = kind;
			if (!is_group && kind < CODE_MARKER)
				err = add(origins, name, ORIGIN_LANGUAGE, kind, path->value);
		}
	}
	return is_group ? add(origins, *path->names, ORIGIN_LANGUAGE, language, path->value) : err;
}

int origins_add(struct origins *origins, const struct paths *paths, const struct path *path,
		bool is_group)
{
	const struct profile *profile = paths->view->profile;
	struct profile_sample sample = profile_sample(profile, path->sample);
	const struct profile_label *process =
		sample_label(&sample, profile_find_string(profile, PROFILE_ROOT_LABEL));
	const struct profile_label *pid =
		sample_label(&sample, profile_find_string(profile, "pid"));
	int err = add_languages(origins, paths, path, is_group);

	for (size_t i = 0; !err && process && i < path->depth; i++)
		err = add(origins, path->names[i], ORIGIN_PROGRAM, process->text, path->value);
	return err || !is_group || !pid ?
		       err :
		       add(origins, *path->names, ORIGIN_PID, pid->number, path->value);
}

void origins_describe(const struct origins *origins, const struct profile *profile, uint32_t name,
		      enum origin_part part, char *text, size_t size)
{
	size_t place = (size_t)name * ORIGIN_PARTS + part;
	struct origin origin =
		place < origins->by_name.count ? origins->by_name.items[place] : (struct origin){};
	const char *more = origin.count > 1 ? "+" : "";

	if (!origin.count)
		*text = '\0';
	else if (part == ORIGIN_PID)
		snprintf(text, size, "%u%s", origin.value, more);
	else if (part == ORIGIN_LANGUAGE)
		snprintf(text, size, "%s", code_kind_name(origin.value));
	else
		snprintf(text, size, "%.*s%s", (int)size - 2, profile_string(profile, origin.value),
			 more);
}
