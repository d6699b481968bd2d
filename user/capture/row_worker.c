// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/row_worker.h"

#include <pthread.h>

#include "base/capability.h"
#include "base/util.h"
#include "base/worker.h"
#include "user/unwind/describe.h"

/* The files whose indexes are kept. Each holds a descriptor, and 16 bytes a function. */
#define MAX_SOURCES 16

struct source {
	uint32_t file;
	uint64_t last_use, fingerprint;
	struct elf_file *elf; /* NULL if the file is something else, or cannot be read */
	struct unwind_data *data;
};

static void *close_elf(void *elf)
{
	elf_file_close(elf);
	return NULL;
}

/* Closing waits for a FUSE server too, and here the file that is asked for would get the blame. */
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

	AUTO_CLOSE int fd = file_ref_open(&request->ref);

	close_source(source);
	*source = (struct source){ .file = request->file };
	if (fd >= 0)
		source->fingerprint = file_fingerprint(fd);
	if (fd >= 0 && !elf_file_open(fd, &source->elf))
		unwind_data_open(source->elf, &source->data);
	return source;
}

int row_worker_run(void *context, int socket)
{
	struct source sources[MAX_SOURCES] = {};
	struct row_request request;
	struct rows rows = {};
	int fd;

	(void)context;
	capabilities_confine(true);
	for (uint64_t use = 1; !socket_receive(socket, &request, sizeof(request), &fd); use++) {
		AUTO_CLOSE int received = fd;

		/* A file that we no longer hold comes with its root instead. */
		*(request.ref.path_fd >= 0 ? &request.ref.path_fd : &request.ref.root) = received;

		struct source *source = open_source(sources, &request);
		bool usable = source->data && file_ref_is_intact(&request.ref, source->elf->fd);
		struct row_answer answer = { .fingerprint = source->fingerprint };

		if (usable && !source->last_use)
			runtimes_inspect(source->elf, source->data, &answer.findings);
		source->last_use = use;
		rows.list.count = 0;
		if (describe_chunk(usable ? source->data : NULL, request.offset, &rows))
			return EXIT_FAILURE;
		answer.count = rows.list.count;
		if (socket_send(socket, &answer, sizeof(answer), -1) ||
		    socket_send(socket, rows.list.items, rows.list.count * sizeof(struct row), -1))
			return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}
