// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/unwinding/table_worker.h"

#include <pthread.h>
#include <string.h>

#include "base/os/capability.h"
#include "base/os/worker.h"
#include "base/util.h"
#include "user/unwind/describe.h"

/* The files whose indexes are kept. Each holds a descriptor, and 16 bytes a function. */
#define MAX_SOURCES 16

enum {
	TAKE_REQUEST = BROKER_FIRST_FREE_KIND, /* the parent's next, which is left in ->data */
	OPEN_REQUESTED_FILE,
};

_Static_assert(sizeof(struct row_request) <= sizeof((struct broker_message){}.data),
	       "a request fits in a message");

struct source {
	uint32_t file;
	uint64_t last_use, fingerprint;
	struct elf_file *elf; /* NULL if the file is something else, or cannot be read */
	struct unwind_data *data;
};

int table_worker_serve(void *context, struct broker_message *message)
{
	static struct row_request request;
	static int fd = -1;

	(void)context;
	if (!capabilities_confine(true))
		return -errno;
	if (message->kind == OPEN_REQUESTED_FILE)
		return file_ref_open(&request.ref);
	cleanup_close(&fd);
	if (socket_receive(broker_orders(), &request, sizeof(request), &fd)) {
		request = (struct row_request){};
		return -EPIPE;
	}

	/* A file that we no longer hold comes with its root instead. */
	*(request.ref.path_fd >= 0 ? &request.ref.path_fd : &request.ref.root) = fd;
	memcpy(message->data, &request, sizeof(request));
	return BROKER_DONE;
}

static bool take_request(struct row_request *request)
{
	struct broker_message message = { .kind = TAKE_REQUEST };

	if (broker_ask(table_worker_serve, NULL, &message) != BROKER_DONE)
		return false;
	memcpy(request, message.data, sizeof(*request));
	return true;
}

static int open_requested_file(const struct row_request *request)
{
	struct broker_message message = { .kind = OPEN_REQUESTED_FILE };
	AUTO_CLOSE int fd = broker_ask(table_worker_serve, NULL, &message);

	return fd < 0 || file_ref_is_intact(&request->ref, fd) ? take_fd(&fd) : -ESTALE;
}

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

	AUTO_CLOSE int fd = open_requested_file(request);

	close_source(source);
	*source = (struct source){ .file = request->file };
	if (fd >= 0)
		source->fingerprint = file_fingerprint(fd);
	if (fd >= 0 && !elf_file_open(fd, &source->elf))
		unwind_data_open(source->elf, &source->data);
	return source;
}

int table_worker_run(void *context, int socket)
{
	struct source sources[MAX_SOURCES] = {};
	struct row_request request;
	struct rows rows = {};

	(void)context;
	for (uint64_t use = 1; take_request(&request); use++) {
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
