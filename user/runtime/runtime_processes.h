/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The processes that run generated code or sleep in an interpreter, and which runtime each one has.
 *
 * When such a process is first met, its mappings are matched against the registry. If a runtime
 * matches, a worker probes the process, and brings back that runtime's facts about it. The kernel
 * then gets an entry for the process. Until it has one, it sends that process's samples as
 * snapshots, since it cannot know who is to step the generated code.
 *
 * Later requests to read the process go through here too. /proc/PID/mem is opened once and kept.
 * That descriptor is tied to one address space, so it can never show another program's memory.
 *
 * Functions that return int give 0 or -ENOMEM.
 */
#pragma once

#include "user/runtime/memory_worker.h"
#include "user/runtime/runtime_files.h"

struct runtime_process {
	struct process_key key;
	uint32_t uid;
	uint32_t runtime; /* the one that matched, or 0 */
	bool is_probing;
	bool is_readable;  /* the probe has found ->facts */
	bool needs_time;   /* as in struct process_entry */
	bool has_sleepers; /* in an interpreter, so its memory stays open whatever a probe finds */
	struct runtime_facts facts;
	struct free_count frees;

	int memory, file;	 /* descriptors, or -1; the file is held only for the probe */
	struct backing *backing; /* of that file, or NULL */
	uint64_t next_match, last_seen;
	uint64_t retry;	     /* the wait for the next probe if the runtime is starting, or else 0 */
	unsigned int drains; /* since it was last seen */
	unsigned int requests; /* that have yet to end */
};

/* Runs in the main process. @reply is untrusted, and is empty if the request failed. */
typedef int memory_reply_fn(void *context, struct cursor reply);

/* A zeroed table is empty, and can be asked with runtime_processes_find(). */
struct runtime_processes {
	const struct runtime_kernel *kernel;
	struct runtime_files *files;
	struct processes *processes;
	struct hashmap by_id;
	struct worker_pool pool;
	struct hashmap orders; /* by the id of their request */
	uint64_t last_order, last_drained;
};

/* Replies wake @epoll. Deinit the table in either case. Failures are reported. */
int runtime_processes_init(struct runtime_processes *table, struct runtime_files *files,
			   struct processes *processes, int epoll);

/* Requests that are under way are dropped, and get no reply. */
void runtime_processes_deinit(struct runtime_processes *table);

struct process_key process_key_of(const struct process_facts *facts);

/* NULL if it has not been met. It lasts until the next drain. */
struct runtime_process *runtime_processes_find(const struct runtime_processes *table,
					       struct process_key key);

/* Sets *@process, to NULL if there are too many. */
int runtime_processes_add(struct runtime_processes *table, const struct process_facts *facts,
			  struct runtime_process **process);

/*
 * The same for a sample that has generated code, which can start a probe. @mappings are the
 * process's at that time, or NULL if ->processes has just been brought to it.
 */
int runtime_processes_meet(struct runtime_processes *table, const struct process_facts *facts,
			   const mapping_set *mappings, struct runtime_process **process);

/* Gives the kernel the process's entry: at once, or when a probe has a final verdict. */
void runtime_processes_publish(struct runtime_processes *table, struct runtime_process *process);

/* Both take NULL. */
bool runtime_process_is_stepped(const struct runtime_process *process);
bool runtime_process_keeps_frame_pointers(const struct runtime_process *process);

/* Sends a request for a stepped process, with a copy of @data. A later poll calls @on_reply. */
int runtime_processes_ask(struct runtime_processes *table, struct runtime_process *process,
			  enum memory_request_kind kind, const void *data, size_t size,
			  memory_reply_fn *on_reply, void *context);

/* Opens the memory of a process in which @tid has @mapping. Returns 0 or a negative errno. */
int runtime_process_open(struct runtime_process *process, uint32_t tid,
			 const struct mapping *mapping);

/* As runtime_processes_ask(), for an open process that is not being probed. */
int runtime_processes_ask_interpreter(struct runtime_processes *table,
				      struct runtime_process *process,
				      const struct interpreter_entry *interpreter,
				      const void *sleepers, size_t size, memory_reply_fn *on_reply,
				      void *context);

/* Takes the workers' replies. Returns how many requests have ended, or -ENOMEM. */
int runtime_processes_poll(struct runtime_processes *table);

/* After each drain of the counts: forgets the processes that have ended or long been idle. */
void runtime_processes_drained(struct runtime_processes *table);

static inline bool runtime_processes_are_busy(const struct runtime_processes *table)
{
	return table->orders.count;
}

/* Readable when a reply has come. To notice a stall, it takes regular polls as well. */
static inline int runtime_processes_fd(const struct runtime_processes *table)
{
	return table->pool.epoll;
}
