/* SPDX-License-Identifier: BSD-2-Clause */
/* A way to look at a profile, and its samples as lists of names when looked at that way. */
#pragma once

#include "user/profile/sample_times.h"

/* What stands for a name that is empty, where one has to be shown. */
#define NAMELESS "<unknown>"

#define NO_GROUP UINT32_MAX

struct view {
	const struct profile *profile;
	const char *title;
	size_t sample_type;
	bool type_is_chosen;  /* by the user, rather than by default */
	const char *group_by; /* a label's key, or NULL */
	const char *root;     /* the same for formats that are trees, which have a default */
	bool lines;	      /* a function is split by source line */
	const char *unit;     /* or NULL, for the one that suits each number */
	size_t limit;	      /* rows of text, or 0 for all */

	/* Under --from and --to, and otherwise 0. */
	struct time_range
		taken;	       /* what the samples are from, which may be more than was asked for */
	int64_t base_duration; /* before the base was scaled to the duration of those samples */

	/* A filter leaves these as they were, even if it takes out all of the base. */
	int64_t whole; /* what shares are of: the magnitudes, or those of the base, as in pprof */
	bool is_comparison;
};

/* Everything as it is by default. */
struct view view_of(const struct profile *profile);

/* Also sets what depends on it. */
void view_set_type(struct view *view, size_t sample_type);

static inline const char *view_unit(const struct view *view)
{
	return profile_string(view->profile,
			      view->profile->sample_types.items[view->sample_type].unit);
}

/* Every location in use must have a line: see placeholders.h. */
struct paths {
	const struct view *view;
	int group_key, base_key;
	struct interner names;
	VECTOR(uint32_t) by_string, by_line; /* the name's number plus one, once it is known */
	VECTOR(uint32_t) path;
};

/* Lasts until the next one is asked for. Equal names have equal numbers. */
struct path {
	const uint32_t *names; /* outermost first; the group is not among them */
	size_t depth;
	uint32_t group;
	int64_t value;
	bool is_base;
	bool are_callers; /* an edit has replaced the stack with the callers of some function */
};

/* @group_by may be NULL. */
void paths_init(struct paths *paths, const struct view *view, const char *group_by);
void paths_deinit(struct paths *paths);

/* Returns 0 or -ENOMEM. */
int paths_get(struct paths *paths, size_t sample, struct path *path);

/* Returns the number that @name has, or will have when it is met. Or -ENOMEM, also for NULL. */
int paths_add_name(struct paths *paths, const char *name);

/* Never empty, and it takes NO_GROUP. */
const char *paths_shown_name(const struct paths *paths, uint32_t name);

static inline const char *paths_name(const struct paths *paths, uint32_t name)
{
	return interner_data(&paths->names, name);
}
