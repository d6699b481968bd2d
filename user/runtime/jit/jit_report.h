/* SPDX-License-Identifier: BSD-2-Clause */
/* What the worker that reads one process's JIT files is asked, and what it sends back. */
#pragma once

#include "base/os/broker.h"
#include "user/profile/profile.h"
#include "user/runtime/jit/jit_processes.h"

struct jit_frame {
	struct jit_process *process;
	struct jit_query query;
	uint32_t location;
};

struct jit_request {
	struct jit_process *process;
	const struct jit_frame *frames; /* all of that process, sorted by address */
	size_t count;
};

/* The main of a worker call, which takes a request, and whose reply is the report, and its broker.
 */
int jit_request_run(void *context, int socket);
int jit_request_serve(void *context, struct broker_message *message);

/* The same location can come again, from a source that is less to be believed. */
typedef int jit_name_fn(void *context, uint32_t location, const struct profile_source *source);

/*
 * Reports the names, and gives the process its new indexes. Sets each of @errors to why that
 * source was not read, or to 0. Returns 0, -ENOMEM or what @on_name failed with.
 */
int jit_report_read(const struct jit_request *request, const char_vector *report,
		    int errors[JIT_SOURCES], jit_name_fn *on_name, void *context);
