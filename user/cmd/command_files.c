// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/command_files.h"

#include <poll.h>

#include "base/clock.h"
#include "base/os/capability.h"
#include "base/os/worker_call.h"
#include "base/util.h"
#include "user/trace/needed.h"

#define PATIENCE   (5 * NSEC_PER_SEC)
#define TIMEOUT	   (60 * NSEC_PER_SEC)
#define MAX_MEMORY (1024 * MIB)

static int list_files(void *program, int socket)
{
	AUTO_VECTOR char_vector paths = {};

	return needed_list(program, &paths) ? EXIT_FAILURE : errand_reply(socket, &paths);
}

static int serve(void *program, struct broker_message *message)
{
	return capabilities_confine(true) ? needed_serve(program, message) : -errno;
}

int command_files_find(struct command_files *files, const char *program)
{
	struct errand errand = {
		.epoll = -1,
		.worker = { .deadline = clock_ns(CLOCK_MONOTONIC) + TIMEOUT, .patience = PATIENCE },
	};
	char_vector *text = &files->text;
	struct worker_job job = { list_files, (void *)program, { -1, -1 }, MAX_MEMORY, serve };

	errand_start(&errand, &job);
	while (errand_poll(&errand) == -EAGAIN)
		poll(&(struct pollfd){ errand.worker.socket, POLLIN, 0 }, 1, 100);
	*text = errand.reply;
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
