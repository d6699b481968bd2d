/* SPDX-License-Identifier: BSD-2-Clause */
/* The worker that reads unwind rows for table_builder.c, and what the two tell each other. */
#pragma once

#include <stddef.h>

#include "base/os/broker.h"
#include "user/process/file_ref.h"
#include "user/runtime/runtimes.h"

/* It goes to the broker with ref.path_fd, or with ref.root if that has been closed. */
struct row_request {
	uint32_t file;
	uint64_t offset;
	struct file_ref ref;
};

/* That many rows follow. */
struct row_answer {
	size_t count;
	uint64_t fingerprint;
	struct findings findings; /* in the first answer about a file */
};

/* The worker's main. It answers one request after another, until the socket is closed. */
int table_worker_run(void *context, int socket);

/* Its broker. The worker can have only the file of the request in hand. */
int table_worker_serve(void *context, struct broker_message *message);
