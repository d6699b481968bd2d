// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/thread_dump.h"

#include <jansson.h>

#include "base/text.h"
#include "user/capture/collect/labels.h"
#include "user/capture/collect/markers.h"
#include "user/capture/config/modes.h"

struct thread {
	int64_t pid, tid, time;
	enum stack_kind kind;
	unsigned int profile; /* the number of the one that its stack is from */
	json_t *process, *name, *stack;
};

static void clear_thread(struct thread *thread)
{
	json_decref(TAKE(thread->process));
	json_decref(TAKE(thread->name));
	json_decref(TAKE(thread->stack));
}

void thread_dump_deinit(struct thread_dump *dump)
{
	hashmap_for_each(entry, &dump->by_tid) {
		clear_thread(entry->pointer);
		free(entry->pointer);
	}
	hashmap_deinit(&dump->by_tid);
}

static struct profile_label label_of(const struct profile *profile,
				     const struct profile_sample *sample, const char *key)
{
	const struct profile_label *label = sample_label(sample, profile_find_string(profile, key));

	return label ? *label : (struct profile_label){};
}

static json_t *text_of(const struct profile *profile, const struct profile_sample *sample,
		       const char *key)
{
	return json_string(profile_string(profile, label_of(profile, sample, key).text));
}

static json_t *frame_of(const struct profile *profile, const struct profile_location *location,
			size_t nth)
{
	const struct profile_line *line = profile_line(profile, location, nth);
	const struct profile_function *function = profile_function(profile, line->function);
	uint32_t binary = location->mapping == PROFILE_NO_MAPPING ?
				  0 :
				  profile->mappings.items[location->mapping].file;

	return json_pack("{s:s, s:s, s:I, s:s}", "name", profile_string(profile, function->name),
			 "file", profile_string(profile, function->file), "line",
			 (json_int_t)line->line, "binary", profile_string(profile, binary));
}

static json_t *stack_of(const struct profile *profile, const struct profile_sample *sample,
			enum stack_kind kind)
{
	json_auto_t *frames = json_array();

	for (size_t i = 0; i < sample->depth; i++) {
		const struct profile_location *location =
			&profile->locations.items[sample->locations[i]];

		for (size_t nth = 0; nth < location->line_count; nth++)
			if (json_array_append_new(frames, frame_of(profile, location, nth)))
				return NULL;
	}
	return json_pack("{s:o, s:s, s:O}", "state", text_of(profile, sample, STATE_KEY), "status",
			 stack_status_name(kind), "frames", frames);
}

/* The kinds of stack are in the order of how much they show. */
static bool is_better(const struct thread *new, const struct thread *old)
{
	if (new->kind != old->kind)
		return new->kind < old->kind;
	if (new->profile != old->profile)
		return old->kind != KIND_WHOLE;
	return new->time > old->time;
}

static int add_sample(struct thread_dump *dump, const struct profile *profile,
		      const struct profile_sample *sample)
{
	struct thread new = { label_of(profile, sample, task_label_key(LABEL_PID)).number,
			      label_of(profile, sample, task_label_key(LABEL_TID)).number,
			      sample->values[profile_default_sample_type(profile)],
			      stack_kind_of(profile, sample->locations, sample->depth),
			      .profile = dump->profiles };
	struct thread *thread = hashmap_get_pointer(&dump->by_tid, new.tid);

	if (!new.tid || (thread && !is_better(&new, thread)))
		return 0;
	if (!thread) {
		thread = calloc(1, sizeof(*thread));
		if (!thread || hashmap_put_pointer(&dump->by_tid, new.tid, thread)) {
			free(thread);
			return -ENOMEM;
		}
	}
	clear_thread(thread);
	*thread = new;
	thread->process = text_of(profile, sample, task_label_key(LABEL_PROCESS));
	thread->name = text_of(profile, sample, task_label_key(LABEL_THREAD));
	thread->stack = stack_of(profile, sample, new.kind);
	return thread->process && thread->name && thread->stack ? 0 : -ENOMEM;
}

int thread_dump_add(struct thread_dump *dump, const struct profile *profile)
{
	int err = 0;

	for (size_t i = 0; !err && i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		err = add_sample(dump, profile, &sample);
	}
	dump->profiles++;
	return err;
}

bool thread_dump_is_whole(const struct thread_dump *dump)
{
	hashmap_for_each(entry, &dump->by_tid)
		if (((const struct thread *)entry->pointer)->kind > KIND_TRUNCATED)
			return false;
	return true;
}

static int compare_threads(const void *left, const void *right)
{
	const struct thread *a = left, *b = right;

	return COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid);
}

/* @groups has each of the process's @stacks so far, by its text. */
static int add_to_group(json_t *stacks, json_t *groups, const struct thread *thread)
{
	AUTO_FREE char *key = json_dumps(thread->stack, JSON_COMPACT);
	json_t *group = json_object_get(groups, key);

	if (!group) {
		group = json_pack("{s:[]}", "threads");
		if (json_array_append_new(stacks, group) ||
		    json_object_update(group, thread->stack) || json_object_set(groups, key, group))
			return -ENOMEM;
	}

	json_t *member =
		json_pack("{s:I, s:O}", "tid", (json_int_t)thread->tid, "name", thread->name);

	return json_array_append_new(json_object_get(group, "threads"), member) ? -ENOMEM : 0;
}

static json_t *list_processes_by_pid(const struct thread_dump *dump)
{
	AUTO_VECTOR VECTOR(struct thread) threads = {};
	json_auto_t *processes = json_array(), *groups = json_object();
	json_t *process = NULL;

	hashmap_for_each(entry, &dump->by_tid)
		if (vector_push(&threads, *(struct thread *)entry->pointer))
			return NULL;
	vector_sort(&threads, compare_threads);
	vector_for_each(thread, &threads) {
		if (!process || thread[-1].pid != thread->pid) {
			process = json_pack("{s:I, s:O, s:[]}", "pid", (json_int_t)thread->pid,
					    "name", thread->process, "stacks");
			if (json_array_append_new(processes, process) || json_object_clear(groups))
				return NULL;
		}
		if (add_to_group(json_object_get(process, "stacks"), groups, thread))
			return NULL;
	}
	return json_incref(processes);
}

static const char *string_in(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static json_int_t number_in(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static void print_task(FILE *stream, const json_t *task, const char *id)
{
	fprintf(stream, "%" JSON_INTEGER_FORMAT " (", number_in(task, id));
	text_print(stream, string_in(task, "name"));
	fputc(')', stream);
}

static void print_frame(FILE *stream, const json_t *frame)
{
	const char *file = string_in(frame, "file"), *binary = string_in(frame, "binary");

	fputs("    ", stream);
	text_print(stream, string_in(frame, "name"));
	if (*file || *binary) {
		fputs(*file ? "  at " : "  in ", stream);
		text_print(stream, *file			  ? file :
				   starts_with(binary, "[kernel") ? "the kernel" :
								    base_name(binary));
	}
	if (number_in(frame, "line"))
		fprintf(stream, ":%" JSON_INTEGER_FORMAT, number_in(frame, "line"));
	fputc('\n', stream);
}

static void print_group(FILE *stream, const json_t *group)
{
	const json_t *threads = json_object_get(group, "threads"), *item;
	size_t i, count = json_array_size(threads);

	fprintf(stream, "\n  %zu thread%s, %s:", count, count == 1 ? "" : "s",
		string_in(group, "state"));
	json_array_foreach(threads, i, item) {
		fputs(i ? ", " : " ", stream);
		print_task(stream, item, "tid");
	}
	fputc('\n', stream);
	json_array_foreach(json_object_get(group, "frames"), i, item)
		print_frame(stream, item);
}

static void print_processes(FILE *stream, const json_t *processes)
{
	const json_t *process, *group;
	size_t i, j;

	json_array_foreach(processes, i, process) {
		fputs(i ? "\nProcess " : "Process ", stream);
		print_task(stream, process, "pid");
		fputc('\n', stream);
		json_array_foreach(json_object_get(process, "stacks"), j, group)
			print_group(stream, group);
	}
}

int thread_dump_write(const struct thread_dump *dump, enum dump_format format, FILE *stream)
{
	json_auto_t *all = json_pack("{s:o}", "processes", list_processes_by_pid(dump));

	if (!all)
		return -ENOMEM;
	if (format == DUMP_TEXT) {
		print_processes(stream, json_object_get(all, "processes"));
		return 0;
	}

	/* Escapes keep a name's control characters away from a terminal. */
	if (json_dumpf(all, stream, JSON_INDENT(2) | JSON_ENSURE_ASCII) && !ferror(stream))
		return -ENOMEM;
	fputc('\n', stream);
	return 0;
}
