// SPDX-License-Identifier: BSD-2-Clause
/*
 * The Firefox Profiler's "processed" format, in its version 49, which that tool upgrades as it
 * loads a file. Each thread has tables of its own, and each table is an object of equally long
 * arrays.
 */
#include <inttypes.h>

#include "base/json_text.h"
#include "user/profile/format/format.h"
#include "user/profile/units.h"
#include "user/view/flat_frames.h"

#define VERSION 49

#define NONE UINT32_MAX

struct thread {
	struct thread_key {
		int64_t pid, tid;
		uint32_t process, name; /* strings */
	} key;
	VECTOR(uint32_t) samples;
};

struct writer {
	const struct profile *profile;
	struct flat_frames frames;
	flat_stack stack;
	struct interner thread_keys;
	VECTOR(struct thread) threads;

	size_t sample_type;
	const char *weight_type;
	double scale;	 /* from a value to a weight */
	double interval; /* ms */
	struct time_key time_key;
	int64_t start;
};

/* Each holds arrays of uint32_t, which the comments describe. */
struct tables {
	struct interner strings;   /* a string of the profile */
	struct interner functions; /* name, file, and whether it is a runtime's */
	struct interner frames;	   /* function, line and category */
	struct interner stacks;	   /* frame, prefix and category */
};

static const char *const colours[CODE_KINDS] = {
	[CODE_NATIVE] = "yellow", [CODE_KERNEL] = "orange", [CODE_JAVA] = "lightblue",
	[CODE_WASM] = "purple",	  [CODE_MARKER] = "red",    [CODE_LABEL] = "grey",
};

static struct profile_label label_of(const struct profile *profile,
				     const struct profile_sample *sample, const char *key)
{
	const struct profile_label *label = sample_label(sample, profile_find_string(profile, key));

	return label ? *label : (struct profile_label){};
}

static int add_to_thread(struct writer *writer, uint32_t index)
{
	const struct profile *profile = writer->profile;
	struct profile_sample sample = profile_sample(profile, index);
	struct thread_key key = { label_of(profile, &sample, "pid").number,
				  label_of(profile, &sample, "tid").number,
				  label_of(profile, &sample, PROFILE_ROOT_LABEL).text,
				  label_of(profile, &sample, "thread").text };

	if (!sample.values[writer->sample_type])
		return 0;

	int id = interner_add(&writer->thread_keys, &key, sizeof(key));

	if (id < 0 || vector_extend(&writer->threads, (size_t)id + 1))
		return -ENOMEM;
	writer->threads.items[id].key = key;
	return vector_push(&writer->threads.items[id].samples, index);
}

#define ADD_ROW(table, ...) \
	interner_add(table, (uint32_t[]){ __VA_ARGS__ }, sizeof((uint32_t[]){ __VA_ARGS__ }))

/* Returns the row of the stack that ends with the frame @id. */
static int add_call(struct writer *writer, struct tables *tables, uint32_t prefix, uint32_t id)
{
	const struct flat_frame *frame = interner_data(&writer->frames.frames, id);
	int name = ADD_ROW(&tables->strings, frame->name);
	int file = frame->file ? ADD_ROW(&tables->strings, frame->file) : 0;
	int function = MIN(name, file) < 0 ? -ENOMEM :
					     ADD_ROW(&tables->functions, name,
						     frame->file ? (uint32_t)file : NONE,
						     code_is_runtimes(frame->kind));
	int row = function < 0 ? -ENOMEM :
				 ADD_ROW(&tables->frames, function,
					 frame->line > 0 ? MIN(frame->line, INT32_MAX) : NONE,
					 frame->kind);

	return row < 0 ? -ENOMEM : ADD_ROW(&tables->stacks, row, prefix, frame->kind);
}

static json_t *number_or_null(uint32_t number)
{
	return number == NONE ? json_null() : json_integer(number);
}

/* Without times, the samples are laid end to end. */
static json_t *describe_samples(struct writer *writer, const struct thread *thread,
				struct tables *tables)
{
	json_t *stacks = json_array(), *times = json_array(), *weights = json_array();
	double next = 0;
	int row = 0;

	vector_for_each(index, &thread->samples) {
		struct profile_sample sample = profile_sample(writer->profile, *index);
		int64_t time = sample_time(&sample, writer->time_key);
		double weight = (double)sample.values[writer->sample_type] * writer->scale;
		uint32_t stack = NONE;

		row = row < 0 ? row : flat_frames_of(&writer->frames, &sample, &writer->stack);
		for (size_t i = 0; row >= 0 && i < writer->stack.count; i++)
			stack = row = add_call(writer, tables, stack, writer->stack.items[i]);
		stacks = json_append(stacks, row < 0 ? NULL : number_or_null(stack));
		times = json_append(times,
				    json_real(time ? (double)(time - writer->start) / 1e6 : next));
		weights = json_append(weights, json_real(weight));
		next += writer->start ? 0 : writer->interval;
	}
	return json_pack("{so so so ss sI}", "stack", stacks, "time", times, "weight", weights,
			 "weightType", writer->weight_type, "length",
			 (json_int_t)thread->samples.count);
}

/* A column has the numbers in one field of the rows. Without one, it is filled with a constant. */
struct column {
	const char *name;
	enum {
		FIELD,
		FLAG,
		NULLS,
		CONSTANT
	} kind;
	int number;
};

static json_t *describe_cell(const struct column *column, const uint32_t *row)
{
	if (column->kind == FIELD)
		return number_or_null(row[column->number]);
	if (column->kind == FLAG)
		return json_boolean(column->number && row[column->number]);
	return column->kind == NULLS ? json_null() : json_integer(column->number);
}

/* @columns ends with one that has no name. */
static json_t *describe_table(const struct interner *rows, const struct column *columns)
{
	json_auto_t *table = json_pack("{sI}", "length", (json_int_t)interner_count(rows));

	for (const struct column *column = columns; column->name; column++) {
		json_t *cells = json_array();

		for (size_t i = 0; i < interner_count(rows); i++)
			cells = json_append(cells, describe_cell(column, interner_data(rows, i)));
		if (json_object_set_new(table, column->name, cells))
			return NULL;
	}
	return TAKE(table);
}

static json_t *describe_strings(const struct writer *writer, const struct interner *strings)
{
	json_t *texts = json_array();

	for (size_t i = 0; i < interner_count(strings); i++)
		texts = json_append(texts, json_string(profile_string(
						   writer->profile,
						   *(const uint32_t *)interner_data(strings, i))));
	return texts;
}

/* clang-format off */
static const struct column stack_columns[] = {
	{ "frame", FIELD, 0 }, { "prefix", FIELD, 1 }, { "category", FIELD, 2 },
	{ "subcategory", CONSTANT, 0 }, {},
}, frame_columns[] = {
	{ "func", FIELD, 0 }, { "line", FIELD, 1 }, { "category", FIELD, 2 },
	{ "subcategory", CONSTANT, 0 }, { "address", CONSTANT, -1 }, { "inlineDepth", CONSTANT, 0 },
	{ "innerWindowID", CONSTANT, 0 }, { "nativeSymbol", NULLS, 0 },
	{ "implementation", NULLS, 0 }, { "column", NULLS, 0 }, {},
}, function_columns[] = {
	{ "name", FIELD, 0 }, { "fileName", FIELD, 1 }, { "isJS", FLAG, 2 },
	{ "relevantForJS", FLAG, 0 }, { "resource", CONSTANT, -1 }, { "lineNumber", NULLS, 0 },
	{ "columnNumber", NULLS, 0 }, {},
};

#define EMPTY_TABLES                                                                            \
	"{\"markers\": {\"data\": [], \"name\": [], \"startTime\": [], \"endTime\": [],"        \
	"\"phase\": [], \"category\": [], \"length\": 0},"                                      \
	"\"resourceTable\": {\"lib\": [], \"name\": [], \"host\": [], \"type\": [], \"length\": 0}," \
	"\"nativeSymbols\": {\"libIndex\": [], \"address\": [], \"name\": [],"                  \
	"\"functionSize\": [], \"length\": 0},"                                                 \
	"\"processType\": \"default\", \"processStartupTime\": 0, \"processShutdownTime\": null," \
	"\"registerTime\": 0, \"unregisterTime\": null, \"pausedRanges\": []}"
/* clang-format on */

/* The tool tells processes and threads apart only by their ids, which a profile may lack. */
static json_t *describe_thread(struct writer *writer, const struct thread *thread)
{
	const struct thread_key *key = &thread->key;
	const char *process = key->process ? profile_string(writer->profile, key->process) : "all";
	struct tables tables = {};
	json_t *samples = describe_samples(writer, thread, &tables);
	json_t *all = json_pack(
		"{ss ss so so sb so so so so so}", "processName", process, "name",
		key->name ? profile_string(writer->profile, key->name) : process, "pid",
		key->pid ? json_sprintf("%" PRId64, key->pid) : json_string(process), "tid",
		json_sprintf("%" PRId64 ".%td", key->tid, thread - writer->threads.items),
		"isMainThread", key->pid && key->pid == key->tid, "samples", samples, "stackTable",
		describe_table(&tables.stacks, stack_columns), "frameTable",
		describe_table(&tables.frames, frame_columns), "funcTable",
		describe_table(&tables.functions, function_columns), "stringArray",
		describe_strings(writer, &tables.strings));

	interner_deinit(&tables.strings);
	interner_deinit(&tables.functions);
	interner_deinit(&tables.frames);
	interner_deinit(&tables.stacks);
	if (json_object_update_new(all, json_loads(EMPTY_TABLES, 0, NULL)))
		json_decref(TAKE(all));
	return all;
}

static json_t *describe_meta(const struct writer *writer, const struct view *view)
{
	json_t *categories = json_array();

	for (enum code_kind kind = 0; kind < CODE_KINDS; kind++)
		categories = json_append(
			categories, json_pack("{ss ss s[s]}", "name", code_kind_name(kind), "color",
					      colours[kind] ?: "green", "subcategories", "Other"));
	return json_pack("{so sf sf si si si si sb sb so s[]}", "product", json_text(view->title),
			 "interval", writer->interval, "startTime",
			 (double)(writer->start ?: writer->profile->time) / 1e6, "version", 24,
			 "preprocessedProfileVersion", VERSION, "processType", 0, "stackwalk", 1,
			 "symbolicated", true, "sourceCodeIsNotOnSearchfox", true, "categories",
			 categories, "markerSchema");
}

/* The tool knows three kinds of weight. It draws a CPU profile best from counts of samples. */
static void choose_weights(struct writer *writer, const struct view *view)
{
	const struct profile *profile = view->profile;
	int counts = profile_find_sample_type(profile, "samples");
	bool is_cpu = profile_find_sample_type(profile, "cpu") == (int)view->sample_type;
	double period = (double)profile->period *
			unit_ratio(profile_string(profile, profile->period_type.unit), "ms");

	writer->sample_type =
		is_cpu && counts >= 0 && !view->type_is_chosen ? (size_t)counts : view->sample_type;
	writer->interval = period > 0 ? period : 1;

	const char *unit =
		profile_string(profile, profile->sample_types.items[writer->sample_type].unit);
	double to_ms = unit_ratio(unit, "ms"), to_bytes = unit_ratio(unit, "bytes");

	writer->weight_type = to_ms > 0 ? "tracing-ms" : to_bytes > 0 ? "bytes" : "samples";
	writer->scale = MAX(to_ms, to_bytes) ?: 1 / (double)power_of_ten(unit_decimals(unit));
}

/* Takes over @value. */
static int put(FILE *stream, const char *before, json_t *value)
{
	fputs(before, stream);

	int failed = json_dumpf(value, stream, JSON_COMPACT | JSON_ENSURE_ASCII);

	json_decref(value);
	return failed ? stream_error(stream) ?: -ENOMEM : 0;
}

static int firefox_write(FILE *stream, const struct view *view)
{
	const struct profile *profile = view->profile;
	AUTO_FREE uint32_t *order = profile_time_order(profile);
	struct writer writer = { profile, .frames.profile = profile,
				 .time_key = time_key_of(profile),
				 .start = profile_sampled_range(profile).from };
	int err = order ? 0 : -ENOMEM;

	choose_weights(&writer, view);
	for (size_t i = 0; !err && i < profile_sample_count(profile); i++)
		err = add_to_thread(&writer, order[i]);
	err = err ?: put(stream, "{\"meta\":", describe_meta(&writer, view));
	fputs(",\"libs\":[],\"threads\":[", stream);
	vector_for_each(thread, &writer.threads) {
		err = err   ?:
			      put(stream, thread > writer.threads.items ? ",\n" : "\n",
				  describe_thread(&writer, thread));
		vector_deinit(&thread->samples);
	}
	fputs("]}\n", stream);
	flat_frames_deinit(&writer.frames);
	interner_deinit(&writer.thread_keys);
	vector_deinit(&writer.threads);
	vector_deinit(&writer.stack);
	return err;
}

const struct format firefox_format = {
	.content = "the Firefox Profiler's JSON",
	.endings = ".json",
	.needs_names = true,
	.write = firefox_write,
};
