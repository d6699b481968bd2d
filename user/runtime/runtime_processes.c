// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/runtime_processes.h"

#include <fcntl.h>
#include <sys/epoll.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/log.h"
#include "base/shortage.h"
#include "base/util.h"
#include "user/process/open_mapped.h"

/* At one time. A build can start thousands in a minute. */
#define MAX_PROCESSES 16384

/* A process can load a runtime late. */
#define REMATCH_INTERVAL (5 * NSEC_PER_SEC)

/* A runtime that is starting is probed again after this, and then after twice as long each time. */
#define FIRST_RETRY NSEC_PER_MSEC

/* After this, a process that lives is probed anew if it runs generated code again. */
#define MAX_IDLE_TIME (300 * NSEC_PER_SEC)

/*
 * The kernel announces a process once in each generation, perhaps before the last one is drained.
 */
#define DRAINS_TO_KEEP 2

/* For one request. */
#define MAX_TIME   (10 * NSEC_PER_SEC)
#define MAX_MEMORY (256 * MIB)

struct order {
	struct runtime_process *process;
	memory_reply_fn *on_reply; /* NULL for a probe */
	void *context;
	int root; /* the process's, if the request may open files there; or else 0 or less */
};

int runtime_processes_init(struct runtime_processes *table, struct runtime_files *files,
			   struct processes *processes, int epoll)
{
	*table = (struct runtime_processes){ files->kernel, files, .processes = processes };
	table->pool.type = &memory_worker;
	table->pool.epoll = epoll_create1(EPOLL_CLOEXEC);
	if (table->pool.epoll < 0 || epoll_ctl(epoll, EPOLL_CTL_ADD, table->pool.epoll,
					       &(struct epoll_event){ .events = EPOLLIN }))
		return log_error(-errno, "cannot wait for workers: %m");
	return 0;
}

static void drop_fd(int *fd)
{
	cleanup_close(fd);
	*fd = -1;
}

static void destroy(struct runtime_process *process)
{
	drop_fd(&process->memory);
	drop_fd(&process->file);
	backing_release(process->backing);
	free(process);
}

static void free_order(struct order *order)
{
	if (order->root > 0)
		close(order->root);
	free(order);
}

void runtime_processes_deinit(struct runtime_processes *table)
{
	if (!table->pool.type)
		return;
	worker_pool_deinit(&table->pool);
	cleanup_close(&table->pool.epoll);
	hashmap_for_each(entry, &table->orders)
		free_order(entry->pointer);
	hashmap_for_each(entry, &table->by_id)
		destroy(entry->pointer);
	hashmap_deinit(&table->orders);
	hashmap_deinit(&table->by_id);
}

struct process_key process_key_of(const struct process_facts *facts)
{
	return (struct process_key){ facts->pid, facts->start_time, facts->exec_count };
}

/* Neither HASHMAP_NO_KEY nor WORKER_ALONE. */
static uint64_t id_of(struct process_key key)
{
	return XXH3_64bits(&key, sizeof(key)) >> 1 | 1;
}

struct runtime_process *runtime_processes_find(const struct runtime_processes *table,
					       struct process_key key)
{
	return table->by_id.count ? hashmap_get_pointer(&table->by_id, id_of(key)) : NULL;
}

bool runtime_process_is_stepped(const struct runtime_process *process)
{
	return process && process->is_readable && process->memory >= 0;
}

bool runtime_process_keeps_frame_pointers(const struct runtime_process *process)
{
	const struct runtime *runtime = process ? registry[process->runtime] : NULL;

	if (runtime && runtime->keeps_frame_pointers)
		return process->is_readable && runtime->keeps_frame_pointers(&process->facts);
	return process;
}

/* A worker serves one process, which could otherwise take it over and read the next one. */
static int submit(struct runtime_processes *table, struct order order, struct memory_request head,
		  const void *data, size_t size)
{
	struct runtime_process *process = order.process;
	AUTO_FREE struct memory_request *message = malloc(sizeof(*message) + size);
	AUTO_FREE struct order *kept = malloc(sizeof(*kept));
	struct worker_request request = { .id = ++table->last_order,
					  .key = id_of(process->key),
					  .data = message,
					  .size = sizeof(*message) + size,
					  .fds = { process->memory, process->file },
					  .timeout = MAX_TIME,
					  .max_memory = MAX_MEMORY };

	if (!message || !kept || hashmap_put_pointer(&table->orders, request.id, kept))
		return -ENOMEM;

	const struct stepper_ops *stepper = registry[head.runtime]->stepper;

	if (head.kind == MEMORY_NAME && stepper && stepper->side_file_ending)
		request.fds[1] = order.root = open_root(process->key.pid);
	else
		request.skips_broker = head.kind != MEMORY_PROBE;
	*TAKE(kept) = order;
	process->requests++;
	*message = head;
	memcpy(message + 1, data, size);
	return worker_pool_submit(&table->pool, &request);
}

static struct memory_request request_for(const struct runtime_process *process,
					 enum memory_request_kind kind)
{
	return (struct memory_request){ kind, process->runtime, process->uid, process->frees,
					process->facts };
}

int runtime_processes_ask(struct runtime_processes *table, struct runtime_process *process,
			  enum memory_request_kind kind, const void *data, size_t size,
			  memory_reply_fn *on_reply, void *context)
{
	return submit(table, (struct order){ process, on_reply, .context = context },
		      request_for(process, kind), data, size);
}

int runtime_processes_ask_interpreter(struct runtime_processes *table,
				      struct runtime_process *process,
				      const struct interpreter_entry *interpreter,
				      const void *sleepers, size_t size, memory_reply_fn *on_reply,
				      void *context)
{
	struct memory_request head = { MEMORY_INTERPRETED, interpreter->runtime, process->uid,
				       process->frees, interpreter->facts };

	return submit(table, (struct order){ process, on_reply, .context = context }, head,
		      sleepers, size);
}

static struct order take_order(struct runtime_processes *table, uint64_t id)
{
	struct order *kept = hashmap_get_pointer(&table->orders, id);
	struct order order = kept ? *kept : (struct order){};

	if (!kept)
		return order;
	hashmap_remove(&table->orders, id);
	order.process->requests--;
	free_order(kept);
	return order;
}

/* Opens the thread's memory, since a main thread that has ended has none. */
static int open_memory(uint32_t tid, const struct mapping *mapping)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/mem", tid);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return shortage_note(-errno);

	/* Since the sample, the process may have called exec, or another may have got its pid. */
	return is_still_mapped(tid, mapping) ? take_fd(&fd) : -ESRCH;
}

/* Queued requests may hold the number of a descriptor that is open, so that is never replaced. */
static int keep_open(struct runtime_process *process, uint32_t tid, const struct mapping *mapping)
{
	if (process->memory < 0)
		process->memory = open_memory(tid, mapping);
	return MIN(process->memory, 0);
}

int runtime_process_open(struct runtime_process *process, uint32_t tid,
			 const struct mapping *mapping)
{
	process->has_sleepers = true;
	return keep_open(process, tid, mapping);
}

static int start_probe(struct runtime_processes *table, struct runtime_process *process,
		       uint32_t tid, const struct mapping *mapping)
{
	if (keep_open(process, tid, mapping))
		keep_open(process, tid = process->key.pid, mapping);
	if (process->memory == -EACCES || process->memory == -EPERM)
		runtime_files_warn_denied(process->runtime, mapping->backing->path);
	if (process->memory < 0)
		return 0;

	struct found_file found =
		open_mapped(&(struct mapped_file){ .mapping = *mapping, .tid = tid });
	struct probe_request code = { mapping->start, mapping->end, mapping->offset };

	cleanup_close(&found.root);
	process->file = found.fd;
	process->is_probing = true;
	backing_release(process->backing);
	process->backing = mapping->backing;
	process->backing->references++;
	return submit(table, (struct order){ .process = process },
		      request_for(process, MEMORY_PROBE), &code, sizeof(code));
}

/* The largest, since a runtime may have a small launcher, or map a part of its file again. */
static const struct mapping *find_match(const struct runtime_processes *table, uint32_t runtime,
					const mapping_set *mappings)
{
	const struct mapping *best = NULL;

	vector_for_each(mapping, mappings) {
		const struct runtime_file *file =
			runtime_files_find(table->files, mapping->backing->file);

		if (((file && file->runtime == runtime) ||
		     registry[runtime]->matches(mapping->backing->path)) &&
		    (!best || mapping->end - mapping->start > best->end - best->start))
			best = mapping;
	}
	return best;
}

static int match(struct runtime_processes *table, struct runtime_process *process, uint32_t tid,
		 const mapping_set *mappings)
{
	for_each_runtime(number) {
		const struct mapping *mapping =
			registry[number]->matches ? find_match(table, number, mappings) : NULL;

		if (mapping) {
			process->runtime = number;
			return start_probe(table, process, tid, mapping);
		}
	}
	return 0;
}

static struct runtime_process *add(struct runtime_processes *table, struct process_key key)
{
	AUTO_FREE struct runtime_process *process = malloc(sizeof(*process));

	if (!process || hashmap_put_pointer(&table->by_id, id_of(key), process))
		return NULL;
	*process = (struct runtime_process){ key, .needs_time = true, .memory = -1, .file = -1 };
	return TAKE(process);
}

int runtime_processes_add(struct runtime_processes *table, const struct process_facts *facts,
			  struct runtime_process **process)
{
	struct runtime_process *met = runtime_processes_find(table, process_key_of(facts));

	*process = NULL;
	if (!met && (!table->processes || table->by_id.count == MAX_PROCESSES))
		return 0;
	*process = met = met ?: add(table, process_key_of(facts));
	if (!met)
		return -ENOMEM;
	met->last_seen = kernel_clock_ns();
	met->drains = 0;
	met->uid = facts->uid;
	return 0;
}

int runtime_processes_meet(struct runtime_processes *table, const struct process_facts *facts,
			   const mapping_set *mappings, struct runtime_process **process)
{
	CLEANUP(mapping_set_deinit) mapping_set current = {};
	int err = runtime_processes_add(table, facts, process);
	struct runtime_process *met = *process;

	if (!met)
		return err;
	if (!facts->pid || met->is_readable || met->is_probing || met->last_seen < met->next_match)
		return 0;
	met->next_match = met->last_seen + REMATCH_INTERVAL;
	if (!mappings && processes_copy(table->processes, facts->pid, facts->tid, &current))
		return -ENOMEM;
	return match(table, met, facts->tid, mappings ?: &current);
}

void runtime_processes_publish(struct runtime_processes *table, struct runtime_process *process)
{
	const struct runtime_kernel *kernel = table->kernel;
	struct process_entry entry = { .needs_time = process->needs_time };

	if (process->is_probing || process->retry)
		return;
	if (runtime_process_is_stepped(process)) {
		entry.stepper = process->runtime;
		entry.facts = process->facts;
		kernel->load(kernel->context, process->runtime);
	}
	kernel->set_process(kernel->context, &process->key, &entry);
}

static void end_probe(struct runtime_processes *table, struct runtime_process *process,
		      struct cursor reply)
{
	struct probe_reply found = {};

	if (reply.left == sizeof(found))
		memcpy(&found, reply.at, sizeof(found));
	process->retry = found.verdict == PROBE_STARTING ? 2 * process->retry ?: FIRST_RETRY : 0;
	if (process->retry > REMATCH_INTERVAL)
		process->retry = 0;
	if (process->retry)
		process->next_match = kernel_clock_ns() + process->retry;
	process->is_probing = false;
	process->is_readable = found.verdict == PROBE_READABLE;
	process->facts = found.facts;
	drop_fd(&process->file);
	if (!process->is_readable && !process->has_sleepers)
		drop_fd(&process->memory);
	if (found.verdict > PROBE_READABLE && !process->retry && !process_is_gone(process->key.pid))
		runtime_files_warn(process->runtime, process->backing->path, found.verdict);
	if (found.verdict == PROBE_OTHER_VERSION || found.verdict == PROBE_OTHER_BUILD)
		process->next_match = UINT64_MAX;
	runtime_processes_publish(table, process);
}

static int deliver(struct runtime_processes *table, struct order order, struct cursor reply)
{
	if (order.on_reply)
		return order.on_reply(order.context, reply);
	end_probe(table, order.process, reply);
	return 0;
}

/*
 * Memory that has stalled would hold up a worker for each request, and other processes' requests
 * with it. So those after @id fail at once, and no more are made until a new probe has succeeded.
 */
static int give_up(struct runtime_processes *table, struct runtime_process *process, uint64_t id)
{
	int err = 0;

	process->is_readable = false;
	runtime_processes_publish(table, process);
	while (!err && process->requests && ++id <= table->last_order) {
		const struct order *kept = hashmap_get_pointer(&table->orders, id);
		struct order order = kept ? *kept : (struct order){};

		if (order.process != process)
			continue;
		take_order(table, id);
		worker_pool_cancel(&table->pool, id);
		err = deliver(table, order, cursor_over(NULL, 0));
	}
	return err;
}

static int conclude(struct runtime_processes *table, const struct worker_result *result)
{
	struct order order = take_order(table, result->id);
	struct cursor reply = cursor_over(result->reply.items, result->reply.count);
	uint64_t frees = cursor_u64(&reply);

	if (!order.process)
		return 0;
	if (!reply.failed && frees != order.process->frees.value)
		order.process->frees = (struct free_count){ frees, kernel_clock_ns() };

	int err = deliver(table, order, reply);

	return err || result->error != -ETIMEDOUT ? err : give_up(table, order.process, result->id);
}

int runtime_processes_poll(struct runtime_processes *table)
{
	struct worker_result result;
	int ended = 0, err = 0;

	for (; !err && table->orders.count && worker_pool_take(&table->pool, &result); ended++) {
		err = conclude(table, &result);
		worker_result_deinit(&result);
	}
	return err ?: ended;
}

static bool is_spent(struct runtime_process *process, uint64_t now)
{
	return ++process->drains >= DRAINS_TO_KEEP && !process->requests &&
	       (now - process->last_seen > MAX_IDLE_TIME || process_is_gone(process->key.pid));
}

void runtime_processes_drained(struct runtime_processes *table)
{
	AUTO_VECTOR VECTOR(struct runtime_process *) spent = {};
	uint64_t now = kernel_clock_ns();

	hashmap_for_each(entry, &table->by_id)
		if (is_spent(entry->pointer, now))
			vector_push(&spent, entry->pointer);
	vector_for_each(process, &spent) {
		const struct runtime_kernel *kernel = table->kernel;

		kernel->set_process(kernel->context, &(*process)->key, NULL);
		hashmap_remove(&table->by_id, id_of((*process)->key));
		destroy(*process);
	}
	worker_pool_trim(&table->pool, table->last_drained);
	table->last_drained = clock_ns(CLOCK_MONOTONIC);
}
