// SPDX-License-Identifier: BSD-2-Clause
/*
 * Writes the page, and then two blocks of data, which page/profile.js reads.
 *
 * The block "samples" is a run of numbers in base 32, with the lowest digit first. A number's last
 * digit is a character from '?' up, and its other digits from '_' up, so that none is a '<'. Each
 * sample has its label set, a sign and a magnitude for each value, the number of frames that it
 * shares with the previous sample, the number of further frames, and those frames. The samples are
 * sorted by stack, so most frames are shared.
 *
 * If the samples have times, each starts with one more number: four times the difference from the
 * previous sample's time, plus 2 if that is negative, plus 1 if the sample is otherwise equal to
 * the previous one. In that last case the rest of the sample is left out. A time is in microseconds
 * from the start, or -1 for none.
 *
 * The block "profile" is JSON with everything else. It holds only what the samples refer to, so
 * that the file reveals no name that a filter removed.
 */
#include <errno.h>
#include <inttypes.h>
#include <jansson.h>

#include "base/json_text.h"
#include "base/text.h"
#include "base/util.h"
#include "user/profile/format/format.h"
#include "user/profile/sample_times.h"
#include "user/view/flat_frames.h"
#include "user/view/html_history.h"

#define DIGIT_BASE 32

static const unsigned char page[] = {
#include <page.inc>
};

struct writer {
	FILE *stream;
	const struct profile *profile;
	struct flat_frames frames;
	struct interner label_sets; /* without the time */
	struct interner strings;    /* by their index in the profile */
	json_t *json_label_sets, *json_strings;
	flat_stack stack, previous;
	size_t total_depth;
	VECTOR(struct profile_label) labels;

	struct time_key time_key;
	struct time_range timeline; /* zero if there is none */
	bool has_times;		    /* the samples do */
	struct profile_sample last;
	int last_label_set;
	int64_t last_time;
};

static void put_number(struct writer *writer, uint64_t number)
{
	for (; number >= DIGIT_BASE; number /= DIGIT_BASE)
		putc_unlocked('_' + (int)(number % DIGIT_BASE), writer->stream);
	putc_unlocked('?' + (int)number, writer->stream);
}

static json_t *profile_text(const struct writer *writer, uint32_t string)
{
	return json_string(profile_string(writer->profile, string));
}

/* Returns the index in the page's strings of the profile's @string, or NULL if out of memory. */
static json_t *string_index(struct writer *writer, uint32_t string)
{
	int index = interner_add(&writer->strings, &string, sizeof(string));

	if (index < 0 ||
	    ((size_t)index == json_array_size(writer->json_strings) &&
	     json_array_append_new(writer->json_strings, profile_text(writer, string))))
		return NULL;
	return json_integer(index);
}

/* A numeric label is written as text, because JavaScript would round a large number. */
static json_t *describe_label(struct writer *writer, const struct profile_label *label)
{
	if (label->text)
		return json_pack("[oo]", string_index(writer, label->key),
				 string_index(writer, label->text));
	return json_pack("[ooo]", string_index(writer, label->key),
			 string_index(writer, label->unit),
			 json_sprintf("%" PRId64, label->number));
}

static int find_label_set(struct writer *writer, const struct profile_sample *sample)
{
	writer->labels.count = 0;
	if (vector_reserve(&writer->labels, sample->label_count + 1))
		return -ENOMEM;
	for (size_t i = 0; i < sample->label_count; i++)
		if (!label_is_time(&sample->labels[i], writer->time_key))
			writer->labels.items[writer->labels.count++] = sample->labels[i];

	int index = interner_add(&writer->label_sets, writer->labels.items,
				 writer->labels.count * sizeof(struct profile_label));

	if (index < 0 || (size_t)index < json_array_size(writer->json_label_sets))
		return index;

	json_t *labels = json_array();

	vector_for_each(label, &writer->labels)
		labels = json_append(labels, describe_label(writer, label));
	return json_array_append_new(writer->json_label_sets, labels) ? -ENOMEM : index;
}

static void put_stack(struct writer *writer)
{
	flat_stack stack = writer->stack, previous = writer->previous;
	size_t shared = 0;

	while (shared < MIN(stack.count, previous.count) &&
	       stack.items[shared] == previous.items[shared])
		shared++;
	put_number(writer, shared);
	put_number(writer, stack.count - shared);
	for (size_t i = shared; i < stack.count; i++)
		put_number(writer, stack.items[i]);

	writer->total_depth += stack.count;
	writer->previous = stack;
	writer->stack = previous;
}

/*
 * Writes the sample's time. Returns true if the rest repeats the previous sample, and is left out.
 */
static bool put_time(struct writer *writer, const struct profile_sample *sample, int label_set)
{
	const struct profile_sample *last = &writer->last;
	int64_t taken = sample_time(sample, writer->time_key);
	int64_t time = taken ? (taken - writer->timeline.from) / 1000 : -1;
	int64_t change = time - writer->last_time;
	bool is_repeat = last->values && label_set == writer->last_label_set &&
			 sample->locations == last->locations && sample->depth == last->depth &&
			 !memcmp(sample->values, last->values,
				 writer->profile->sample_types.count * sizeof(*sample->values));

	put_number(writer, 4 * magnitude(change) + (change < 0 ? 2 : 0) + is_repeat);
	writer->last = *sample;
	writer->last_label_set = label_set;
	writer->last_time = time;
	return is_repeat;
}

static int put_sample(struct writer *writer, size_t index)
{
	struct profile_sample sample = profile_sample(writer->profile, index);
	int label_set = find_label_set(writer, &sample);

	if (label_set >= 0 && writer->has_times && put_time(writer, &sample, label_set)) {
		writer->total_depth += writer->previous.count;
		return 0;
	}
	if (label_set < 0 || flat_frames_of(&writer->frames, &sample, &writer->stack))
		return -ENOMEM;
	put_number(writer, label_set);
	for (size_t i = 0; i < writer->profile->sample_types.count; i++) {
		int64_t value = sample.values[i];

		put_number(writer, value < 0);
		put_number(writer, magnitude(value));
	}
	put_stack(writer);
	return 0;
}

static int compare_stacks(const void *left, const void *right, void *context)
{
	const struct writer *writer = context;
	struct profile_sample a = profile_sample(writer->profile, *(const uint32_t *)left);
	struct profile_sample b = profile_sample(writer->profile, *(const uint32_t *)right);

	for (size_t i = 1; i <= MIN(a.depth, b.depth); i++)
		if (a.locations[a.depth - i] != b.locations[b.depth - i])
			return COMPARE(a.locations[a.depth - i], b.locations[b.depth - i]);
	return COMPARE(a.depth, b.depth) ?: COMPARE(a.values, b.values);
}

static int put_samples(struct writer *writer)
{
	size_t count = profile_sample_count(writer->profile);
	AUTO_FREE uint32_t *order = calloc(count + 1, sizeof(*order));
	int err = 0;

	if (!order)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_stacks, writer);

	fputs("<script id=\"samples\" type=\"text/plain\">", writer->stream);
	for (size_t i = 0; !err && i < count; i++)
		err = put_sample(writer, order[i]);
	fputs("</script>\n", writer->stream);
	return err;
}

static json_t *describe_frames(struct writer *writer)
{
	json_t *frames = json_array();

	for (size_t i = 0; i < interner_count(&writer->frames.frames); i++) {
		const struct flat_frame *frame = interner_data(&writer->frames.frames, i);

		frames =
			json_append(frames, json_pack("[oooIii]", string_index(writer, frame->name),
						      string_index(writer, frame->file),
						      string_index(writer, frame->module),
						      (json_int_t)frame->line, (int)frame->kind,
						      (int)frame->inlined));
	}
	return frames;
}

static json_t *describe_type(const struct writer *writer, const struct profile_value_type *type)
{
	return json_pack("{so so}", "name", profile_text(writer, type->type), "unit",
			 profile_text(writer, type->unit));
}

static json_t *describe_facts(const struct writer *writer)
{
	const struct profile *profile = writer->profile;
	json_t *types = json_array(), *comments = json_array();

	vector_for_each(type, &profile->sample_types)
		types = json_append(types, describe_type(writer, type));
	vector_for_each(comment, &profile->comments)
		comments = json_append(comments, profile_text(writer, *comment));
	return json_pack("{so so sI sI sI so}", "types", types, "comments", comments, "time",
			 (json_int_t)profile->time, "duration", (json_int_t)profile->duration,
			 "period", (json_int_t)profile->period, "periodType",
			 describe_type(writer, &profile->period_type));
}

/* That of the windows, or the profile's own time, widened to hold every sample. */
static struct time_range timeline_of(const struct view *view)
{
	const struct profile *profile = view->profile;
	struct time_range range = profile_sampled_range(profile);
	int64_t end;

	if (view->history) {
		range = (struct time_range){ view->history->windows.items->time, 0 };
		vector_for_each(window, &view->history->windows)
			range.to = MAX(range.to, MAX(window->end, range.from + 1));
		return range;
	}
	if (!range.to || profile->time <= 0 ||
	    __builtin_add_overflow(profile->time, profile->duration, &end))
		return range;
	return (struct time_range){ MIN(range.from, profile->time), MAX(range.to, end) };
}

static json_t *describe_timeline(const struct writer *writer, const struct view *view)
{
	const mark_list *marks = &view->profile->marks;

	if (!writer->timeline.to)
		return json_null();

	uint64_t start = writer->timeline.from / 1000;
	uint64_t span = (writer->timeline.to - writer->timeline.from - 1) / 1000 + 1;
	json_t *drawn = json_array();

	for (size_t i = 0; i < marks->count; i++) {
		const struct mark *mark = &marks->items[i];

		if (mark->wall_time_us >= start && mark->wall_time_us - start <= span)
			drawn = json_append(drawn,
					    json_pack("{ss ss sI sI sI}", "name", mark->name,
						      "metadata", mark->metadata, "time",
						      (json_int_t)(mark->wall_time_us - start),
						      "pid", (json_int_t)mark->pid, "rss",
						      (json_int_t)mark->rss_kb));
	}
	return json_pack("{sI sI so so}", "start", (json_int_t)start, "span", (json_int_t)span,
			 "marks", drawn, "history",
			 view->history ? html_history(view, writer->timeline.from) : json_null());
}

static json_t *describe_options(const struct view *view)
{
	return json_pack("{so so sI so so sb s[ff]}", "title", json_text(view->title), "base",
			 json_text(view->base_title), "type", (json_int_t)view->sample_type,
			 "group", json_text(view->root), "unit", json_text(view->unit),
			 "comparison", view->is_comparison, "scales", view->base_scale ?: 1,
			 view->scale ?: 1);
}

/* Escapes '<', the only character that can end a script element or change how it is parsed. */
static int put_json_text(const char *text, size_t size, void *stream)
{
	for (size_t i = 0; i < size; i++) {
		if (text[i] == '<')
			fputs("\\u003c", stream);
		else
			putc_unlocked(text[i], stream);
	}
	return 0;
}

static int put_description(struct writer *writer, const struct view *view)
{
	json_t *all = json_pack("{so so sI sI so sO sO so}", "options", describe_options(view),
				"facts", describe_facts(writer), "sampleCount",
				(json_int_t)profile_sample_count(writer->profile), "totalDepth",
				(json_int_t)writer->total_depth, "frames", describe_frames(writer),
				"labelSets", writer->json_label_sets, "strings",
				writer->json_strings, "timeline", describe_timeline(writer, view));

	fputs("<script id=\"profile\" type=\"application/json\">", writer->stream);

	int failed = json_dump_callback(all, put_json_text, writer->stream, JSON_COMPACT);

	fputs("</script>\n</body>\n</html>\n", writer->stream);
	json_decref(all);
	return failed ? -ENOMEM : 0;
}

static int html_write(FILE *stream, const struct view *view)
{
	const struct profile *profile = view->profile;
	struct writer writer = { .stream = stream,
				 .profile = profile,
				 .frames.profile = profile,
				 .time_key = time_key_of(profile),
				 .timeline = timeline_of(view),
				 .has_times = !view->is_served && timeline_of(view).to,
				 .json_label_sets = json_array(),
				 .json_strings = json_array() };

	fwrite(page, 1, sizeof(page), stream);

	int err = put_samples(&writer) ?: put_description(&writer, view);

	fflush(stream);
	err = err ?: stream_error(stream);

	flat_frames_deinit(&writer.frames);
	interner_deinit(&writer.label_sets);
	interner_deinit(&writer.strings);
	json_decref(writer.json_label_sets);
	json_decref(writer.json_strings);
	vector_deinit(&writer.labels);
	vector_deinit(&writer.stack);
	vector_deinit(&writer.previous);
	return err;
}

const struct format html_format = {
	.content = "a web page",
	.endings = ".html .htm",
	.default_path = "stacktap.html",
	.media_type = "text/html; charset=utf-8",
	.needs_names = true,
	.write = html_write,
};
