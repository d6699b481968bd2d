// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/row_reader.h"

#include <errno.h>

#include "base/clock.h"
#include "base/util.h"
#include "user/unwind/describe.h"

/* Nothing is drained meanwhile. A cold disk answers well within the first. */
#define PATIENCE   (2 * NSEC_PER_SEC)
#define MAX_TIME   (10 * NSEC_PER_SEC)
#define MAX_MEMORY (1024 * MIB)

/* The files whose indexes are kept. Each holds a descriptor, and 16 bytes a function. */
#define MAX_SOURCES 16

struct request {
	uint32_t file;
	uint64_t offset;
	struct file_ref ref;
};

/* That many rows follow. */
struct answer {
	size_t count;
	uint64_t fingerprint;
};

struct source {
	uint32_t file;
	uint64_t last_use, fingerprint;
	struct elf_file *elf; /* NULL if the file is something else, or cannot be read */
	struct unwind_data *data;
};

/* The source of the requested file, in place of the least recently used one if need be. */
static struct source *open_source(struct source *sources, const struct request *request)
{
	struct source *source = sources;

	for (size_t i = 1; i < MAX_SOURCES && source->file != request->file; i++)
		if (sources[i].file == request->file || sources[i].last_use < source->last_use)
			source = &sources[i];
	if (source->file == request->file)
		return source;

	AUTO_CLOSE int fd = file_ref_open(&request->ref);

	unwind_data_close(source->data);
	elf_file_close(source->elf);
	*source = (struct source){ .file = request->file };
	if (fd >= 0)
		source->fingerprint = file_fingerprint(fd);
	if (fd >= 0 && !elf_file_open(fd, &source->elf))
		unwind_data_open(source->elf, &source->data);
	return source;
}

static int serve(void *context, int socket)
{
	struct source sources[MAX_SOURCES] = {};
	struct request request;
	struct rows rows = {};
	int fd;

	(void)context;
	for (uint64_t use = 1; !socket_receive(socket, &request, sizeof(request), &fd); use++) {
		AUTO_CLOSE int received = fd;

		/* A file that we no longer hold comes with its root instead. */
		*(request.ref.path_fd >= 0 ? &request.ref.path_fd : &request.ref.root) = received;

		struct source *source = open_source(sources, &request);
		bool usable = source->data && file_ref_is_intact(&request.ref, source->elf->fd);

		source->last_use = use;
		rows.list.count = 0;
		if (describe_chunk(usable ? source->data : NULL, request.offset, &rows) ||
		    socket_send(socket, &(struct answer){ rows.list.count, source->fingerprint },
				sizeof(struct answer), -1) ||
		    socket_send(socket, rows.list.items, rows.list.count * sizeof(struct row), -1))
			return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}

static int start(struct row_reader *reader)
{
	struct worker_job job = { .main = serve, .keep = { -1, -1 }, .max_memory = MAX_MEMORY };

	return reader->worker.pid ? 0 : worker_start(&reader->worker, &job);
}

void row_reader_init(struct row_reader *reader, struct files *files)
{
	*reader = (struct row_reader){ .files = files, .worker.patience = PATIENCE };
	start(reader);
}

void row_reader_deinit(struct row_reader *reader)
{
	worker_stop(&reader->worker);
}

static int ask(struct row_reader *reader, uint32_t file, uint64_t offset, struct rows *rows)
{
	struct request request = { .file = file, .offset = offset };
	struct worker *worker = &reader->worker;
	struct answer answer = {};

	files_get(reader->files, file, &request.ref);
	worker->deadline = clock_ns(CLOCK_MONOTONIC) + MAX_TIME;

	int fd = request.ref.path_fd >= 0 ? request.ref.path_fd : request.ref.root;
	int err = start(reader) ?: socket_send(worker->socket, &request, sizeof(request), fd);

	err = err ?: worker_receive(worker, &answer, sizeof(answer));
	if (err || !answer.count || answer.count > CHUNK_SIZE)
		return err ?: -EBADMSG;
	files_set_fingerprint(reader->files, file, answer.fingerprint);
	err = vector_reserve(&rows->list, answer.count);
	err = err ?: worker_receive(worker, rows->list.items, answer.count * sizeof(struct row));
	rows->list.count = err ? 0 : answer.count;
	return err;
}

int row_reader_describe(struct row_reader *reader, uint32_t file, uint64_t offset,
			struct rows *rows)
{
	if (files_is_stalled(reader->files, file))
		return describe_chunk(NULL, offset, rows);

	int err = ask(reader, file, offset, rows);

	if (!err)
		return 0;
	worker_stop(&reader->worker);
	if (err == -ETIMEDOUT)
		files_set_stalled(reader->files, file);
	return describe_chunk(NULL, offset, rows);
}
