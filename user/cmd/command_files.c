// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/command_files.h"

#include "base/clock.h"
#include "base/os/capability.h"
#include "base/os/worker_pool.h"
#include "base/util.h"
#include "user/trace/needed.h"

/* Longer than usual, since a library that is missed here loses its first events. */
#define START_STALL_TIMEOUT (5 * NSEC_PER_SEC)

#define TIMEOUT	   (60 * NSEC_PER_SEC)
#define MAX_MEMORY (1024 * MIB)

static int list_files(struct worker_request *request, char_vector *paths)
{
	return needed_list(request->data, paths);
}

static int serve(void *request, struct broker_message *message)
{
	void *program = ((struct worker_request *)request)->data;

	return capabilities_confine(true) ? needed_serve(program, message) : -errno;
}

int command_files_find(struct command_files *files, const char *program)
{
	static const struct worker_type lister = { list_files, serve, .max_reply = MAX_MEMORY };
	struct worker_request request = { .data = (void *)program,
					  .fds = { -1, -1 },
					  .timeout = TIMEOUT,
					  .stall_timeout = START_STALL_TIMEOUT,
					  .max_memory = MAX_MEMORY };
	char_vector *text = &files->text;

	worker_call(&lister, &request, text);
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
