/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the worker that names one file's frames sends back: a series of entries, each a struct
 * name_entry and then its strings. Its own fate it cannot report, so the last entry says "done".
 */
#pragma once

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
	bool *was_opened; /* in shared memory: set once the file itself has answered */
};

/* The main of a worker call, whose reply is the report, and its broker. */
int name_request_run(void *request, int socket);
int name_request_serve(void *request, struct broker_message *message);
