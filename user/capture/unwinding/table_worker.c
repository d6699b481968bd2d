// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/unwinding/table_worker.h"

#include <pthread.h>
#include <string.h>

#include "base/os/capability.h"
#include "base/util.h"
#include "user/unwind/describe.h"

/* The files whose indexes are kept. Each holds a descriptor, and 16 bytes a function. */
#define MAX_SOURCES 16

struct source {
	uint32_t file;
	bool has_stepper; /* it is the file of a runtime that has one */
	bool is_foreign;  /* it is no ELF file, so only a runtime can have loaded it */
	struct file_range fiber_entry;
	struct junctions junctions;
	uint64_t last_use, fingerprint;
	struct elf_file *elf; /* NULL if the file is something else, or cannot be read */
	struct unwind_data *data;
};

/* The worker can have only the file of the request in hand. */
static int serve(void *context, struct broker_message *message)
{
	const struct worker_request *order = context;
	struct row_request *request = order->data;

	(void)message;
	request->ref.path_fd = order->fds[0];
	request->ref.root = order->fds[1];
	return capabilities_confine(true) ? file_ref_open(&request->ref) : -errno;
}

static int open_requested_file(const struct row_request *request)
{
	struct broker_message message = { .kind = BROKER_FIRST_FREE_KIND };
	AUTO_CLOSE int fd = broker_ask(NULL, NULL, &message);

	return fd < 0 || file_ref_is_intact(&request->ref, fd) ? take_fd(&fd) : -ESTALE;
}

static void *close_elf(void *elf)
{
	elf_file_close(elf);
	return NULL;
}

/* A thread closes it. That can stall on FUSE, and the stall would be blamed on the next file. */
static void close_source(struct source *source)
{
	pthread_t thread;

	unwind_data_close(source->data);
	if (source->elf && !pthread_create(&thread, NULL, close_elf, source->elf))
		pthread_detach(thread);
}

/* The source of the requested file, in place of the least recently used one if need be. */
static struct source *open_source(struct source *sources, const struct row_request *request)
{
	struct source *source = sources;

	for (size_t i = 1; i < MAX_SOURCES && source->file != request->file; i++)
		if (sources[i].file == request->file || sources[i].last_use < source->last_use)
			source = &sources[i];
	if (source->file == request->file)
		return source;

	AUTO_CLOSE int fd = open_requested_file(request);

	close_source(source);
	*source = (struct source){ .file = request->file };
	if (fd >= 0 && !request->ref.is_copy)
		source->fingerprint = file_fingerprint(fd);

	int err = fd < 0 ? fd : elf_file_open(fd, &source->elf);

	source->is_foreign = err == -ENOEXEC;
	if (!err)
		unwind_data_open(source->elf, &source->data);
	return source;
}

static int mark_entry(struct rows *rows, uint64_t chunk, struct file_range entry)
{
	uint64_t end = entry.offset + entry.size;

	if (end <= chunk || entry.offset >= chunk + CHUNK_SIZE)
		return 0;
	return rows_overlay(rows, MAX(entry.offset, chunk) - chunk, end - chunk,
			    (struct unwind_rule){ .kind = RULE_ENTRY });
}

static int mark_junctions(struct rows *rows, uint64_t chunk, const struct junctions *junctions)
{
	int err = 0;

	for (size_t i = 0; !err && i < junctions->count; i++) {
		uint64_t at = junctions->offsets[i] - chunk;

		if (at >= CHUNK_SIZE)
			continue;

		size_t next = bisect(j, rows->list.count, rows->list.items[j].address > at);
		struct unwind_rule rule = rows->list.items[next - 1].rule;

		rule.extras |= EXTRA_JUNCTION;
		err = rows_overlay(rows, at, at + 1, rule);
	}
	return err;
}

static int build_table(struct worker_request *order, char_vector *reply)
{
	static struct source sources[MAX_SOURCES];
	static struct rows rows;
	static uint64_t uses;
	const struct row_request *request = order->data;
	struct source *source = open_source(sources, request);
	bool usable = source->data && file_ref_is_intact(&request->ref, source->elf->fd);
	struct row_answer answer = { source->fingerprint, .is_for_any_chunk = source->is_foreign };

	if (usable && !source->last_use) {
		runtime_files_probe(source->elf, source->data, &answer.probes.runtime);
		label_probe_file(source->elf, &answer.probes.labels);
		source->fiber_entry = runtime_files_fiber_entry(source->elf);
		runtime_files_junctions(source->elf, source->data, &source->junctions);
		source->has_stepper = answer.probes.runtime.runtime &&
				      registry[answer.probes.runtime.runtime]->stepper;
		if (source->has_stepper)
			unwind_data_spare_generated_code(source->data);
	}
	source->last_use = ++uses;
	rows.list.count = 0;

	int err = describe_chunk(usable ? source->data : NULL, request->offset, &rows);

	vector_for_each(row, &rows.list)
		if ((source->has_stepper || source->is_foreign) &&
		    row->rule.kind == RULE_FRAME_POINTER)
			row->rule.flags |= RULE_GENERATED;
	err = err ?: mark_entry(&rows, request->offset, source->fiber_entry);
	err = err ?: mark_junctions(&rows, request->offset, &source->junctions);
	err = err ?: vector_assign(reply, (char *)&answer, sizeof(answer));
	return err   ?:
		       vector_splice(reply, reply->count, 0, (char *)rows.list.items,
				     rows.list.count * sizeof(struct row));
}

const struct worker_type table_worker = { build_table, serve,
					  sizeof(struct row_answer) +
						  CHUNK_SIZE * sizeof(struct row),
					  .max_idle = 1 };
