/* SPDX-License-Identifier: BSD-2-Clause */
/* The worker that reads unwind rows for table_builder.c, and what the two tell each other. */
#pragma once

#include "base/os/worker_pool.h"
#include "user/labels/label_files.h"
#include "user/process/file_ref.h"
#include "user/runtime/runtime_files.h"

/* A request's data. Its descriptors are ref.path_fd and ref.root. */
struct row_request {
	uint32_t file;
	uint64_t offset;
	struct file_ref ref;
};

/* What else the worker finds out about a file, while it has it open. */
struct file_probes {
	struct runtime_probe runtime;
	struct label_probe labels;
};

/* The start of a reply. The rest is rows. */
struct row_answer {
	uint64_t fingerprint;
	uint64_t is_for_any_chunk;
	struct file_probes probes; /* zeroed, except in the first answer about a file */
};

/* It keeps the last few files open, with their indexes, until it is stopped. */
extern const struct worker_type table_worker;
