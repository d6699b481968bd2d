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

/* What a comparison has done to its sides. */
struct comparing {
	struct span base_span;
	int64_t base_duration;	  /* before the base was scaled, or 0 */
	double scale, base_scale; /* as in a view */
};

static double count_samples(const struct profile *profile)
{
	double count = 0;

	for (size_t i = 0; i < profile_sample_count(profile); i++)
		count += (double)profile_sample(profile, i).values[0];
	return count;
}

static const struct inputs *bases_of(const struct report_options *options)
{
	return options->bases.paths.count ? &options->bases : &options->inputs;
}

static int compare(const struct report_options *options, const struct span *span,
		   struct profile **profile, struct comparing *comparing)
{
	const struct inputs *bases = bases_of(options);
	bool has_range = span_is_given(span) || span_is_given(&comparing->base_span);
	AUTO_PROFILE struct profile *base = NULL;
	int err = span_is_given(&comparing->base_span) ?
			  inputs_load(bases, &comparing->base_span, NULL, &base) :
			  inputs_load_base(bases, span, &base);

	/*
	 * Drop sample times. The two sides share none, and single samples would round to 0 when
	 * scaled.
	 */
	err = err ?: profile_drop_times(profile);
	err = err ?: profile_drop_times(&base);
	if (!err && has_range && !options->normalize)
		err = scale_base(&base, (*profile)->duration, bases->paths.items[0],
				 &comparing->base_duration);
	if (err)
		return err;
	if (comparing->base_duration)
		comparing->base_scale = (double)base->duration / (double)comparing->base_duration;
	if (options->normalize)
		comparing->scale = count_samples(base) / MAX(count_samples(*profile), 1);

	/* The comparison is about the range, however early the base starts. */
	if (has_range)
		base->time = 0;
	return merge_failure(profile_compare(profile, base, options->normalize),
			     bases->paths.items[0]);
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

/* Makes it the default too, so that pprof opens our output on it. Returns its index. */
static int choose_type(struct profile *profile, const char *wanted)
{
	uint64_t position;
	int index = profile_find_sample_type(profile, wanted);

	if (index < 0 && !parse_number(wanted, 0, profile->sample_types.count - 1, &position))
		index = (int)position;
	if (index < 0)
		return unknown_type(profile, wanted);
	profile->default_sample_type = profile->sample_types.items[index].type;
	return index;
}

static const char *title_of(const struct inputs *inputs)
{
	const char *path = inputs->paths.items[0];

	return *base_name(path) ? base_name(path) : path;
}

static int set_view(const struct report_options *options, struct profile *profile,
		    struct view *view)
{
	int type = options->sample_type ? choose_type(profile, options->sample_type) : 0;

	if (type < 0)
		return type;
	*view = view_of(profile);
	if (options->sample_type)
		view_set_type(view, type);
	view->type_is_chosen = options->sample_type;
	view->title = title_of(&options->inputs);
	view->base_title = report_has_base(options) ? title_of(bases_of(options)) : NULL;
	view->group_by = options->group_by;
	view->lines = options->lines;
	view->by_total = options->by_total;
	view->unit = options->unit;
	if (options->group_by || options->label_frames.root.count)
		view->root = options->group_by;
	if (options->group_by && !profile_has_label(profile, options->group_by))
		log_warning("--by: no sample has the label '%s'", options->group_by);
	return 0;
}

static int apply_filter(const struct filter_options *options, struct profile **profile,
			bool is_quiet)
{
	CLEANUP(sample_filter_deinit) struct sample_filter filter;
	int err = sample_filter_init(&filter, options);

	filter.is_quiet = is_quiet;
	return err ?: sample_filter_apply(&filter, profile);
}

static int edit_window(void *context, struct profile **profile, size_t *type)
{
	const struct report_options *options = context;
	int chosen =
		options->sample_type ? choose_type(*profile, options->sample_type) : (int)*type;

	*type = MAX(chosen, 0);
	return MIN(chosen, 0)			?:
		       rename_mangled(*profile) ?:
						  apply_filter(&options->filter, profile, true);
}

static int load_history(const struct report_options *options, const struct inputs *inputs,
			struct time_range range, struct history *history)
{
	bool is_plain = filter_options_are_empty(&options->filter) && !options->sample_type;
	int err = history_load(history, &inputs->paths,
			       &(struct history_options){ inputs->filter, range,
							  is_plain ? NULL : edit_window,
							  (void *)options });

	if (err || history->windows.count)
		return err;
	return log_error(-ENOENT, "there are no windows in %s%s", inputs->paths.items[0],
			 range.from || range.to ? " from that time" : "");
}

/* The range stays a little inside the window, since the next one can begin just before its end. */
static int find_peak(const struct report_options *options, const struct inputs *inputs,
		     struct span *span)
{
	CLEANUP(history_deinit) struct history history = {};
	int err =
		span->is_peak ? load_history(options, inputs, (struct time_range){}, &history) : 0;
	const struct window *peak = history_peak(&history);

	if (!err && peak) {
		span->from.time = peak->time + peak->duration / 100;
		span->to.time = peak->end - peak->duration / 100;
	}
	return err;
}

static int prepare_samples(const struct report_options *options, struct span *span,
			   struct report_data *data, struct view *view)
{
	struct comparing comparing = { .base_span = options->base_span };
	struct profile **profile = &data->profile;
	bool has_base = report_has_base(options);
	int err = find_peak(options, &options->inputs, span) ?:
			  find_peak(options, bases_of(options), &comparing.base_span);

	err = err   ?:
		      inputs_load(&options->inputs, span,
				  options->wants_history && !has_base ? &data->history : NULL,
				  profile);
	if (!err && has_base)
		err = compare(options, span, profile, &comparing);
	if (!err && options->symbolize)
		err = rename_unnamed(*profile, &options->debug_folders);
	err = err ?: rename_mangled(*profile);
	err = err ?: profile_prune(profile);
	err = err ?: profile_add_label_frames(profile, &options->label_frames, options->unit);
	err = err ?: set_view(options, *profile, view);
	view->taken = span->taken;
	view->base_taken = comparing.base_span.taken;
	view->base_duration = comparing.base_duration;
	view->scale = comparing.scale;
	view->base_scale = comparing.base_scale;
	view->history = data->history.windows.count ? &data->history : NULL;
	return err ?: apply_filter(&options->filter, profile, false);
}

/* Without a profile, an offset such as +2s counts from the first mark. */
static int prepare_marks_alone(const mark_list *marks, struct span *span, struct profile **profile)
{
	*profile = profile_create();
	return *profile ? span_place(span, marks->count ? mark_time(marks->items) : 0) : -ENOMEM;
}

int report_prepare(const struct report_options *options, struct report_data *data,
		   struct view *view)
{
	struct span span = options->span;
	int err;

	*view = (struct view){};
	if (options->inputs.paths.count)
		err = prepare_samples(options, &span, data, view);
	else
		err = prepare_marks_alone(&options->marks, &span, &data->profile);
	view->profile = data->profile;
	return err ?: span_copy_marks(&span, &options->marks, &data->profile->marks);
}

int report_prepare_history(const struct report_options *options, struct report_data *data,
			   struct view *view)
{
	struct span span = options->span;

	data->profile = profile_create();
	*view = (struct view){ data->profile, .unit = options->unit, .history = &data->history };
	if (!data->profile)
		return -ENOMEM;
	if (span_has_offset(&span))
		return log_error(-EINVAL,
				 "--format windows takes no offset such as +2s; give a time");
	return find_peak(options, &options->inputs, &span) ?:
		       load_history(options, &options->inputs, span_range(&span), &data->history);
}

void report_data_deinit(struct report_data *data)
{
	profile_destroy(data->profile);
	history_deinit(&data->history);
}
