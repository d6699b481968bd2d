// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/unwinding/snapshot.h"

#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"
#include "user/capture/config/memory_budget.h"
#include "user/unwind/describe.h"

/* As much as the largest ring that is chosen unasked, where they would otherwise have waited. */
#define MAX_PENDING_BYTES (32 * MIB)

#define FLUSH_STEP (50 * NSEC_PER_MSEC)

struct walk {
	struct snapshot_tools *tools;
	const struct snapshot_record *snapshot;
	int error;
	const struct task_record *task;	      /* NULL for a snapshot that is no sample */
	const struct pending_unwind *pending; /* NULL at the first try */

	struct runtime_process *process;    /* once it has been met, or else NULL */
	bool was_declined;		    /* as in struct pending_unwind */
	enum wait_cause cause;		    /* why the walk has stopped */
	uint64_t frame;			    /* the last one that was located */
	struct met_interpreter interpreter; /* only if the thread is asleep */
};

static const struct mapping *find_mapping(struct walk *walk, uint64_t address)
{
	const struct mapping *mapping = NULL;

	if (walk->pending)
		return mapping_set_find(&walk->pending->mappings, address);
	if (!walk->error)
		walk->error = processes_find(walk->tools->processes, walk->snapshot->pid,
					     walk->snapshot->tid, address, &mapping);
	return mapping;
}

static void find_relatives(const struct walk *walk, uint32_t relatives[MAX_RELATIVES])
{
	uint32_t pid = walk->snapshot->pid;

	for (size_t i = 0; i < MAX_RELATIVES; i++) {
		pid = processes_parent(walk->tools->processes, pid);
		relatives[i] = walk->pending ? walk->pending->relatives[i] : pid;
	}
}

/* Gives the mapping's backing a file id. Returns what open_mapped() did, with 0 for success. */
static int open_backing(struct walk *walk, const struct mapping *mapping,
			const struct file_key *key)
{
	struct mapped_file wanted = { .mapping = *mapping,
				      .tid = walk->snapshot->tid,
				      .key = key,
				      .held = files_held_fd(walk->tools->files, mapping->backing) };

	find_relatives(walk, wanted.relatives);

	struct found_file found = open_mapped(&wanted);
	int id = files_add(walk->tools->files, mapping->backing, found);

	if (id < 0)
		return walk->error = id;
	mapping->backing->file = id;
	mapping->backing->failed_pid = found.fd < 0 ? walk->snapshot->pid : 0;
	return found.fd < 0 ? found.fd : 0;
}

static uint64_t frame_at(struct walk *walk, uint64_t address)
{
	const struct mapping *mapping = find_mapping(walk, address);

	if (!mapping)
		return 0;

	const struct backing *backing = mapping->backing;

	if (!backing->inode && !strcmp(backing->path, "[vdso]"))
		return frame_in_file(walk->snapshot->is_32_bit ? FILE_VDSO32 : FILE_VDSO,
				     address - mapping->start);
	if (!backing->inode)
		return FRAME_ANONYMOUS | address;
	if (!files_has(walk->tools->files, backing) ||
	    (backing->failed_pid && backing->failed_pid != walk->snapshot->pid))
		open_backing(walk, mapping, NULL);
	if (walk->error)
		return 0;
	if (walk->tools->on_file && !backing->failed_pid &&
	    !files_is_pinned(walk->tools->files, backing->file))
		walk->tools->on_file(walk->tools->context, backing->file,
				     (struct file_user){ walk->snapshot->pid, address });
	return frame_in_file(backing->file, address - mapping->start + mapping->offset);
}

static bool needs_probe(struct walk *walk)
{
	const mapping_set *mappings = walk->pending ? &walk->pending->mappings : NULL;

	if (!walk->error && walk->task)
		walk->error =
			runtime_processes_meet(&walk->tools->runtimes->processes,
					       &walk->task->process, mappings, &walk->process);
	return walk->process && walk->process->is_probing;
}

static bool needs_table(const struct walk *walk, uint64_t frame)
{
	return !arena_find(walk->tools->arena, frame) &&
	       !files_is_stalled(walk->tools->files, frame_file(frame));
}

static void note_interpreter(struct walk *walk, uint64_t frame, uint64_t address)
{
	const struct runtime_file *file =
		runtime_files_find(&walk->tools->runtimes->files, frame_file(frame));

	if (file && registry[file->runtime]->interpreter)
		walk->interpreter = (struct met_interpreter){
			file->id,
			{ file->runtime, address - frame_offset(frame) + file->probe.loop[0].offset,
			  file->probe.facts }
		};
}

/* Stops the walk at a frame that has to wait for a table or a probe. */
static uint64_t locate(void *context, uint64_t address)
{
	struct walk *walk = context;
	uint64_t frame = walk->frame = frame_at(walk, address);
	bool is_in_file = frame && !(frame & FRAME_ANONYMOUS);

	if (frame & FRAME_ANONYMOUS && needs_probe(walk))
		walk->cause = WAIT_PROBE;
	else if (is_in_file && needs_table(walk, frame))
		walk->cause = WAIT_TABLE;
	else if (is_in_file && walk->snapshot->sleeper && !walk->interpreter.file)
		note_interpreter(walk, frame, address);
	return walk->cause ? 0 : frame;
}

static bool has_table(void *context, uint64_t frame)
{
	struct walk *walk = context;

	if (!needs_table(walk, frame))
		return true;
	walk->frame = frame;
	walk->cause = WAIT_TABLE;
	return false;
}

static bool has_stepper(void *context, bool is_generated)
{
	struct walk *walk = context;

	/* The file shows what runtime the process has, also if no runtime has claimed its name. */
	if (is_generated && !(walk->frame & FRAME_ANONYMOUS)) {
		if (walk->process && !walk->process->runtime)
			walk->process->next_match = 0;
		if (needs_probe(walk)) {
			walk->cause = WAIT_PROBE;
			return true;
		}
	}

	bool is_stepped = !walk->was_declined && runtime_process_is_stepped(walk->process);

	walk->was_declined = false;
	walk->cause = is_stepped ? WAIT_STEP : WAIT_NONE;
	return is_stepped;
}

/* Only a stalled file gets past locate() without a table. */
static int describe(void *context, uint32_t file, uint64_t offset, struct rows *rows)
{
	(void)context;
	(void)file;
	return describe_chunk(NULL, offset, rows);
}

/*
 * The kernel will trust this answer for every process, so it is given only if what we have mapped
 * at the pc is the file that the kernel saw there.
 */
static uint32_t identify(struct walk *walk)
{
	const struct file_key *key = &walk->snapshot->unknown_file;
	const struct mapping *mapping = find_mapping(walk, unwind_address(&walk->snapshot->state));

	if (!mapping || !mapping->backing->inode)
		return 0;

	const struct backing *backing = mapping->backing;
	bool is_same_inode = same_inode(backing->inode, key->inode);

	if (is_same_inode && files_has(walk->tools->files, backing) &&
	    files_match(walk->tools->files, backing->file, key))
		return backing->file;

	int err = open_backing(walk, mapping, key);

	/* An id for a file that we may not read ends the snapshots. One that is gone may return. */
	if (err && err != -EACCES)
		return 0;
	if (is_same_inode || files_match(walk->tools->files, backing->file, key))
		return backing->file;
	return 0;
}

/* Whether the kernel saw another file at the pc than we know of, because we missed an event. */
static bool is_out_of_date(struct walk *walk)
{
	const struct mapping *mapping = find_mapping(walk, unwind_address(&walk->snapshot->state));

	return !mapping || !same_inode(mapping->backing->inode, walk->snapshot->unknown_file.inode);
}

/* Returns false if we do not know what the process had mapped. */
static bool identify_or_doubt(struct walk *walk, uint32_t *file)
{
	*file = walk->snapshot->unknown_file.inode ? identify(walk) : 0;
	if (!walk->snapshot->unknown_file.inode || *file || !is_out_of_date(walk))
		return true;
	processes_doubt(walk->tools->processes, walk->snapshot->pid);
	*file = identify(walk);
	return *file || !is_out_of_date(walk);
}

static struct runtime_process *process_of(const struct snapshot_tools *tools,
					  const struct task_record *task)
{
	return runtime_processes_find(&tools->runtimes->processes, process_key_of(&task->process));
}

/* The kernel reads an interpreter's stack only for the current thread. A worker does the rest. */
static bool needs_interpreted_stack(struct walk *walk)
{
	if (!walk->interpreter.file || (walk->pending && walk->pending->cause == WAIT_INTERPRETER))
		return false;
	if (!walk->error && walk->task)
		walk->error = runtime_processes_add(&walk->tools->runtimes->processes,
						    &walk->task->process, &walk->process);
	if (walk->process && walk->process->is_probing)
		return true;

	const struct mapping *mapping = find_mapping(walk, walk->interpreter.entry.loop);
	int err = walk->process && mapping ?
			  runtime_process_open(walk->process, walk->snapshot->tid, mapping) :
			  -ESRCH;

	if (err == -EACCES || err == -EPERM)
		log_warning_once_per(
			mapping->backing->path,
			"no %s frames for the waits in %s that are still under way: they need CAP_SYS_PTRACE, to read the process's memory",
			registry[walk->interpreter.entry.runtime]->title, mapping->backing->path);
	return !err;
}

/* Takes @stack as far as it goes without a worker. It is unfinished only if ->cause is set. */
static int unwind(struct walk *walk, struct user_stack *stack)
{
	struct unwind_process process = { walk, locate, has_table, describe, has_stepper };

	walk->process = process_of(walk->tools, walk->task);

	int err = unwinder_finish(walk->tools->arena, walk->snapshot, &process, stack);

	if (walk->cause)
		stack->status = STACK_UNFINISHED;
	else if (needs_interpreted_stack(walk))
		walk->cause = WAIT_INTERPRETER;
	return err ?: walk->error;
}

/* A walk that cannot wait ends with the frame at which it has stopped. */
static int report(const struct walk *walk, struct raw_sample sample, struct user_stack *stack)
{
	if (stack->status == STACK_UNFINISHED) {
		if (!stack->state.is_in_doubt)
			user_stack_append(stack, &walk->frame, 1);
		stack->status = STACK_INCOMPLETE;
	}
	sample.user_frames = stack->frames;
	sample.user_depth = stack->words;
	sample.status = stack->status;
	return walk->tools->on_sample(walk->tools->context, &sample);
}

/* For a walk that has stopped. Returns false if there is no room to ask for its table. */
static bool can_wait(const struct walk *walk)
{
	return walk->cause != WAIT_TABLE || table_builder_ask(walk->tools->reader, walk->frame);
}

static int begin_wait(const struct walk *walk, struct pending_unwind *pending,
		      const struct user_stack *stack)
{
	pending->cause = walk->cause;
	pending->awaited = walk->frame;
	pending->wants_steps = walk->cause == WAIT_STEP || walk->cause == WAIT_INTERPRETER;
	pending->interpreter = walk->interpreter;
	pending->was_declined = walk->was_declined;

	int err = pending_unwind_store(pending, stack);

	if (walk->cause == WAIT_INTERPRETER)
		pending_unwind_keep_sleeper(pending);
	walk->tools->pending_bytes += pending_bytes(pending) - pending->counted_bytes;
	pending->counted_bytes = pending_bytes(pending);
	return err;
}

static bool is_waiting(const struct snapshot_tools *tools, const struct pending_unwind *pending)
{
	if (pending->cause == WAIT_TABLE)
		return table_builder_is_asked(tools->reader, pending->awaited);

	const struct runtime_process *process = process_of(tools, pending->sample.task);

	if (pending->cause == WAIT_INTERPRETER)
		return pending->place || (pending->wants_steps && process);
	if (pending->cause == WAIT_STEP)
		return pending->place ||
		       (pending->wants_steps && runtime_process_is_stepped(process));
	return process && process->is_probing;
}

static void drop(struct snapshot_tools *tools, struct pending_unwind *pending)
{
	tools->pending_bytes -= pending->counted_bytes;
	pending_unwind_destroy(pending);
}

/* Goes on with its walk. Returns 1 if it may and must wait again, and else frees it. */
static int resume(struct snapshot_tools *tools, struct pending_unwind *pending, bool may_wait)
{
	struct walk walk = { tools,
			     pending->snapshot,
			     .task = pending->sample.task,
			     .pending = pending,
			     .was_declined = pending->was_declined,
			     .interpreter = pending->interpreter };
	struct user_stack stack;

	pending_unwind_load(pending, &stack);

	int err = unwind(&walk, &stack);

	/* A table that is missing again was pushed out of the arena, or could not be built. */
	bool is_stuck = walk.cause == WAIT_TABLE && pending->cause == WAIT_TABLE &&
			walk.frame == pending->awaited && stack.words == pending->frames.count;

	if (!err && may_wait && walk.cause && !is_stuck && can_wait(&walk)) {
		err = begin_wait(&walk, pending, &stack);
		if (!err)
			return 1;
	}
	err = err ?: report(&walk, pending->sample, &stack);
	drop(tools, pending);
	return err;
}

/*
 * Resumes those whose workers have answered, and gives up on more until @max_bytes are left. The
 * oldest go first, as the likeliest to be waiting for a stalled file.
 */
static int resume_all(struct snapshot_tools *tools, size_t max_bytes)
{
	size_t kept = 0;
	int err = 0;

	vector_for_each(pending, &tools->pending) {
		bool may_wait = tools->pending_bytes <= max_bytes;
		bool waits = may_wait && is_waiting(tools, *pending);
		int result = err || waits ? 1 : resume(tools, *pending, may_wait);

		if (result > 0)
			tools->pending.items[kept++] = *pending;
		else
			err = result;
	}
	tools->pending.count = kept;
	return err;
}

static size_t pending_budget(const struct snapshot_tools *tools)
{
	return memory_limit(MEMORY_PENDING, MAX(tools->ring_size, MAX_PENDING_BYTES));
}

static int defer(struct walk *walk, const struct raw_sample *sample, const struct user_stack *stack)
{
	struct snapshot_tools *tools = walk->tools;
	const struct snapshot_record *snapshot = walk->snapshot;
	struct pending_unwind *pending = pending_unwind_create(snapshot, sample);

	if (!pending ||
	    processes_copy(tools->processes, snapshot->pid, snapshot->tid, &pending->mappings) ||
	    vector_push(&tools->pending, pending)) {
		pending_unwind_destroy(pending);
		return -ENOMEM;
	}
	find_relatives(walk, pending->relatives);

	int err = begin_wait(walk, pending, stack);
	size_t budget = pending_budget(tools);

	return !err && tools->pending_bytes > budget ? resume_all(tools, budget) : err;
}

/* Brings the table of processes to @snapshot's time. A reading of /proc may be @max_age older. */
static int catch_up(struct snapshot_tools *tools, const struct snapshot_record *snapshot,
		    uint64_t max_age)
{
	int err = processes_advance(tools->processes, snapshot->time);

	return err || !snapshot->lacks_mappings ?
		       err :
		       processes_refresh(tools->processes, snapshot->pid, snapshot->tid,
					 snapshot->time - max_age);
}

int snapshots_add(struct snapshot_tools *tools, const struct snapshot_record *snapshot,
		  const struct raw_sample *sample, uint32_t *file)
{
	struct walk walk = { tools, snapshot, catch_up(tools, snapshot, REFRESH_INTERVAL),
			     .task = sample->task };
	struct user_stack stack;

	if (!identify_or_doubt(&walk, file)) {
		struct raw_sample unfinished = *sample;

		unfinished.status = STACK_INCOMPLETE;
		return walk.error ?: tools->on_sample(tools->context, &unfinished);
	}

	user_stack_start(&stack, &snapshot->state, sample->user_frames, sample->user_depth);

	int err = unwind(&walk, &stack);

	if (!err && walk.cause && can_wait(&walk))
		err = defer(&walk, sample, &stack);
	else if (!err)
		err = report(&walk, *sample, &stack);
	return err ?: snapshots_poll(tools);
}

int snapshots_examine(struct snapshot_tools *tools, const struct snapshot_record *snapshot,
		      uint32_t *file)
{
	struct walk walk = { tools, snapshot, .error = catch_up(tools, snapshot, 0) };

	if (identify_or_doubt(&walk, file) && *file)
		locate(&walk, snapshot->state.pc);
	if (walk.cause == WAIT_TABLE)
		table_builder_ask(tools->reader, walk.frame);
	return walk.error ?: snapshots_poll(tools);
}

int snapshots_locate(struct snapshot_tools *tools, const struct task_identity *task, uint64_t time,
		     uint64_t address, uint64_t *frame)
{
	struct snapshot_record snapshot = { .pid = task->pid, .tid = task->tid };
	struct walk walk = { tools, &snapshot,
			     .error = time > tools->last_located ?
					      processes_advance(tools->processes, time) :
					      0 };

	/* Another thread's record of a process's end can be later than the main thread's exit. */
	walk.error = walk.error ?: processes_recall(tools->processes, task->pid);
	tools->last_located = time;
	*frame = frame_at(&walk, address);
	return walk.error;
}

/* Returns how many answers have come, or -ENOMEM. */
static int poll_workers(struct snapshot_tools *tools)
{
	int tables = table_builder_poll(tools->reader, tools->arena);
	int replies = tables < 0 ? tables : runtimes_read_processes(tools->runtimes);

	return replies < 0 ? replies : tables + replies;
}

int snapshots_poll(struct snapshot_tools *tools)
{
	int answers, err = 0;

	/* The next round hands out what this one has asked for. */
	while (!err && (answers = poll_workers(tools)) > 0)
		err = resume_all(tools, SIZE_MAX);
	if (err || answers)
		return err ?: answers;
	return step_batches_ask(&tools->batches, &tools->runtimes->processes, &tools->pending);
}

static int wait_for_workers(struct snapshot_tools *tools, size_t max_bytes, uint64_t max_wait)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC), waited;
	int err = 0;

	while (!err && tools->pending_bytes > max_bytes &&
	       (waited = clock_ns(CLOCK_MONOTONIC) - start) < max_wait) {
		struct pollfd workers[] = {
			{ table_builder_fd(tools->reader), POLLIN, 0 },
			{ runtime_processes_fd(&tools->runtimes->processes), POLLIN, 0 },
		};

		poll(workers, ARRAY_SIZE(workers),
		     (int)howmany(MIN(max_wait - waited, FLUSH_STEP), NSEC_PER_MSEC));
		err = snapshots_poll(tools);
	}
	return err;
}

int snapshots_make_room(struct snapshot_tools *tools)
{
	return wait_for_workers(tools, pending_budget(tools) / 2, FLUSH_STEP);
}

int snapshots_flush(struct snapshot_tools *tools, uint64_t max_wait)
{
	return wait_for_workers(tools, 0, max_wait) ?: resume_all(tools, 0);
}

void snapshots_deinit(struct snapshot_tools *tools)
{
	vector_for_each(slot, &tools->pending)
		drop(tools, *slot);
	vector_deinit(&tools->pending);
	step_batches_deinit(&tools->batches);
}
