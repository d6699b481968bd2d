// SPDX-License-Identifier: BSD-2-Clause
/* The main process's side of the runtimes: merging stacks, and taking memory workers' replies. */
#include "user/runtime/runtimes.h"

#include "bpf/runtime/cpython/cpython.h"
#include "tests/fuzz/fuzz.h"
#include "user/capture/unwinding/step_batches.h"

/* Places in the registry. */
enum {
	PYTHON = 1,
	V8,
	WASM,
	HOTSPOT
};

#define FUNCTIONS 4

/* More than one request holds. */
#define FRAMES_TO_NAME (MAX_FRAMES_PER_REQUEST + 2)

static const struct task_record task;

static void set_interpreter(void *context, uint32_t file, const struct interpreter_entry *entry)
{
	(void)context, (void)file;
	check(!entry || entry->runtime == PYTHON);
}

static void set_process(void *context, const struct process_key *key,
			const struct process_entry *entry)
{
	(void)context, (void)key;
	check(!entry || !entry->stepper || entry->stepper == HOTSPOT);
}

static void load(void *context, uint32_t runtime)
{
	(void)context, (void)runtime;
}

static const struct runtime_kernel kernel = { NULL, true, set_interpreter, set_process, load };

/* Each byte is one of these frames. Its top bit makes it a guess. */
static size_t take_walk(struct cursor bytes, uint64_t *words)
{
	const uint64_t frames[] = {
		frame_in_file(3, 0),				   /* the interpreter's loop */
		frame_in_file(3, 1),				   /* another of its functions */
		frame_in_file(4, 0),				   /* a library */
		frame_in_file(5, 0),				   /* V8 */
		frame_of_runtime(HOTSPOT, 0), frame_in_file(6, 0), /* a second interpreter's loop */
	};
	size_t count = 0;

	for (size_t depth = 0; bytes.left && depth < MAX_USER_FRAMES; depth++) {
		uint8_t byte = cursor_u8(&bytes);

		words[count] =
			frames[(byte & 0x7f) % ARRAY_SIZE(frames)] | FRAME_GUESSED * (byte >> 7);
		if (frame_runtime(words[count++]))
			words[count++] = byte;
	}
	return count;
}

/* Two bytes for each frame: its function, with the top bit for an entry, and its position. */
static void take_interpreted(struct cursor bytes, struct interpreted_stack *stack)
{
	for (stack->depth = 0; bytes.left && stack->depth < MAX_INTERPRETED_FRAMES;) {
		uint8_t byte = cursor_u8(&bytes);

		stack->frames[stack->depth++] =
			(struct interpreted_frame){ byte % (2 * FUNCTIONS),
						    (int32_t)cursor_signed(&bytes, 1), byte >> 7 };
	}
}

/* The sizes of a character, of the name and of the file come first. The rest is the content. */
static struct code_record *take_code(struct cursor bytes)
{
	size_t width = cursor_u8(&bytes);
	size_t name = cursor_u8(&bytes) * width, file = cursor_u8(&bytes) * width;
	struct code_record *code = calloc(1, sizeof(*code) + bytes.left);

	check(code);
	code->name = (struct code_text){ MIN(MIN(name, MAX_CODE_NAME), bytes.left), width };
	file = MIN(MIN(file, MAX_CODE_FILE), bytes.left - code->name.size);
	code->file = (struct code_text){ file, width };
	code->table_size = bytes.left - code->name.size - file;
	if (bytes.left)
		memcpy(code->bytes, bytes.at, bytes.left);
	return code;
}

static const struct code_record *find_code(const void *codes, uint64_t id)
{
	return id <= FUNCTIONS ? ((struct code_record *const *)codes)[id - 1] : NULL;
}

static void add_files(struct runtime_files *files, uint16_t minor)
{
	struct runtime_probe python = { PYTHON, { PROBE_READABLE, .loop[0].size = 1 } };

	memcpy(&python.probe.facts, &(struct cpython_build){ .minor = minor },
	       sizeof(struct cpython_build));
	check(!runtime_files_add(files, 3, "python", &python));
	check(!runtime_files_add(files, 6, "second", &python));
	check(!runtime_files_add(files, 5, "node",
				 &(struct runtime_probe){ V8, .probe.verdict = PROBE_READABLE }));
}

static size_t count_in_library(const struct frame_stack *stack)
{
	size_t count = 0;

	for (size_t i = 0; i < stack->depth; i++)
		count += stack->frames[i].kind == FRAME_KIND_FILE &&
			 frame_file(stack->frames[i].code) == 4;
	return count;
}

/* Names the stepped frames too, and checks what a stepper or an interpreter could have given. */
static void check_names(struct runtimes *runtimes, const struct runtime_slice *slice)
{
	const struct profile *profile = slice->stepped.profile;

	check(!runtimes_name(runtimes, slice, NULL) && !runtimes->names.due);
	vector_for_each(location, &profile->locations)
		check(location->line_count && location->line_count <= MAX_INLINED_FUNCTIONS);
	vector_for_each(line, &profile->lines) {
		const struct profile_function *function = profile_function(profile, line->function);
		const char *name = profile_string(profile, function->name);

		check(line->line >= 0 && function->start_line >= 0);
		check(*name && is_utf8(name) && strlen(name) < strlen("\\xNN") * MAX_SOURCE_TEXT);
	}
}

FUZZ(merge)
{
	static struct interpreted_stack interpreted = { .file = 3 };
	static struct frame_stack stack;
	AUTO_PROFILE struct profile *profile = profile_create();
	CLEANUP(runtime_slice_deinit) struct runtime_slice slice = runtime_slice_of(profile);
	CLEANUP(runtimes_deinit) struct runtimes runtimes = { .files.kernel = &kernel };
	struct code_record *codes[FUNCTIONS];
	uint64_t words[MAX_STACK_WORDS];
	struct runtime_sample sample = { &task, .words = words, .interpreted = &interpreted,
					 .find_code = find_code, .codes = codes };
	uint8_t statuses = cursor_u8(&input);
	enum stack_status status = statuses % STACK_STATUSES;

	add_files(&runtimes.files, cursor_u8(&input));
	sample.word_count = take_walk(take_sized(&input), words);
	take_interpreted(take_sized(&input), &interpreted);
	interpreted.status = statuses / STACK_STATUSES % STACK_STATUSES;
	for (size_t i = 0; i < FUNCTIONS; i++)
		codes[i] = take_code(take_sized(&input));
	check(runtimes_read_stack(&runtimes, &sample, &stack));
	stack.status = status;

	size_t in_library = count_in_library(&stack);

	check(!runtimes_merge(&runtimes, &sample, &stack, &slice));
	check(stack.depth <= MAX_STACK_FRAMES && count_in_library(&stack) == in_library);
	check(status == STACK_WHOLE || stack.status == status);
	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = &stack.frames[i];

		check(frame->kind != FRAME_KIND_STEPPED);
		check(frame->kind != FRAME_KIND_LOCATION ||
		      frame->location < profile->locations.count);
		check((frame->kind == FRAME_KIND_GAP) == (i && frame[-1].is_guessed));
	}
	check_names(&runtimes, &slice);
	for (size_t i = 0; i < FUNCTIONS; i++)
		free(codes[i]);
}

/* These stand in for the worker pool. Each request gets the next part of the input. */
int fuzz_submit(struct worker_pool *pool, const struct worker_request *request);
bool fuzz_take(struct worker_pool *pool, struct worker_result *result);

static struct cursor *answers;
static uint64_t last_asked, last_answered;

int fuzz_submit(struct worker_pool *pool, const struct worker_request *request)
{
	(void)pool;
	last_asked = request->id;
	return 0;
}

/* An answer of one byte stands for a worker that has stalled. */
bool fuzz_take(struct worker_pool *pool, struct worker_result *result)
{
	(void)pool;
	if (last_answered == last_asked)
		return false;

	struct cursor answer = take_sized(answers);

	*result = (struct worker_result){ ++last_answered, .fds = { -1, -1 } };
	if (answer.left == 1)
		result->error = -ETIMEDOUT;
	else if (answer.left)
		result->reply = (char_vector){ copy_bytes(answer), answer.left, answer.left };
	return true;
}

static void take_reply(struct runtime_processes *table, const struct runtime_process *process)
{
	int asked = (int)process->requests;

	check(runtime_processes_poll(table) == asked && !process->requests);
}

/* The walk is nearly full, so that a short reply can overfill it. */
static void take_steps(struct runtime_processes *table, struct runtime_process *process)
{
	static const uint64_t earlier[MAX_USER_FRAMES - 32];
	const struct snapshot_record snapshot = { .state = { .stack_top = 8,
							     .environment_end = 16 } };
	struct pending_unwind *pending =
		pending_unwind_create(&snapshot, &(struct raw_sample){ .task = &task });
	CLEANUP(step_batches_deinit) step_batches batches = {};
	struct user_stack stack;

	user_stack_start(&stack, &snapshot.state, earlier, ARRAY_SIZE(earlier));
	check(pending && !pending_unwind_store(pending, &stack));
	for (int i = 0; i < 2; i++) {
		pending->wants_steps = true;
		check(!step_batches_ask(&batches, table, &(pending_list){ &pending, 1, 1 }));
		take_reply(table, process);
	}
	pending_unwind_load(pending, &stack);
	check(stack.words == pending->frames.count && stack.status != STACK_DROPPED &&
	      stack.status <= STACK_UNFINISHED);
	check(stack.state.stack_top == 8 && stack.state.environment_end == 16 &&
	      !stack.state.in_chain);
	for (size_t i = ARRAY_SIZE(earlier); i < stack.words; i += 2)
		check(frame_runtime(stack.frames[i]) == process->runtime);
	pending_unwind_destroy(pending);
}

static void take_copy(struct runtime_processes *table, struct runtime_process *process)
{
	struct pending_unwind *pending = pending_unwind_create(
		&(struct snapshot_record){}, &(struct raw_sample){ .task = &task });
	CLEANUP(step_batches_deinit) step_batches batches = {};

	/* A real pool has dropped the requests that were cancelled after a stall. */
	last_answered = last_asked;
	check(pending);
	pending->cause = WAIT_INTERPRETER;
	pending->interpreter = (struct met_interpreter){ 3, .entry.runtime = PYTHON };
	pending->wants_steps = true;
	check(!step_batches_ask(&batches, table, &(pending_list){ &pending, 1, 1 }));
	take_reply(table, process);

	const struct interpreted_stack *stack = pending->sample.interpreted;

	check(!stack || (stack->file == 3 && stack->status < STACK_STATUSES));
	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct code_record *code =
			id_table_code(&pending->id_table, stack->frames[i].code);
		struct language_frame source;

		if (code)
			registry[PYTHON]->interpreter->describe(&(struct runtime_facts){}, code,
								stack->frames[i].position, &source);
	}
	pending_unwind_destroy(pending);
}

static void take_names(struct runtimes *runtimes)
{
	static struct frame_stack stack = { .depth = FRAMES_TO_NAME };
	AUTO_PROFILE struct profile *profile = profile_create();
	CLEANUP(runtime_slice_deinit) struct runtime_slice slice = runtime_slice_of(profile);

	for (size_t i = 0; i < stack.depth; i++)
		stack.frames[i] = (struct frame){ FRAME_KIND_STEPPED, HOTSPOT, .stepped.id = i };
	check(!runtimes_merge(runtimes, &(struct runtime_sample){ .task = &task }, &stack, &slice));
	check(!runtimes_ask(runtimes, &slice));
	for (int i = 0; i < 2; i++)
		check(runtimes_read_processes(runtimes) >= 0);
	check(!runtimes_are_busy(runtimes));
	check_names(runtimes, &slice);
	frame_names_drained(&runtimes->names, 0);
	check(!runtimes->names.tables.count);
}

/* The process has no pid, so nothing of a real one is opened. */
FUZZ(replies)
{
	CLEANUP(runtimes_deinit) struct runtimes runtimes = {};
	struct runtime_processes *table = runtimes.names.processes = &runtimes.processes;
	struct runtime_process *process;

	answers = &input;
	last_asked = last_answered = 0;
	*table = (struct runtime_processes){ &kernel, .processes = processes_create(NULL, NULL),
					     .pool = { &memory_worker, .epoll = -1 } };
	check(!runtime_processes_meet(table, &task.process, NULL, &process) && process);
	process->runtime = HOTSPOT;
	process->backing = backing_create("libjvm.so", 0, 1, 0);
	check(!runtime_processes_ask(table, process, MEMORY_PROBE, "", 0, NULL, NULL));
	take_reply(table, process);
	check(process->is_readable || !runtime_process_keeps_frame_pointers(process));

	/* No real process was opened, so it is given the descriptor that a stepped one keeps. */
	process->memory = dup(input_fd(cursor_over(NULL, 0)));
	take_steps(table, process);
	take_names(&runtimes);
	take_copy(table, process);
	check(!runtime_processes_are_busy(table));
	processes_destroy(table->processes);
}
