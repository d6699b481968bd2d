// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/processes.h"

#include <dirent.h>
#include <errno.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/shortage.h"
#include "base/util.h"

/*
 * Nothing reports munmap(), and the exit of a process that outlives its main thread goes unseen,
 * so both tables can gather dead entries. Past these sizes we start again from /proc.
 */
#define MAX_PROCESSES 65536
#define MAX_MAPPINGS  (1 << 17)

/* An insertion moves half of a sorted set, so a large set takes new mappings in batches of this. */
#define MAX_RECENT 1024

/*
 * Any process can cause a burst of events. Afterwards, the queue shrinks to this much spare room.
 */
#define MAX_SPARE_EVENTS 4096

/* This many of the last processes to end can be recalled. */
#define MAX_ENDED 64

struct process {
	uint32_t parent;
	uint64_t forked; /* when, or 0 */
	uint64_t began;	 /* its last fork or exec, or 0 */
	uint64_t doubted, refreshed;
	bool complete; /* false if it may have mappings from before the capture */
	mapping_set mappings;
	mapping_set recent; /* the next batch, which overrides ->mappings */
};

struct processes {
	struct hashmap by_pid;
	struct ended {
		uint32_t pid;
		struct process *process;
	} ended[MAX_ENDED];
	size_t exits;
	VECTOR(struct process_event) queue;
	bool queue_is_sorted;
	uint64_t now, latest_event;
	poll_events_fn *poll;
	void *context;
};

struct processes *processes_create(poll_events_fn *poll, void *context)
{
	struct processes *processes = malloc(sizeof(*processes));

	if (processes)
		*processes = (struct processes){ .poll = poll, .context = context };
	return processes;
}

static void clear_mappings(struct process *process, bool complete)
{
	mapping_set_deinit(&process->mappings);
	mapping_set_deinit(&process->recent);
	process->complete = complete;
}

static void free_process(struct process *process)
{
	if (process)
		clear_mappings(process, false);
	free(process);
}

static void forget_all(struct processes *processes)
{
	hashmap_for_each(entry, &processes->by_pid)
		free_process(entry->pointer);
	hashmap_deinit(&processes->by_pid);
}

void processes_destroy(struct processes *processes)
{
	if (!processes)
		return;
	forget_all(processes);
	for (size_t i = 0; i < MAX_ENDED; i++)
		free_process(processes->ended[i].process);
	vector_for_each(event, &processes->queue)
		backing_release(event->mapping.backing);
	vector_deinit(&processes->queue);
	free(processes);
}

static struct process *find_process(const struct processes *processes, uint32_t pid)
{
	return hashmap_get_pointer(&processes->by_pid, pid);
}

static void forget(struct processes *processes, uint32_t pid)
{
	free_process(find_process(processes, pid));
	hashmap_remove(&processes->by_pid, pid);
}

static void retire(struct processes *processes, uint32_t pid)
{
	struct process *process = find_process(processes, pid);
	struct ended *oldest = &processes->ended[processes->exits++ % MAX_ENDED];

	free_process(oldest->process);
	*oldest = (struct ended){ pid, process };
	hashmap_remove(&processes->by_pid, pid);
	if (process && process->mappings.count >= MAX_RECENT)
		free_process(TAKE(oldest->process));
}

int processes_recall(struct processes *processes, uint32_t pid)
{
	for (size_t age = 1; age <= MAX_ENDED && !find_process(processes, pid); age++) {
		struct ended *ended = &processes->ended[(processes->exits - age) % MAX_ENDED];

		if (ended->pid != pid || !ended->process)
			continue;
		if (hashmap_put_pointer(&processes->by_pid, pid, ended->process))
			return -ENOMEM;

		/* It is left to processes_sweep(). */
		TAKE(ended->process)->forked = 0;
	}
	return 0;
}

static struct process *find_or_add(struct processes *processes, uint32_t pid)
{
	struct process *process = find_process(processes, pid);

	if (process)
		return process;
	process = calloc(1, sizeof(*process));
	if (process && !hashmap_put_pointer(&processes->by_pid, pid, process))
		return process;
	free(process);
	return NULL;
}

static const struct mapping *find_mapping(const struct process *process, uint64_t address)
{
	return mapping_set_find(&process->recent, address) ?:
		       mapping_set_find(&process->mappings, address);
}

static int add_mapping(struct process *process, const struct mapping *mapping)
{
	if (process->mappings.count >= MAX_MAPPINGS)
		clear_mappings(process, false);
	if (process->mappings.count < MAX_RECENT && !process->recent.count)
		return mapping_set_add(&process->mappings, mapping);
	if (process->recent.count >= MAX_RECENT) {
		if (mapping_set_overlay(&process->mappings, &process->recent))
			return -ENOMEM;
		mapping_set_deinit(&process->recent);
	}
	return mapping_set_add(&process->recent, mapping);
}

static int add_new_mapping(struct process *process, const struct mapping *mapping)
{
	const struct mapping *old = find_mapping(process, mapping->start);

	if (!old || !mapping_may_be_moved_code(mapping, old))
		return add_mapping(process, mapping);

	/* Either the file's code has been moved, or the file has been unmapped. /proc can tell. */
	process->complete = false;
	process->forked = process->parent = 0;
	return mapping_set_remove(&process->mappings, mapping->start, mapping->end) ?:
		       mapping_set_remove(&process->recent, mapping->start, mapping->end);
}

/* Lays all of the process's mappings over @set. */
static int overlay_all(mapping_set *set, const struct process *process)
{
	return mapping_set_overlay(set, &process->mappings) ?:
		       mapping_set_overlay(set, &process->recent);
}

/* Fills the empty set @to with the mappings that @from had at @time. */
static int copy_mappings(mapping_set *to, const struct process *from, uint64_t time)
{
	int err = overlay_all(to, from);
	size_t kept = 0;

	vector_for_each(mapping, to)
		if (mapping->backing->time <= time)
			to->items[kept++] = *mapping;
		else
			backing_release(mapping->backing);
	to->count = kept;
	return err;
}

static int apply(struct processes *processes, const struct process_event *event)
{
	if (event->kind == PROC_LOST || processes->by_pid.count >= MAX_PROCESSES)
		forget_all(processes);
	if (event->kind == PROC_FORK)
		forget(processes, event->pid);
	if (event->kind == PROC_EXIT)
		retire(processes, event->pid);
	if (event->kind == PROC_LOST || event->kind == PROC_EXIT)
		return 0;

	struct process *process = find_or_add(processes, event->pid);

	if (!process)
		return -ENOMEM;
	if (event->kind == PROC_MAP)
		return add_new_mapping(process, &event->mapping);
	process->began = event->time;
	if (event->kind == PROC_EXEC) {
		clear_mappings(process, true);
		return 0;
	}

	const struct process *parent = find_process(processes, event->parent);

	process->parent = event->parent;
	process->forked = event->time;

	/* Most children are never asked about, so a large parent is copied only on demand. */
	if (!parent || parent == process || parent->mappings.count >= MAX_RECENT)
		return 0;
	process->complete = parent->complete;
	return copy_mappings(&process->mappings, parent, event->time);
}

int processes_queue(struct processes *processes, const struct process_event *event)
{
	if (event->kind == PROC_NONE)
		return 0;
	if (vector_push(&processes->queue, *event)) {
		backing_release(event->mapping.backing);
		return -ENOMEM;
	}
	processes->queue_is_sorted &= event->time > processes->latest_event;
	processes->latest_event = MAX(processes->latest_event, event->time);
	return 0;
}

uint64_t processes_latest_event(const struct processes *processes)
{
	return processes->latest_event;
}

/* On a coarse clock, events of one process can tie. The kinds are listed in their natural order. */
static int compare_events(const void *left, const void *right)
{
	const struct process_event *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->kind, b->kind);
}

int processes_advance(struct processes *processes, uint64_t time)
{
	int err = processes->poll(processes->context);
	size_t done = 0;

	if (!processes->queue_is_sorted)
		vector_sort(&processes->queue, compare_events);
	processes->queue_is_sorted = true;
	processes->now = MAX(processes->now, time);

	for (; !err && done < processes->queue.count && processes->queue.items[done].time <= time;
	     done++) {
		err = apply(processes, &processes->queue.items[done]);
		backing_release(processes->queue.items[done].mapping.backing);
	}
	return (done ? vector_splice(&processes->queue, 0, done, NULL, 0) : 0) ?: err;
}

/*
 * /proc shows the present, which is later than the table's time. So this removes the mappings that
 * queued events have made since then.
 */
static int read_proc(struct processes *processes, uint32_t pid, uint32_t tid, mapping_set *mappings)
{
	if (mapping_set_read(mappings, tid) == -ENOMEM || processes->poll(processes->context))
		return -ENOMEM;
	vector_for_each(event, &processes->queue) {
		if (event->pid != pid)
			continue;
		if (event->kind == PROC_EXEC || event->kind == PROC_FORK)
			mapping_set_deinit(mappings);
		if (event->kind == PROC_MAP &&
		    mapping_set_remove(mappings, event->mapping.start, event->mapping.end))
			return -ENOMEM;
	}
	return 0;
}

int processes_note(struct processes *processes, uint32_t pid, const struct mapping *mapping)
{
	struct process *process = find_or_add(processes, pid);

	if (!process)
		return -ENOMEM;
	mapping->backing->time = process->began;
	return add_mapping(process, mapping);
}

int processes_refresh(struct processes *processes, uint32_t pid, uint32_t tid, uint64_t time)
{
	CLEANUP(mapping_set_deinit) mapping_set current = {};
	struct process *process = find_or_add(processes, pid);

	if (!process)
		return -ENOMEM;
	if (process->refreshed > time)
		return 0;
	process->refreshed = kernel_clock_ns();

	int err = read_proc(processes, pid, tid, &current);

	if (!err && current.count) {
		clear_mappings(process, true);
		process->mappings = current;
		current = (mapping_set){};
	}
	return err;
}

/* Overlays @older with the mappings that events have reported, and gives the result to @process. */
static int complete_with(struct process *process, mapping_set *older)
{
	if (overlay_all(older, process))
		return -ENOMEM;
	clear_mappings(process, true);
	process->mappings = *older;
	*older = (mapping_set){};
	return 0;
}

static int complete_from_proc(struct processes *processes, struct process *process, uint32_t pid,
			      uint32_t tid)
{
	CLEANUP(mapping_set_deinit) mapping_set older = {};
	int err = process->complete ? 0 : read_proc(processes, pid, tid, &older);

	return err || !older.count ? err : complete_with(process, &older);
}

/* A child that has ended cannot be read from /proc, so its older mappings come from its parent. */
static int complete_from_parent(struct processes *processes, struct process *process)
{
	if (process->complete || !process->parent)
		return 0;

	CLEANUP(mapping_set_deinit) mapping_set older = {};
	struct process *parent = find_or_add(processes, process->parent);

	if (!parent || complete_from_proc(processes, parent, process->parent, process->parent) ||
	    copy_mappings(&older, parent, process->forked))
		return -ENOMEM;
	return complete_with(process, &older);
}

int processes_find(struct processes *processes, uint32_t pid, uint32_t tid, uint64_t address,
		   const struct mapping **mapping)
{
	struct process *process = find_or_add(processes, pid);

	if (!process)
		return -ENOMEM;
	if (!find_mapping(process, address) && (complete_from_proc(processes, process, pid, tid) ||
						complete_from_parent(processes, process)))
		return -ENOMEM;
	*mapping = find_mapping(process, address);
	return 0;
}

int processes_copy(struct processes *processes, uint32_t pid, uint32_t tid, mapping_set *copy)
{
	struct process *process = find_or_add(processes, pid);

	if (!process || complete_from_proc(processes, process, pid, tid) ||
	    complete_from_parent(processes, process))
		return -ENOMEM;
	return overlay_all(copy, process);
}

void processes_doubt(struct processes *processes, uint32_t pid)
{
	struct process *process = find_process(processes, pid);

	if (!process || (process->doubted && processes->now - process->doubted < NSEC_PER_SEC))
		return;
	clear_mappings(process, false);
	process->doubted = processes->now;
	process->forked = process->parent = 0;
}

const struct mapping *processes_mapping_at(const struct processes *processes, uint32_t pid,
					   uint64_t address)
{
	const struct process *process = find_process(processes, pid);

	return process ? find_mapping(process, address) : NULL;
}

int list_processes(id_list *pids)
{
	DIR *proc = opendir("/proc");
	uint64_t pid;
	int err = 0;

	if (!proc) {
		shortage_note(-errno);
		return 0;
	}
	for (const struct dirent *entry; !err && (entry = readdir(proc));)
		if (!parse_number(entry->d_name, 1, INT32_MAX, &pid))
			err = vector_push(pids, pid);
	closedir(proc);
	return err;
}

bool process_is_gone(uint32_t pid)
{
	return getpgid((pid_t)pid) < 0 && errno == ESRCH;
}

static void shrink_queue(struct processes *processes)
{
	typeof(processes->queue) *queue = &processes->queue, smaller = {};

	if (queue->capacity <= 2 * queue->count + MAX_SPARE_EVENTS ||
	    vector_assign(&smaller, queue->items, queue->count))
		return;
	vector_deinit(queue);
	*queue = smaller;
}

/* Only processes whose fork we missed are checked. The others are forgotten at their exit event. */
void processes_sweep(struct processes *processes)
{
	AUTO_VECTOR VECTOR(uint32_t) gone = {};

	hashmap_for_each(entry, &processes->by_pid)
		if (!((struct process *)entry->pointer)->forked && process_is_gone(entry->key) &&
		    vector_push(&gone, entry->key))
			break;
	vector_for_each(pid, &gone)
		forget(processes, *pid);
	shrink_queue(processes);
}

uint32_t processes_parent(const struct processes *processes, uint32_t pid)
{
	const struct process *process = find_process(processes, pid);

	return process ? process->parent : 0;
}
