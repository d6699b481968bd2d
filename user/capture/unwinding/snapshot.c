// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/unwinding/snapshot.h"

#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "base/util.h"
#include "user/capture/config/memory_budget.h"
#include "user/unwind/describe.h"
#include "user/unwind/unwinder.h"

/* As much as the largest ring that is chosen unasked, where they would otherwise have waited. */
#define MAX_PENDING_BYTES (32 * MIB)

#define FLUSH_STEP (50 * NSEC_PER_MSEC)

struct walk {
	struct snapshot_tools *tools;
	const struct snapshot_record *snapshot;
	const struct pending_unwind *pending; /* NULL at the first try */
	uint64_t awaited; /* the frame at which it stopped for want of a table */
	int error;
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
	struct mapped_file wanted = { .mapping = *mapping, .tid = walk->snapshot->tid, .key = key };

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

/* Ends the walk at a frame whose table has yet to be read. */
static uint64_t locate(void *context, uint64_t address)
{
	struct walk *walk = context;
	uint64_t frame = frame_at(walk, address);

	if (!frame || frame & FRAME_ANONYMOUS || arena_find(walk->tools->arena, frame) ||
	    files_is_stalled(walk->tools->files, frame_file(frame)))
		return frame;
	walk->awaited = frame;
	return 0;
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

/* Sets @stack to the frames of @sample and as many more as the tables at hand lead to. */
static int unwind(struct walk *walk, const struct raw_sample *sample, struct user_stack *stack)
{
	for (stack->depth = 0; stack->depth < sample->user_depth; stack->depth++)
		stack->frames[stack->depth] = sample->user_frames[stack->depth];

	int err = unwinder_finish(walk->tools->arena, walk->snapshot,
				  &(struct unwind_process){ walk, locate, describe }, stack);

	if (walk->awaited)
		stack->frames[stack->depth++] = walk->awaited;
	return err ?: walk->error;
}

static int report(struct snapshot_tools *tools, struct raw_sample sample,
		  const struct user_stack *stack)
{
	sample.user_frames = stack->frames;
	sample.user_depth = stack->depth;
	sample.status = stack->status;
	return tools->on_sample(tools->context, &sample);
}

/* Walks it again. Returns 1 if it may and must wait for one more table, and else frees it. */
static int resume(struct snapshot_tools *tools, struct pending_unwind *pending, bool may_wait)
{
	struct walk walk = { .tools = tools, .snapshot = pending->snapshot, .pending = pending };
	struct user_stack stack;
	int err = unwind(&walk, &pending->sample, &stack);

	/* One that got no further needs more tables than the arena holds at once. */
	if (!err && may_wait && walk.awaited && stack.depth > pending->depth &&
	    table_builder_ask(tools->reader, walk.awaited)) {
		pending->awaited = walk.awaited;
		pending->depth = stack.depth;
		return 1;
	}
	err = err ?: report(tools, pending->sample, &stack);
	tools->pending_bytes -= pending_bytes(pending);
	pending_unwind_destroy(pending);
	return err;
}

/*
 * Resumes those whose tables have come, and gives up on more until @max_bytes are left. The oldest
 * go first, as the likeliest to be waiting for a stalled file.
 */
static int resume_all(struct snapshot_tools *tools, size_t max_bytes)
{
	size_t kept = 0;
	int err = 0;

	vector_for_each(pending, &tools->pending) {
		bool may_wait = tools->pending_bytes <= max_bytes;
		bool waits = may_wait && table_builder_is_asked(tools->reader, (*pending)->awaited);
		int result = err || waits ? 1 : resume(tools, *pending, may_wait);

		if (result > 0)
			tools->pending.items[kept++] = *pending;
		else
			err = result;
	}
	tools->pending.count = kept;
	return err;
}

static int defer(struct walk *walk, const struct raw_sample *sample, uint32_t depth)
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
	pending->awaited = walk->awaited;
	pending->depth = depth;
	tools->pending_bytes += pending_bytes(pending);

	size_t budget = memory_limit(MEMORY_PENDING, MAX(tools->ring_size, MAX_PENDING_BYTES));

	return tools->pending_bytes > budget ? resume_all(tools, budget) : 0;
}

int snapshots_add(struct snapshot_tools *tools, const struct snapshot_record *snapshot,
		  const struct raw_sample *sample, uint32_t *file)
{
	struct walk walk = { tools, snapshot,
			     .error = processes_advance(tools->processes, snapshot->time) };
	struct user_stack stack;

	if (!identify_or_doubt(&walk, file)) {
		struct raw_sample unfinished = *sample;

		unfinished.status = STACK_INCOMPLETE;
		return walk.error ?: tools->on_sample(tools->context, &unfinished);
	}

	int err = unwind(&walk, sample, &stack);

	if (!err && walk.awaited && table_builder_ask(tools->reader, walk.awaited))
		err = defer(&walk, sample, stack.depth);
	else if (!err)
		err = report(tools, *sample, &stack);
	return err ?: snapshots_poll(tools);
}

int snapshots_examine(struct snapshot_tools *tools, const struct snapshot_record *snapshot,
		      uint32_t *file)
{
	struct walk walk = { tools, snapshot,
			     .error = processes_advance(tools->processes, snapshot->time) };

	if (identify_or_doubt(&walk, file) && *file)
		locate(&walk, snapshot->state.pc);
	if (walk.awaited)
		table_builder_ask(tools->reader, walk.awaited);
	return walk.error ?: snapshots_poll(tools);
}

int snapshots_poll(struct snapshot_tools *tools)
{
	int tables, err = 0;

	/* The next round hands out what this one has asked for. */
	while (!err && (tables = table_builder_poll(tools->reader, tools->arena)) > 0)
		err = resume_all(tools, SIZE_MAX);
	return err ?: tables;
}

int snapshots_flush(struct snapshot_tools *tools, uint64_t max_wait)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC), waited;
	int err = 0;

	while (!err && tools->pending.count &&
	       (waited = clock_ns(CLOCK_MONOTONIC) - start) < max_wait) {
		poll(&(struct pollfd){ .fd = table_builder_fd(tools->reader), .events = POLLIN }, 1,
		     (int)howmany(MIN(max_wait - waited, FLUSH_STEP), NSEC_PER_MSEC));
		err = snapshots_poll(tools);
	}
	return err ?: resume_all(tools, 0);
}

void snapshots_deinit(struct snapshot_tools *tools)
{
	vector_for_each(slot, &tools->pending)
		pending_unwind_destroy(*slot);
	vector_deinit(&tools->pending);
	tools->pending_bytes = 0;
}
