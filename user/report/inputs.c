// SPDX-License-Identifier: BSD-2-Clause
#include "user/report/inputs.h"

#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "user/profile/format/input.h"
#include "user/profile/heap_values.h"
#include "user/report/window_times.h"

struct loader {
	struct time_range range;
	bool needs_times;
	bool takes_outside;	 /* of the range, for a base */
	bool lacks_duration;	 /* in some profile */
	int64_t start;		 /* of the earliest, before any cut */
	struct time_range taken; /* from the earliest start to the latest end, after any cut */
	struct profile *only;	 /* the first, which need not be copied unless there is a second */
	struct merge merge;
	VECTOR(struct profile *) latest; /* of a folder's heap profiles, one for each host */
	struct window_times times;	 /* its history is NULL if no times are wanted */
	size_t out_of_range;
};

int merge_failure(int err, const char *what)
{
	if (err == -EDOM)
		return log_error(
			err,
			"%s measures something else than the profiles before it; report on it separately",
			what);
	if (err == -EOVERFLOW)
		return log_error(err, "with %s, the values add up to more than 63 bits", what);
	return err;
}

static int warn_of_untimed(int untimed, const char *path)
{
	if (untimed > 0)
		log_warning("%s: leaving out the stacks that have no time (%d)", path, untimed);
	return MIN(untimed, 0);
}

static int cut(struct profile **profile, struct time_range range, const char *path)
{
	if (!(range.from || range.to) || !profile_sampled_range(*profile).to)
		return 0;
	return warn_of_untimed(profile_cut(profile, range), path);
}

/* The next two may cut the profile. They return 1 to keep it, 0 to skip it, or a negative errno. */
static int keep_inside(struct loader *loader, struct profile **profile, const char *path)
{
	if (!time_range_overlaps(loader->range, (*profile)->time, (*profile)->duration))
		return 0;
	if (loader->needs_times && profile_sample_count(*profile) &&
	    !profile_sampled_range(*profile).to)
		return log_error(
			-EINVAL,
			"%s: its samples have no times, which a mark or an offset in --from and --to needs; record with --timeline",
			path);
	loader->start = MIN(loader->start, (*profile)->time);
	if (cut(profile, loader->range, path))
		return -ENOMEM;

	struct time_range range = profile_time_range(*profile);

	loader->taken.from = MIN(loader->taken.from, range.from);
	loader->taken.to = MAX(loader->taken.to, range.to);
	return 1;
}

static int keep_outside(struct loader *loader, struct profile **profile, const char *path)
{
	if (!(*profile)->time ||
	    !time_range_overlaps(loader->range, (*profile)->time, (*profile)->duration))
		return 1;
	if (!profile_sampled_range(*profile).to)
		return 0;
	return warn_of_untimed(profile_cut_out(profile, loader->range), path) ?:
		       (*profile)->duration > 0;
}

static int merge_profile(struct loader *loader, struct profile **profile, const char *path)
{
	if (!loader->only && !loader->merge.profile) {
		loader->only = TAKE(*profile);
		return 0;
	}

	AUTO_PROFILE struct profile *first = TAKE(loader->only);
	int err = first ? merge_add(&loader->merge, first, NULL, NULL) : 0;

	return merge_failure(err ?: merge_add(&loader->merge, *profile, NULL, NULL), path);
}

/* The comment in which stacktap names the host, or NULL. */
static const char *host_of(const struct profile *profile)
{
	vector_for_each(comment, &profile->comments)
		if (starts_with(profile_string(profile, *comment), "host: "))
			return profile_string(profile, *comment);
	return NULL;
}

/* Each of an agent's windows has all that was in use at its end, so only the last one's counts. */
static int hold_back_latest(struct loader *loader, struct profile **profile, const char *path)
{
	vector_for_each(latest, &loader->latest) {
		struct profile *older = *latest;

		if (strcmp(host_of(*latest), host_of(*profile)) != 0)
			continue;
		if (older->time <= (*profile)->time) {
			*latest = *profile;
			*profile = older;
		}
		heap_clear_in_use(*profile, true);
		return merge_profile(loader, profile, path);
	}
	if (vector_push(&loader->latest, *profile))
		return -ENOMEM;
	*profile = NULL;
	return 0;
}

/* Passes on @err, and frees them in any case. */
static int merge_latest(struct loader *loader, const char *folder, int err)
{
	vector_for_each(latest, &loader->latest) {
		err = err ?: merge_profile(loader, latest, folder);
		profile_destroy(*latest);
	}
	vector_deinit(&loader->latest);
	return err;
}

/* What was in use cannot be added up over time, and a timeline has better times already. */
static bool is_plain_window(const struct profile *profile)
{
	return profile->time > 0 && profile->duration > 0 && !heap_has_in_use(profile) &&
	       !profile_sampled_range(profile).to;
}

/* Takes back the times that windows have been given. */
static int stop_timing(struct loader *loader)
{
	history_deinit(TAKE(loader->times.history));
	loader->only = merge_take(&loader->merge);
	return loader->only ? profile_drop_times(&loader->only) : 0;
}

static int add_profile(struct loader *loader, struct profile **profile, const char *path,
		       bool in_folder)
{
	int verdict = (loader->takes_outside ? keep_outside : keep_inside)(loader, profile, path);

	loader->out_of_range += !verdict;
	if (verdict <= 0)
		return verdict;
	loader->lacks_duration |= (*profile)->duration <= 0 && profile_sample_count(*profile);
	if (loader->times.history && in_folder && is_plain_window(*profile))
		return merge_failure(window_times_add(&loader->times, &loader->merge, *profile),
				     path);
	if (loader->times.history && stop_timing(loader))
		return -ENOMEM;
	if (in_folder && heap_has_in_use(*profile) && host_of(*profile))
		return hold_back_latest(loader, profile, path);
	return merge_profile(loader, profile, path);
}

static int add_file(struct loader *loader, const char *path, bool in_folder)
{
	if (!loader->takes_outside && profile_is_outside(path, loader->range)) {
		loader->out_of_range++;
		return 0;
	}

	const char *name = strcmp(path, "-") ? path : "stdin";
	AUTO_PROFILE struct profile *profile = NULL;
	struct read_error error = {};
	int err = profile_load(path, &profile, &error);

	if (!err && error.warning)
		log_warning("%s: %s", name, error.warning);
	if (!err && !profile->time && !loader->takes_outside &&
	    (loader->range.from || loader->range.to || loader->needs_times))
		err = read_failure(&error,
				   "it does not say when it was taken, which --from and --to need");
	return err ? profile_load_failure(path, err, &error, in_folder) :
		     add_profile(loader, &profile, name, in_folder);
}

static int add_entry(void *loader, const char *path, const struct stat *status)
{
	(void)status;
	return add_file(loader, path, true);
}

static int add_path(struct loader *loader, const char *path, struct folder_filter filter)
{
	struct stat status;

	if (strcmp(path, "-") != 0 && !stat(path, &status) && S_ISDIR(status.st_mode))
		return merge_latest(loader, path, folder_for_each(path, filter, add_entry, loader));
	return add_file(loader, path, false);
}

static int load_all(struct loader *loader, const struct inputs *inputs, struct profile **profile)
{
	const string_list *paths = &inputs->paths;
	int err = 0;

	loader->start = loader->taken.from = INT64_MAX;
	vector_for_each(path, paths)
		err = err ?: add_path(loader, *path, inputs->filter);
	if (!err && loader->times.history && loader->times.history->windows.count < 2)
		err = stop_timing(loader);
	*profile = loader->only ?: merge_take(&loader->merge);
	if (err || *profile)
		return err;
	if (!loader->out_of_range)
		return log_error(-ENOENT, "there are no profiles in %s", paths->items[0]);
	if (loader->takes_outside)
		return log_error(
			-ENOENT,
			"--base leaves out the time of --from and --to, and %s has nothing else; to compare with that same time, first save each side with -o",
			paths->items[0]);
	return log_error(
		-ENOENT,
		"none of the %zu profiles is from that time; widen --from and --to (2s is that long ago, +2s is from the start)",
		loader->out_of_range);
}

static void warn_if_empty(const struct profile *profile, const char *path, const char *when)
{
	if (!profile_sample_count(profile))
		log_warning("there are no samples in %s%s", path, when);
}

/* An offset counts from the earliest start, which is known only once all have been read. */
static int cut_at_offsets(struct loader *loader, struct span *span, struct profile **profile,
			  const char *path)
{
	int err = span_place(span, loader->start) ?: cut(profile, span_range(span), path);

	loader->taken.from = MAX(loader->taken.from, span->from.time);
	loader->taken.to = MIN(loader->taken.to, span->to.time ?: INT64_MAX);
	loader->taken.to = MAX(loader->taken.to, loader->taken.from);
	return err;
}

int inputs_load(const struct inputs *inputs, struct span *span, struct history *history,
		struct profile **profile)
{
	const string_list *paths = &inputs->paths;
	struct loader loader = { .range = span_range(span),
				 .needs_times = span_needs_times(span),
				 .times.history = history };
	AUTO_PROFILE struct profile *result = NULL;
	int err = load_all(&loader, inputs, &result);

	if (!err && span_has_offset(span))
		err = cut_at_offsets(&loader, span, &result, paths->items[0]);
	if (err)
		return err;
	if (span_is_given(span))
		span->taken = loader.taken;
	warn_if_empty(result, paths->items[0], span_is_given(span) ? " from that time" : "");
	*profile = TAKE(result);
	return 0;
}

int inputs_load_base(const struct inputs *inputs, const struct span *span, struct profile **profile)
{
	struct loader loader = { .range = span_range(span), .takes_outside = span_is_given(span) };
	AUTO_PROFILE struct profile *result = NULL;
	int err = load_all(&loader, inputs, &result);

	if (err)
		return err;
	if (loader.takes_outside && loader.lacks_duration)
		result->duration = 0;
	warn_if_empty(result, inputs->paths.items[0],
		      span_is_given(span) ? " from any other time" : "");
	*profile = TAKE(result);
	return 0;
}
