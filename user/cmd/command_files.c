// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/command_files.h"

#include <poll.h>

#include "base/clock.h"
#include "base/os/capability.h"
#include "base/os/worker_call.h"
#include "base/util.h"
#include "user/trace/needed.h"

#define STALL_TIMEOUT (5 * NSEC_PER_SEC)
#define TIMEOUT	      (60 * NSEC_PER_SEC)
#define MAX_MEMORY    (1024 * MIB)

static int list_files(void *program, int socket)
{
	AUTO_VECTOR char_vector paths = {};

	return needed_list(program, &paths) ? EXIT_FAILURE : worker_call_reply(socket, &paths);
}

static int serve(void *program, struct broker_message *message)
{
	return capabilities_confine(true) ? needed_serve(program, message) : -errno;
}

int command_files_find(struct command_files *files, const char *program)
{
	struct worker_call worker_call = {
		.epoll = -1,
		.worker = { .deadline = clock_ns(CLOCK_MONOTONIC) + TIMEOUT,
			    .stall_timeout = STALL_TIMEOUT },
	};
	char_vector *text = &files->text;
	struct worker_spec spec = { list_files, (void *)program, { -1, -1 }, MAX_MEMORY, serve };

	worker_call_start(&worker_call, &spec);
	while (worker_call_poll(&worker_call) == -EAGAIN)
		poll(&(struct pollfd){ worker_call.worker.socket, POLLIN, 0 }, 1, 100);
	*text = worker_call.reply;
	if (text->count)
		text->items[text->count - 1] = '\0';
	for (size_t at = 0; at < text->count; at += strlen(text->items + at) + 1)
		if (vector_push(&files->paths, text->items + at))
			return -ENOMEM;
	return 0;
}

void command_files_deinit(struct command_files *files)
{
	vector_deinit(&files->text);
	vector_deinit(&files->paths);
}
