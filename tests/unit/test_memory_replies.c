// SPDX-License-Identifier: BSD-2-Clause
/* What the main process makes of memory workers that answer late, wrongly, or never. */
#include <sys/epoll.h>
#include <sys/mman.h>

#include "tests/unit/unit.h"
#include "user/capture/unwinding/snapshot.h"

/* It has no stepper, so each request gets a new worker, which sees the latest answer. */
#define RUNTIME 1

#define NO_SUCH_PID 5000000

static char_vector answer;

static struct runtimes runtimes;
static struct runtime_processes *const table = &runtimes.processes;
static struct frame_names *const names = &runtimes.names;
static int epoll;

static bool steps_stall;
static volatile bool *are_steps_held; /* shared with the workers, which spin and so do not stall */

/* Each snapshot gets one frame, whose id is the snapshot's tid. */
static int step(const struct worker_request *request, char_vector *reply)
{
	const char *at = request->data, *end = at + request->size;
	int err = 0;

	if (steps_stall)
		pause();
	while (*are_steps_held)
		;
	for (at += sizeof(struct memory_request); !err && at < end;
	     at += padded_snapshot_size((const void *)at)) {
		struct {
			uint64_t length;
			struct step_reply end;
			uint64_t words[2];
		} steps = { sizeof(steps) / sizeof(uint64_t) - 1,
			    { .status = STACK_WHOLE },
			    { frame_of_runtime(RUNTIME, 0),
			      ((const struct snapshot_record *)at)->tid } };

		err = vector_splice(reply, reply->count, 0, (char *)&steps, sizeof(steps));
	}
	return err;
}

static int work(struct worker_request *request, char_vector *reply)
{
	int err = vector_extend(reply, sizeof(uint64_t)); /* the count of frees */

	if (((const struct memory_request *)request->data)->kind == MEMORY_STEP)
		return err ?: step(request, reply);
	return err ?: vector_splice(reply, reply->count, 0, answer.items, answer.count);
}

static void set_process(void *context, const struct process_key *key,
			const struct process_entry *entry)
{
	(void)context, (void)key, (void)entry;
}

static int no_events(void *context)
{
	(void)context;
	return 0;
}

static int set_up(void **state)
{
	static const struct runtime_kernel kernel = { .set_process = set_process };
	static struct runtime_files files = { .kernel = &kernel };
	static const struct worker_type forger = { .work = work, .max_reply = MIB };

	(void)state;
	steps_stall = false;
	are_steps_held = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	epoll = epoll_create1(0);
	runtimes = (struct runtimes){ .names.processes = table };
	require(!runtime_processes_init(table, &files, processes_create(no_events, NULL), epoll));
	table->pool.type = &forger;
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	runtime_processes_deinit(table);
	processes_destroy(table->processes);
	frame_names_deinit(names);
	vector_deinit(&answer);
	return close(epoll);
}

/* A process with no pid is never probed. */
static struct runtime_process *add_process(uint64_t start_time)
{
	struct runtime_process *process;

	require(!runtime_processes_meet(table, &(struct process_facts){ .start_time = start_time },
					NULL, &process));
	process->runtime = RUNTIME;
	process->is_readable = true;
	process->memory = dup(epoll);
	return process;
}

static void wait_for_a_reply(void)
{
	while (!runtime_processes_poll(table))
		worker_pool_wait(&table->pool);
}

/* The answer claims @count functions, and has @sent of them. */
static void set_answer(uint8_t count, size_t sent, const char *name)
{
	static const int64_t lines[2];

	require(!vector_assign(&answer, (char *)&count, 1));
	while (sent--)
		require(!vector_splice(&answer, answer.count, 0, (char *)lines, sizeof(lines)) &&
			!vector_splice(&answer, answer.count, 0, name, strlen(name) + 1) &&
			!vector_push(&answer, '\0'));
}

/* Takes one frame from its sample to its name. It must get @count lines, the first with @name. */
static void check_name(uint32_t generation, uint64_t id, size_t count, const char *name)
{
	static const struct task_record task;
	static struct frame_stack stack = { .depth = 1 };
	struct runtime_sample sample = { &task, .generation = generation };
	AUTO_PROFILE struct profile *profile = profile_create();
	CLEANUP(frame_table_deinit) struct frame_table frames = { .profile = profile };

	stack.frames[0] = (struct frame){ FRAME_KIND_STEPPED, RUNTIME, .stepped.id = id };
	require(!frame_names_locate(names, &sample, &stack, &frames) && !frame_names_ask(names));
	frame_names_await(names, &frames);
	while (names->due)
		wait_for_a_reply();
	require(!frame_names_apply(names, &frames));

	const struct profile_location *location = &profile->locations.items[0];

	assert_int_equal(location->line_count, count);
	assert_string_equal(profile_string(profile, profile_frame_name(profile, location, 0)),
			    name);
}

TEST(name_that_no_stepper_could_have_given_is_unknown)
{
	char text[MAX_SOURCE_TEXT + 1] = "";

	add_process(0);
	memset(text, 'x', MAX_SOURCE_TEXT - 1);
	set_answer(MAX_INLINED_FUNCTIONS, MAX_INLINED_FUNCTIONS, text);
	check_name(0, 1, MAX_INLINED_FUNCTIONS, text);

	set_answer(MAX_INLINED_FUNCTIONS + 1, MAX_INLINED_FUNCTIONS + 1, "many");
	check_name(0, 2, 1, UNKNOWN_FRAME);
	set_answer(2, 1, "cut");
	check_name(0, 3, 1, UNKNOWN_FRAME);
	text[MAX_SOURCE_TEXT - 1] = 'x';
	set_answer(1, 1, text);
	check_name(0, 4, 1, UNKNOWN_FRAME);
}

TEST(name_holds_for_one_generation_even_if_its_sample_came_late)
{
	add_process(0);
	set_answer(1, 1, "first");
	check_name(0, 1, 1, "first");
	set_answer(1, 1, "second");
	check_name(0, 1, 1, "first");

	frame_names_drained(names, 0);
	check_name(0, 1, 1, "second");
	frame_names_drained(names, 1);
	set_answer(1, 1, "third");
	check_name(2, 1, 1, "third");
}

/* Counts 1 for a failure, and 1000 for an answer. */
static int count_reply(void *context, struct cursor reply)
{
	*(int *)context += reply.left ? 1000 : 1;
	return 0;
}

TEST(stall_ends_the_other_requests_of_that_process_only)
{
	struct runtime_process *processes[] = { add_process(1), add_process(2) };
	int replies[2] = {};

	steps_stall = true;
	set_answer(0, 0, "");
	for (int i = 0; i <= 100; i++)
		require(!runtime_processes_ask(table, processes[i == 99],
					       i == 99 ? MEMORY_NAME : MEMORY_STEP, "", 0,
					       count_reply, &replies[i == 99]));
	wait_for_a_reply();
	assert_int_equal(replies[0], 100);
	assert_false(runtime_process_is_stepped(processes[0]));

	while (!replies[1])
		wait_for_a_reply();
	assert_int_equal(replies[1], 1000);
	assert_false(runtime_processes_are_busy(table));
}

#define SNAPSHOTS 300

/* For each snapshot: its place among those that were finished, from 1, and its frame's id. */
static struct outcome {
	size_t place;
	uint64_t id;
} outcomes[SNAPSHOTS];

static int note_sample(void *context, const struct raw_sample *sample)
{
	outcomes[sample->time] =
		(struct outcome){ ++*(size_t *)context,
				  sample->user_depth == 2 ? sample->user_frames[1] : UINT64_MAX };
	return 0;
}

/* Adds snapshots of @size bytes while steps are held back, and waits for all of them. */
static void add_backlog(size_t size)
{
	static union unwind_cell cells[ARENA_MIN_SIZE / sizeof(union unwind_cell)];
	static const struct task_record task;
	AUTO_FREE struct snapshot_record *snapshot = calloc(1, sizeof(*snapshot) + size);
	struct snapshot_tools tools = {
		table->processes,
		.arena = arena_create(cells, sizeof(cells), &(struct arena_reader){}),
		.reader = table_builder_create(NULL, NULL, NULL),
		.runtimes = &runtimes,
		.on_sample = note_sample,
		.context = &(size_t){ 0 },
	};
	struct process_event code = { PROC_MAP, .pid = NO_SUCH_PID,
				      .mapping = { 0, 4096, 0, backing_create("", 0, 0, 0) } };

	add_process(0);
	*are_steps_held = true;
	require(snapshot && tools.reader && !processes_queue(tools.processes, &code));
	*snapshot = (struct snapshot_record){ .pid = NO_SUCH_PID, .state.pc = 8, .size = size };
	for (uint32_t i = 0; i < SNAPSHOTS; i++) {
		snapshot->tid = i;
		require(!snapshots_add(&tools, snapshot, &(struct raw_sample){ &task, .time = i },
				       &(uint32_t){ 0 }));
	}
	assert_true(tools.pending_bytes <= 32 * MIB);
	*are_steps_held = false;
	require(!snapshots_flush(&tools, UINT64_MAX));
	assert_int_equal(*(size_t *)tools.context, SNAPSHOTS);
	snapshots_deinit(&tools);
	table_builder_destroy(tools.reader);
	arena_destroy(tools.arena);
}

TEST(backlog_is_stepped_in_batches_from_its_newest_end)
{
	add_backlog(13);
	for (size_t i = 0; i < SNAPSHOTS; i++)
		assert_int_equal(outcomes[i].id, i);
	assert_true(outcomes[SNAPSHOTS - 1].place < outcomes[SNAPSHOTS / 2].place);
	assert_true(table->last_order < SNAPSHOTS / 4);
}

/* Together they take more than the 32 MiB that may be pending. */
TEST(oldest_snapshot_is_given_up_for_room_even_while_it_is_being_stepped)
{
	add_backlog(SNAPSHOT_MAX_BLOCKS * SNAPSHOT_BLOCK_SIZE);
	assert_int_equal(outcomes[0].id, UINT64_MAX);
	for (size_t i = SNAPSHOTS / 2; i < SNAPSHOTS; i++)
		assert_int_equal(outcomes[i].id, i);
}

TEST(steps_can_add_only_frames_of_the_runtime_that_was_asked)
{
	static const struct task_record task;
	const struct raw_sample sample = { &task, .status = STACK_UNFINISHED };
	const uint64_t strangers[] = { frame_of_runtime(RUNTIME + 1, 0), frame_in_file(3, 0) };

	for (size_t i = 0; i < ARRAY_SIZE(strangers); i++) {
		struct pending_unwind *pending =
			pending_unwind_create(&(struct snapshot_record){}, &sample);
		struct {
			struct step_reply end;
			uint64_t words[4];
		} reply = { { .status = STACK_WHOLE },
			    { frame_of_runtime(RUNTIME, 5), 6, strangers[i], 7 } };

		require(pending);
		pending->stepper = RUNTIME;
		require(!pending_unwind_take_steps(pending, cursor_over(&reply, sizeof(reply))));
		assert_int_equal(pending->sample.user_depth, 2);
		assert_memory_equal(pending->sample.user_frames, reply.words, 2 * sizeof(uint64_t));
		assert_int_equal(pending->sample.status, STACK_INCOMPLETE);
		pending_unwind_destroy(pending);
	}
}

#define W(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

RUN_TESTS(W(name_that_no_stepper_could_have_given_is_unknown),
	  W(name_holds_for_one_generation_even_if_its_sample_came_late),
	  W(stall_ends_the_other_requests_of_that_process_only),
	  W(backlog_is_stepped_in_batches_from_its_newest_end),
	  W(oldest_snapshot_is_given_up_for_room_even_while_it_is_being_stepped),
	  T(steps_can_add_only_frames_of_the_runtime_that_was_asked))
