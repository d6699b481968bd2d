/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The worker that names the frames of one file, and its report. A report is a series of entries,
 * each a struct name_entry and then its strings. The last entry is always an ENTRY_DONE.
 */
#pragma once

#include "base/os/worker_pool.h"
#include "symbolize/symbolize.h"
#include "user/process/file_ref.h"

enum name_entry_kind {
	ENTRY_MAPPING, /* for the frames that follow; one string, the build id */
	ENTRY_FRAME,   /* three strings: the name or "", the raw name and the source file */
	ENTRY_DONE,
};

struct name_entry {
	enum name_entry_kind kind;
	union {
		struct {
			uint64_t start, limit, offset;
		} mapping;
		struct {
			uint64_t index; /* in the request's frames; repeated, innermost first */
			struct code_address code;
			uint32_t line, start_line;
		} frame;
		struct {
			int error;	 /* why the file could not be read, or 0 */
			int cache_error; /* why a download could not be stored, or 0 */
			bool is_stripped, fell_back;
		} done;
	};
};

struct name_request {
	struct file_ref file;
	const uint64_t *frames; /* sorted */
	size_t count;
	struct symbolizer_options options;
};

/*
 * A request's data is a struct name_request followed by its frames, and its descriptors are the
 * file's ->path_fd and ->root. The result has a notice once the file itself has been read from.
 */
extern const struct worker_type name_worker;
