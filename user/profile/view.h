/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A view is a profile with the user's choices of how to show it. Every writer takes one. It does
 * not own the profile or the strings.
 *
 * A path is one sample's stack as a list of function names, as the view shows it.
 */
#pragma once

#include "user/profile/sample_times.h"

/* What stands for a name that is empty, where one has to be shown. */
#define NAMELESS "<unknown>"

#define NO_GROUP UINT32_MAX

struct history;
struct pattern;

struct view {
	const struct profile *profile;
	const char *title, *base_title;
	size_t sample_type;
	bool type_is_chosen;	/* by the user, rather than by default */
	const char *group_by;	/* a label's key, or NULL */
	const char *root;	/* the key that trees group by, which has a default */
	bool lines;		/* a function is split by source line */
	bool by_file;		/* functions of one name are apart if their files differ */
	bool by_total;		/* the order of a table */
	struct pattern *chosen; /* the functions of --callers or --source */
	const char *unit;	/* or NULL, for the one that suits each number */
	size_t limit;		/* rows of text, or 0 for all */

	/* Under --from and --to, and otherwise 0. */
	struct time_range taken; /* the time covered, which may exceed the request */
	int64_t base_duration;	 /* before the base was scaled to the duration of those samples */
	struct time_range base_taken;

	/* By how much a comparison has multiplied each side's samples, or 0. */
	double scale, base_scale;

	/* The windows to list, or to draw above a flame graph; or NULL. */
	const struct history *history;
	bool is_served; /* the profile is a part of that history, and the agent has the others */

	/* These are set before any filter, so that a share is of the unfiltered profile. */
	int64_t whole; /* 100%: the sum of the absolute values, or of the base's, as in pprof */
	bool is_comparison;

	/* In a comparison, what one sample stood for before any scaling; 0 if none was sampled. */
	double weight, base_weight;
};

/* Returns the default view of @profile. */
struct view view_of(const struct profile *profile);

/* Also updates ->whole and all that follows it. */
void view_set_type(struct view *view, size_t sample_type);

/*
 * Whether a comparison's @change from @base is within sampling error. It takes the number of
 * samples to have a Poisson distribution, and allows two standard deviations.
 */
bool view_is_noise(const struct view *view, int64_t base, int64_t change);

static inline const char *view_unit(const struct view *view)
{
	return profile_string(view->profile,
			      view->profile->sample_types.items[view->sample_type].unit);
}

/* Turns samples into paths. Every location in use must have a line; see placeholders.h. */
struct paths {
	const struct view *view;
	int group_key, base_key;
	struct interner names;
	VECTOR(uint32_t) by_string, by_line; /* the name's number plus one, once it is known */
	VECTOR(uint32_t) path;
};

/* Valid until the next paths_get(). Names are numbers, and equal names have equal numbers. */
struct path {
	const uint32_t *names; /* outermost first; the group is not among them */
	size_t depth;
	uint32_t group;
	size_t sample;
	int64_t value;
	bool is_base;
	bool are_callers; /* an edit has replaced the stack with the callers of some function */
};

/* @group_by may be NULL. */
void paths_init(struct paths *paths, const struct view *view, const char *group_by);
void paths_deinit(struct paths *paths);

/* Returns 0 or -ENOMEM. */
int paths_get(struct paths *paths, size_t sample, struct path *path);

/*
 * Returns the number of @name, and adds it if it is new. Returns -ENOMEM on failure, or if @name is
 * NULL.
 */
int paths_add_name(struct paths *paths, const char *name);

/* Like paths_name(), but gives "<unknown>" for an empty name and "<none>" for NO_GROUP. */
const char *paths_shown_name(const struct paths *paths, uint32_t name);

static inline const char *paths_name(const struct paths *paths, uint32_t name)
{
	return interner_data(&paths->names, name);
}

/* The source file of a name, in a view that is ->by_file. It may be empty. */
const char *paths_file(const struct paths *paths, uint32_t name);
