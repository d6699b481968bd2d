// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/jit/jit_processes.h"

#include "base/clock.h"
#include "base/util.h"

/* At one time. A build can start thousands in a slice, and each takes a worker. */
#define MAX_JIT_PROCESSES 16384

/* After this, its map is read from the start if it runs again. */
#define MAX_IDLE_TIME (300 * NSEC_PER_SEC)

/* A cut has all files named, so a job that starts one JIT after another gets only so many. */
#define MIN_CUT_INTERVAL (700 * NSEC_PER_MSEC)

#define WATCH_INTERVAL (100 * NSEC_PER_MSEC)

void jit_processes_init(struct jit_processes *table, struct processes *processes)
{
	*table = (struct jit_processes){};
	jit_holder_init(&table->holder, processes);
	jit_copier_init(&table->copier);
}

static void release_files(struct jit_processes *table, struct jit_process *process)
{
	jit_copier_drop(&table->copier, &process->files);
	jit_files_release(&table->holder, &process->files);
	process->is_held = false;
}

static void destroy(struct jit_processes *table, struct jit_process *process)
{
	release_files(table, process);
	for (size_t i = 0; i < JIT_SOURCES; i++)
		vector_deinit(&process->indexes[i].spans);
	vector_deinit(&process->growth);
	free(process);
}

void jit_processes_deinit(struct jit_processes *table)
{
	hashmap_for_each(entry, &table->by_id)
		destroy(table, entry->pointer);
	hashmap_deinit(&table->by_id);
	jit_copier_deinit(&table->copier);
	jit_holder_deinit(&table->holder);
}

/* Never HASHMAP_NO_KEY. The start is in nanoseconds, so it all but tells them apart by itself. */
static uint64_t process_id(const struct process_facts *facts)
{
	return (facts->start_time ^ (uint64_t)facts->pid << 40 ^ facts->exec_count << 32) << 1;
}

static struct jit_process *add(struct jit_processes *table, const struct process_facts *facts)
{
	struct jit_process *process = malloc(sizeof(*process));

	if (!process || hashmap_put_pointer(&table->by_id, process_id(facts), process)) {
		free(process);
		return NULL;
	}

	/* In this order, a delay between the two makes it seem older, which refuses no file. */
	uint64_t date = clock_ns(CLOCK_REALTIME);
	uint64_t age = kernel_clock_ns() - facts->start_time + facts->suspended;

	*process = (struct jit_process){
		.id = process_id(facts),
		.pid = facts->pid,
		.author = { facts->inner_pid, facts->uid, date - age, NOT_ENDED },
	};
	return process;
}

int jit_processes_hold(struct jit_processes *table, const struct process_facts *facts,
		       bool look_again, struct jit_process **process)
{
	struct jit_process *found = hashmap_get_pointer(&table->by_id, process_id(facts));

	*process = NULL;
	if (!found && (!facts->pid || table->by_id.count >= MAX_JIT_PROCESSES))
		return 0;
	*process = found = found ?: add(table, facts);
	if (!found)
		return -ENOMEM;
	if (found->is_held && !look_again)
		return 0;
	found->is_held = true;
	found->last_found = kernel_clock_ns();
	found->author.uid = facts->uid;
	if (found->is_given_up)
		return 0;

	int err = jit_files_find(&table->holder, facts, &found->files);

	map_growth_look(&found->growth, &found->files, found->pid, &found->author);
	jit_copier_refresh(&table->copier, &found->files, found->pid, &found->author);
	return err;
}

void jit_processes_drained(struct jit_processes *table, uint32_t generation)
{
	hashmap_for_each(entry, &table->by_id) {
		struct jit_process *process = entry->pointer;

		process->is_expected &= process->generation != generation;

		/* Snapshots from this generation may still be waiting. */
		map_growth_trim(&process->growth, table->last_drained);
	}
	table->last_drained = kernel_clock_ns();
}

static void follow_files(struct jit_processes *table, struct jit_process *process)
{
	if (process->is_held && process->growth.count)
		map_growth_look(&process->growth, &process->files, process->pid, &process->author);
	jit_copier_refresh(&table->copier, &process->files, process->pid, &process->author);
}

void jit_processes_watch(struct jit_processes *table)
{
	jit_copier_poll(&table->copier);
	if (!table->by_id.count || kernel_clock_ns() - table->last_checked < WATCH_INTERVAL)
		return;
	table->last_checked = kernel_clock_ns();

	bool may_cut = table->last_checked - table->last_released >= MIN_CUT_INTERVAL;

	hashmap_for_each(entry, &table->by_id) {
		struct jit_process *process = entry->pointer;

		if (process->author.ended == NOT_ENDED && process_is_gone(process->pid))
			process->author.ended = clock_ns(CLOCK_REALTIME);
		if (process->author.ended == NOT_ENDED && !process->is_given_up)
			follow_files(table, process);
		if (may_cut && !table->wants_cut && process->author.ended != NOT_ENDED)
			table->wants_cut = jit_files_are_in_the_way(&process->files);
	}
}

void jit_processes_release(struct jit_processes *table)
{
	AUTO_VECTOR VECTOR(uint64_t) done = {};
	uint64_t now = table->last_released = kernel_clock_ns();

	table->wants_cut = false;
	hashmap_for_each(entry, &table->by_id) {
		struct jit_process *process = entry->pointer;

		if (process->blank_frames || process->is_expected)
			continue;
		release_files(table, process);
		if (process->author.ended != NOT_ENDED || now - process->last_found > MAX_IDLE_TIME)
			vector_push(&done, process->id);
	}
	vector_for_each(id, &done) {
		destroy(table, hashmap_get_pointer(&table->by_id, *id));
		hashmap_remove(&table->by_id, *id);
	}
}
