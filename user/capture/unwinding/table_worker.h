/* SPDX-License-Identifier: BSD-2-Clause */
/* The worker that reads unwind rows for table_builder.c, and what the two tell each other. */
#pragma once

#include "base/os/worker_pool.h"
#include "user/process/file_ref.h"
#include "user/runtime/runtimes.h"

/* A request's data. Its descriptors are ref.path_fd and ref.root. */
struct row_request {
	uint32_t file;
	uint64_t offset;
	struct file_ref ref;
};

/* The start of a reply. The rest is rows. */
struct row_answer {
	uint64_t fingerprint;
	struct findings findings; /* in the first answer about a file */
};

/* It keeps the last few files open, with their indexes, until it is stopped. */
extern const struct worker_type table_worker;
