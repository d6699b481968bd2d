// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/frame_names.h"

#include "base/util.h"

/* In one generation. A large JVM has some tens of thousands of frames in a minute. */
#define MAX_FRAMES (1 << 17)
#define MAX_LINES  (1 << 20)
#define MAX_TEXT   (32 * MIB)

struct frame_key {
	struct process_key process;
	struct runtime_frame frame;
};

enum name_state {
	NAME_WANTED,
	NAME_DUE,    /* a slice that has been cut is waiting for it */
	NAME_FAILED, /* it gets a second try when a slice needs it */
	NAME_SETTLED,
};

/* The frames of one generation. */
struct name_table {
	struct interner keys;
	byte_vector states;    /* by the key's id */
	struct profile *names; /* has a location for each key, which is blank until it has a name */
	size_t users;	       /* entries that are waiting for a name, or that a slice refers to */
};

/*
 * It is also the key of a frame in a slice. Zeroed for a frame that a full table had no room for.
 */
struct name_entry {
	struct name_table *table;
	size_t index;
};

struct name_request {
	struct frame_names *names;
	size_t count;
	struct name_entry entries[MAX_FRAMES_PER_REQUEST];
};

static void destroy_table(struct name_table *table)
{
	interner_deinit(&table->keys);
	vector_deinit(&table->states);
	profile_destroy(table->names);
	free(table);
}

void frame_names_deinit(struct frame_names *names)
{
	vector_for_each(table, &names->tables)
		destroy_table(*table);
	vector_for_each(request, &names->requests)
		free(*request);
	vector_deinit(&names->tables);
	vector_deinit(&names->unasked);
	vector_deinit(&names->requests);
}

/* A snapshot can be finished after its generation has been drained. It then joins the next. */
static struct name_table *table_of(struct frame_names *names, uint32_t generation)
{
	struct name_table **current = &names->current[MAX(generation, names->undrained) % 2];
	AUTO_FREE struct name_table *new = *current ? NULL : calloc(1, sizeof(*new));

	if (!new || vector_reserve(&names->tables, 1) || !(new->names = profile_create()))
		return *current;
	return *current = names->tables.items[names->tables.count++] = TAKE(new);
}

static int find_or_add(struct frame_names *names, uint32_t generation, const struct frame_key *key,
		       struct name_entry *entry)
{
	struct name_table *table = table_of(names, generation);

	*entry = (struct name_entry){};
	if (!table)
		return -ENOMEM;

	int index = interner_find(&table->keys, key, sizeof(*key));

	if (index >= 0)
		*entry = (struct name_entry){ table, index };
	if (index >= 0 || interner_count(&table->keys) == MAX_FRAMES)
		return 0;
	if (profile_add_location(table->names) < 0 || vector_push(&table->states, NAME_WANTED) ||
	    (index = interner_add(&table->keys, key, sizeof(*key))) < 0)
		return -ENOMEM;
	*entry = (struct name_entry){ table, index };
	table->users++;
	return vector_push(&names->unasked, *entry);
}

int frame_names_add(struct frame_names *names, uint32_t generation, struct process_key process,
		    struct runtime_frame frame)
{
	return find_or_add(names, generation, &(struct frame_key){ process, frame },
			   &(struct name_entry){});
}

static bool has_room(const struct profile *names)
{
	return names->lines.count < MAX_LINES && names->strings.bytes.count < MAX_TEXT;
}

static uint8_t *state_of(struct name_entry entry)
{
	return &entry.table->states.items[entry.index];
}

/* Stops any slice from waiting for the entry, and drops one use of its table. */
static void settle(struct frame_names *names, struct name_entry entry)
{
	names->due -= *state_of(entry) == NAME_DUE;
	*state_of(entry) = NAME_SETTLED;
	entry.table->users--;
}

/* A frame gets all of its functions or none, since without the outer ones it would be misnamed. */
static int read_name(struct name_entry entry, struct cursor *reply)
{
	struct profile *names = entry.table->names;
	struct profile_source functions[MAX_INLINED_FUNCTIONS];
	size_t count = cursor_u8(reply);
	int err = 0;

	if (count > ARRAY_SIZE(functions))
		cursor_fail(reply);
	for (size_t i = 0; !reply->failed && i < count; i++)
		functions[i] = language_frame_unpack(reply);
	if (reply->failed || !has_room(names))
		return 0;
	for (size_t i = 0; !err && i < count; i++)
		err = profile_add_line(names, entry.index, &functions[i]);
	return err;
}

static int on_reply(void *context, struct cursor reply)
{
	AUTO_FREE struct name_request *request = context;
	struct frame_names *names = request->names;
	int err = 0;

	vector_for_each(kept, &names->requests)
		if (*kept == request)
			*kept = names->requests.items[--names->requests.count];
	for (size_t i = 0; i < request->count; i++) {
		struct name_entry entry = request->entries[i];
		bool is_early = *state_of(entry) == NAME_WANTED;

		err = err ?: read_name(entry, &reply);
		settle(names, entry);
		if (is_early && !entry.table->names->locations.items[entry.index].line_count)
			*state_of(entry) = NAME_FAILED;
	}
	return err;
}

static const struct frame_key *key_of(struct name_entry entry)
{
	return interner_data(&entry.table->keys, entry.index);
}

/* Moves the oldest entries of one process from the unasked ones to @request. */
static void fill_request(struct frame_names *names, struct process_key process,
			 struct name_request *request, struct runtime_frame *frames)
{
	struct name_entry *entries = names->unasked.items;

	/* Each entry that is taken gives its place to one from the front, which is then cut off. */
	for (size_t i = 0; i < names->unasked.count && request->count < MAX_FRAMES_PER_REQUEST;
	     i++) {
		if (memcmp(&key_of(entries[i])->process, &process, sizeof(process)) != 0)
			continue;
		frames[request->count] = key_of(entries[i])->frame;
		request->entries[request->count] = entries[i];
		entries[i] = entries[request->count++];
	}
	vector_move(entries, &names->unasked.count, sizeof(*entries), 0, request->count, NULL, 0);
}

static int ask_once(struct frame_names *names)
{
	struct process_key key = key_of(names->unasked.items[0])->process;
	struct runtime_process *process = runtime_processes_find(names->processes, key);
	struct runtime_frame frames[MAX_FRAMES_PER_REQUEST];
	struct name_request *request = calloc(1, sizeof(*request));

	if (!request || vector_push(&names->requests, request)) {
		free(request);
		return -ENOMEM;
	}
	request->names = names;
	fill_request(names, key, request, frames);
	if (!runtime_process_is_stepped(process))
		return on_reply(request, cursor_over(NULL, 0));
	return runtime_processes_ask(names->processes, process, MEMORY_NAME, frames,
				     request->count * sizeof(*frames), on_reply, request);
}

/* While a request of ours is under way, the next ones fill up. */
int frame_names_ask(struct frame_names *names)
{
	int err = 0;

	while (!err && names->unasked.count &&
	       (!names->requests.count || worker_pool_has_room(&names->processes->pool, false)))
		err = ask_once(names);
	return err;
}

static int locate(struct frame_names *names, const struct runtime_sample *sample,
		  struct frame *frame, struct frame_table *frames)
{
	struct frame_key key = { process_key_of(&sample->task->process), frame->stepped };
	struct name_entry entry;
	int result = find_or_add(names, sample->generation, &key, &entry) ?:
			     frame_table_locate(frames, &entry, sizeof(entry), frame);

	if (result > 0 && entry.table)
		entry.table->users++;
	return MIN(result, 0);
}

int frame_names_locate(struct frame_names *names, const struct runtime_sample *sample,
		       struct frame_stack *stack, struct frame_table *frames)
{
	int err = 0;

	for (size_t i = 0; !err && i < stack->depth; i++)
		if (stack->frames[i].kind == FRAME_KIND_STEPPED)
			err = locate(names, sample, &stack->frames[i], frames);
	return err;
}

static void free_unused_tables(struct frame_names *names)
{
	size_t kept = 0;

	vector_for_each(table, &names->tables) {
		if ((*table)->users || *table == names->current[0] || *table == names->current[1])
			names->tables.items[kept++] = *table;
		else
			destroy_table(*table);
	}
	names->tables.count = kept;
}

static struct name_entry entry_at(const struct frame_table *frames, size_t index)
{
	return *(const struct name_entry *)interner_data(&frames->keys, index);
}

int frame_names_await(struct frame_names *names, const struct frame_table *frames)
{
	for (size_t i = 0; i < frames->locations.count; i++) {
		struct name_entry entry = entry_at(frames, i);

		/* The first read may have met a collection, and the frame may be a hot one. */
		if (entry.table && *state_of(entry) == NAME_FAILED) {
			if (vector_push(&names->unasked, entry))
				return -ENOMEM;
			*state_of(entry) = NAME_WANTED;
			entry.table->users++;
		}
		if (entry.table && *state_of(entry) == NAME_WANTED) {
			*state_of(entry) = NAME_DUE;
			names->due++;
		}
	}
	return frame_names_ask(names);
}

int frame_names_apply(struct frame_names *names, const struct frame_table *frames)
{
	static const struct profile_source unknown = { UNKNOWN_FRAME, .system_name = "" };
	int lines = 0;

	for (size_t i = 0; lines >= 0 && i < frames->locations.count; i++) {
		struct name_entry entry = entry_at(frames, i);
		uint32_t location = frames->locations.items[i];

		lines = 0;
		if (entry.table) {
			lines = location_copy_name(frames->profile, location, entry.table->names,
						   entry.index);
			settle(names, entry);
		}
		lines = lines ?: profile_add_line(frames->profile, location, &unknown);
	}
	free_unused_tables(names);
	return MIN(lines, 0);
}

void frame_names_drained(struct frame_names *names, uint32_t generation)
{
	names->current[generation % 2] = NULL;
	names->undrained = generation + 1;
	free_unused_tables(names);
}
