// SPDX-License-Identifier: BSD-2-Clause
#include "user/report/report.h"

#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "user/profile/compare.h"
#include "user/profile/prune.h"
#include "user/profile/units.h"
#include "user/report/mangled.h"
#include "user/report/rename.h"

/*
 * Scales the base to the @duration of the range, so that the two can be compared. If it does,
 * *@unscaled gets the base's original duration.
 */
static int scale_base(struct profile **base, int64_t duration, const char *path, int64_t *unscaled)
{
	char from[QUANTITY_SIZE], to[QUANTITY_SIZE], comment[3 * QUANTITY_SIZE];

	if ((*base)->duration <= 0 || duration <= 0) {
		log_warning(
			"the base is not scaled to the range, since one of them has no duration; try --normalize");
		return 0;
	}
	*unscaled = (*base)->duration;
	snprintf(comment, sizeof(comment), "base: scaled from %s to %s",
		 format_quantity(from, *unscaled, "ns", NULL),
		 format_quantity(to, duration, "ns", NULL));
	return merge_failure(profile_scale_to_duration(base, duration), path) ?:
		       profile_add_comment(*base, comment);
}

static int compare(const struct report_options *options, const struct span *span,
		   struct profile **profile, int64_t *base_duration)
{
	AUTO_PROFILE struct profile *base = NULL;
	int err = inputs_load_base(&options->bases, span, &base);

	/*
	 * Drop sample times. The two sides share none, and single samples would round to 0 when
	 * scaled.
	 */
	err = err ?: profile_drop_times(profile);
	err = err ?: profile_drop_times(&base);
	if (!err && span_is_given(span) && !options->normalize)
		err = scale_base(&base, (*profile)->duration, options->bases.items[0],
				 base_duration);
	if (err)
		return err;

	/* The comparison is about the range, however early the base starts. */
	if (span_is_given(span))
		base->time = 0;
	return merge_failure(profile_compare(profile, base, options->normalize),
			     options->bases.items[0]);
}

static int unknown_type(const struct profile *profile, const char *wanted)
{
	char names[256] = "";

	vector_for_each(type, &profile->sample_types) {
		size_t used = strlen(names);

		snprintf(names + used, sizeof(names) - used, "%s%s", used ? ", " : "",
			 profile_string(profile, type->type));
	}
	return log_error(-ENOENT, "--sample-type: there is no '%s'; the profile has %s", wanted,
			 names);
}

/* Makes it the default too, so that pprof opens our output on it. */
static int choose_type(struct profile *profile, const char *wanted, struct view *view)
{
	uint64_t position;
	int index = profile_find_sample_type(profile, wanted);

	if (index < 0 && !parse_number(wanted, 0, profile->sample_types.count - 1, &position))
		index = (int)position;
	if (index < 0)
		return unknown_type(profile, wanted);
	profile->default_sample_type = profile->sample_types.items[index].type;
	view_set_type(view, index);
	view->type_is_chosen = true;
	return 0;
}

static int set_view(const struct report_options *options, struct profile *profile,
		    struct view *view)
{
	*view = view_of(profile);
	view->title = *base_name(options->inputs.items[0]) ? base_name(options->inputs.items[0]) :
							     options->inputs.items[0];
	view->group_by = options->group_by;
	view->lines = options->lines;
	view->unit = options->unit;
	if (options->group_by || options->label_frames.root.count)
		view->root = options->group_by;
	if (options->group_by && !profile_has_label(profile, options->group_by))
		log_warning("--by: no sample has the label '%s'", options->group_by);
	return options->sample_type ? choose_type(profile, options->sample_type, view) : 0;
}

static int prepare_samples(const struct report_options *options, struct span *span,
			   struct sample_filter *filter, struct profile **profile,
			   struct view *view)
{
	int64_t base_duration = 0;
	int err = inputs_load(&options->inputs, span, profile);

	if (!err && options->bases.count)
		err = compare(options, span, profile, &base_duration);
	if (!err && options->symbolize)
		err = rename_unnamed(*profile, &options->debug_folders);
	err = err ?: rename_mangled(*profile);
	err = err ?: profile_prune(profile);
	err = err ?: profile_add_label_frames(profile, &options->label_frames, options->unit);
	err = err ?: set_view(options, *profile, view);
	view->taken = span->taken;
	view->base_duration = base_duration;
	return err ?: sample_filter_apply(filter, profile);
}

/* Without a profile, an offset such as +2s counts from the first mark. */
static int prepare_marks_alone(const mark_list *marks, struct span *span, struct profile **profile)
{
	*profile = profile_create();
	return *profile ? span_place(span, marks->count ? mark_time(marks->items) : 0) : -ENOMEM;
}

int report_prepare(const struct report_options *options, struct sample_filter *filter,
		   struct profile **profile, struct view *view)
{
	struct span span = options->span;
	int err;

	*view = (struct view){};
	if (options->inputs.count)
		err = prepare_samples(options, &span, filter, profile, view);
	else
		err = prepare_marks_alone(&options->marks, &span, profile);
	view->profile = *profile;
	return err ?: span_copy_marks(&span, &options->marks, &(*profile)->marks);
}
