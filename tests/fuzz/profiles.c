// SPDX-License-Identifier: BSD-2-Clause
/* What `stacktap report` reads, on through its steps and into its views and writers. */
#include "tests/fuzz/fuzz.h"
#include "user/history/history.h"
#include "user/profile/compare.h"
#include "user/profile/filter.h"
#include "user/profile/format/folded_read.h"
#include "user/profile/format/folded_write.h"
#include "user/profile/format/format.h"
#include "user/profile/format/gzip.h"
#include "user/profile/format/input.h"
#include "user/profile/format/marks_csv.h"
#include "user/profile/format/pprof_read.h"
#include "user/profile/format/pprof_write.h"
#include "user/profile/label_frames.h"
#include "user/profile/placeholders.h"
#include "user/profile/prune.h"
#include "user/profile/sample_times.h"
#include "user/report/mangled.h"
#include "user/report/span.h"
#include "user/view/marks_table.h"

/* Each input takes one way through the steps and views, which its size chooses. */
static size_t choose(size_t *choices, size_t count)
{
	size_t choice = *choices % count;

	*choices /= count;
	return choice;
}

static bool same_text(const struct profile *a, uint32_t in_a, const struct profile *b,
		      uint32_t in_b)
{
	return !strcmp(profile_string(a, in_a), profile_string(b, in_b));
}

static void check_same_location(const struct profile *a, const struct profile_location *in_a,
				const struct profile *b, const struct profile_location *in_b)
{
	check(in_a->address == in_b->address && in_a->line_count == in_b->line_count);
	for (size_t i = 0; i < in_a->line_count; i++) {
		check(profile_line(a, in_a, i)->line == profile_line(b, in_b, i)->line);
		check(same_text(a, profile_frame_name(a, in_a, i), b,
				profile_frame_name(b, in_b, i)));
	}
}

static void check_same_sample(const struct profile *a, const struct profile *b, size_t index)
{
	struct profile_sample in_a = profile_sample(a, index), in_b = profile_sample(b, index);

	check(in_a.depth == in_b.depth && in_a.label_count == in_b.label_count);
	check(!memcmp(in_a.values, in_b.values, a->sample_types.count * sizeof(*in_a.values)));
	for (size_t i = 0; i < in_a.depth; i++)
		check_same_location(a, &a->locations.items[in_a.locations[i]], b,
				    &b->locations.items[in_b.locations[i]]);
}

static void check_pprof_reads_back(const struct profile *profile)
{
	AUTO_WRITTEN struct written file = {};
	AUTO_PROFILE struct profile *again = NULL;
	struct read_error error;

	check(!pprof_write(written_stream(&file), profile) && written_text(&file));
	check(!profile_parse(file.text, file.size, &again, &error));
	check(again->time == profile->time && again->duration == profile->duration);
	check(again->sample_types.count == profile->sample_types.count);
	check(profile_sample_count(again) == profile_sample_count(profile));
	for (size_t i = 0; i < profile_sample_count(profile); i++)
		check_same_sample(profile, again, i);
}

/* What the lines of @stack add up to. Two names can be written alike, and are then read as one. */
static int64_t count_of(struct cursor text, struct cursor stack)
{
	int64_t sum = 0;

	while (text.left) {
		struct cursor line = take_until(&text, '\n');
		const uint8_t *space = memrchr(line.at, ' ', line.left);

		if (space == line.at + stack.left && !memcmp(line.at, stack.at, stack.left))
			sum += strtoll((const char *)space, NULL, 10);
	}
	return sum;
}

static void check_folded_reads_back(const struct view *view)
{
	AUTO_WRITTEN struct written first = {}, second = {};
	AUTO_PROFILE struct profile *again = NULL;
	struct read_error error;
	int err = folded_write(written_stream(&first), view);

	if (err == -EOVERFLOW)
		return;
	check(!err && is_printable(written_text(&first)));
	check(!folded_read(first.text, first.size, first.size, &again, &error));

	struct view plain = view_of(again);

	check(!plain.is_comparison);
	check(!folded_write(written_stream(&second), &plain) && written_text(&second));

	const struct cursor before = cursor_over(first.text, first.size);

	for (struct cursor rest = before; rest.left;) {
		struct cursor stack = take_until(&rest, '\n');

		stack.left = (const uint8_t *)memrchr(stack.at, ' ', stack.left) - stack.at;
		check(count_of(before, stack) ==
		      count_of(cursor_over(second.text, second.size), stack));
	}
}

static void show(const struct profile *profile, size_t choices)
{
	AUTO_PROFILE struct profile *named = NULL;
	AUTO_WRITTEN struct written out = {};

	check(!profile_with_placeholders(profile, &named));

	struct view view = view_of(named ?: profile);
	size_t format = choose(&choices, 8);

	view.lines = choose(&choices, 2);
	view.limit = 3 * choose(&choices, 2);
	if (choose(&choices, 2))
		view.root = view.group_by = "bytes";
	if (format == 0) {
		check_folded_reads_back(&view);
	} else if (format == 1) {
		check(!html_format.write(written_stream(&out), &view));
		check(is_utf8(written_text(&out)));
	} else {
		const struct format *const others[] = { &top_format,	 &tree_format,
							&waits_format,	 &json_format,
							&firefox_format, &callers_format };
		char error[PATTERN_ERROR_SIZE];

		check(!pattern_compile("a", false, &view.chosen, error));
		view.group_by = format < 7 ? view.group_by : NULL;
		check(!others[format - 2]->write(written_stream(&out), &view));
		pattern_destroy(view.chosen);
		check(is_printable(written_text(&out)));
	}
}

static int filter(struct profile **profile)
{
	CLEANUP(sample_filter_deinit) struct sample_filter filter = {};
	struct filter_options options = {
		.focus = LIST_OF("a"),
		.ignore = LIST_OF("^z"),
		.hide = LIST_OF("^l"),
		.tags = LIST_OF("bytes=1kb:,x"),
	};

	options.tags.count = profile_has_label(*profile, "bytes");
	return sample_filter_init(&filter, &options) ?: sample_filter_apply(&filter, profile);
}

static int cut(struct profile **profile)
{
	struct time_range range = profile_sampled_range(*profile);

	range.from += (range.to - range.from) / 2;
	return MIN(profile_cut(profile, range), 0) ?: profile_drop_times(profile);
}

static int compare(struct profile **profile, struct cursor input)
{
	AUTO_PROFILE struct profile *base = NULL;
	struct read_error error;

	check(!profile_parse(input.at, input.left, &base, &error));

	struct time_range range = profile_sampled_range(*profile);
	int err = range.to ?
			  MIN(profile_cut_out(&base, (struct time_range){ range.to - 1, 0 }), 0) :
			  0;

	if (!err && base->duration > 0)
		err = profile_scale_to_duration(&base, 1000000007);
	err = err ?: profile_compare(profile, base, true);
	return err == -EOVERFLOW || err == -EDOM ? 0 : err;
}

static int take_step(struct profile **profile, struct cursor input, size_t step)
{
	const string_list keys = LIST_OF("process,bytes");

	switch (step) {
	case 0:
		return filter(profile);
	case 1:
		return cut(profile);
	case 2:
		return compare(profile, input);
	case 3:
		return profile_add_label_frames(profile, &(struct label_frames){ keys, keys },
						"kB");
	default:
		check_pprof_reads_back(*profile);
		return 0;
	}
}

static void report(struct cursor input)
{
	AUTO_PROFILE struct profile *profile = NULL;
	struct read_error error = {};
	size_t choices = input.left;
	int err = profile_parse(input.at, input.left, &profile, &error);

	if (err) {
		check(err == -EBADMSG && error.text[0]);
		return;
	}
	check(!rename_mangled(profile) && !profile_prune(&profile));
	check(!take_step(&profile, input, choose(&choices, 5)));
	show(profile, choices);
}

/* The three differ in their seeds, since profile_parse() tells the formats apart. */
FUZZ(pprof)
{
	int64_t time, duration;
	uint8_t start[64];

	pprof_peek_time(input.at, input.left, &time, &duration);
	check(gzip_peek(input.at, input.left, start, sizeof(start)) <= sizeof(start));
	report(input);
}

FUZZ(folded)
{
	report(input);
}

FUZZ(perf_script)
{
	report(input);
}

/* A line of a folder's index. */
FUZZ(window)
{
	CLEANUP(window_deinit) struct window window;
	AUTO_WRITTEN struct written out = {};
	struct history history = { { &window, .count = 1 } };

	if (!window_from_json(&window, json_loadb((const char *)input.at, input.left, 0, NULL)))
		return;
	check(window.time >= 0 && window.end >= window.time);
	check(!windows_format.write(written_stream(&out), &(struct view){ .history = &history }));
	check(is_printable(written_text(&out)));
}

static void check_marks_read_back(const mark_list *marks)
{
	AUTO_WRITTEN struct written first = {}, second = {};
	CLEANUP(marks_deinit) mark_list again = {};
	struct read_error error;

	check(!marks_write(written_stream(&first), marks) && is_utf8(written_text(&first)));

	AUTO_FCLOSE FILE *stream = input_stream(cursor_over(first.text, first.size));

	check(!marks_read(stream, &again, &error) && again.count == marks->count);
	check(!marks_write(written_stream(&second), &again));
	check(!strcmp(first.text, written_text(&second)));
}

FUZZ(csv)
{
	CLEANUP(marks_deinit) mark_list marks = {};
	AUTO_WRITTEN struct written table = {};

	if (marks_load(input_path(input), &marks) || !marks.count)
		return;
	for (size_t i = 1; i < marks.count; i++)
		check(marks.items[i - 1].steady_time_ns <= marks.items[i].steady_time_ns);
	vector_for_each(mark, &marks)
		check(mark_time(mark) > 0);
	check_marks_read_back(&marks);
	check(!marks_table_write(written_stream(&table), &marks));
	check(is_printable(written_text(&table)));
}
