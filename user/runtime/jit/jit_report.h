/* SPDX-License-Identifier: BSD-2-Clause */
/* What the worker that reads one process's JIT files is asked, and what it sends back. */
#pragma once

#include "base/os/worker_pool.h"
#include "user/profile/profile.h"
#include "user/runtime/jit/jit_processes.h"

struct jit_frame {
	struct jit_process *process;
	struct jit_query query;
	uint32_t location;
	bool is_unbuilt; /* as in struct frame */
};

/* Whether a name for @frame shows that the step to its caller was right. */
static inline bool jit_name_vouches(const struct jit_frame *frame)
{
	return frame->process->may_vouch && !frame->is_unbuilt;
}

struct jit_request {
	struct jit_process *process;
	const struct jit_frame *frames; /* all of that process, sorted by address */
	size_t count;
};

/* Its reply is the report. */
extern const struct worker_type jit_worker;

/* Makes the data and the descriptors of a request to that worker. Returns 0 or -ENOMEM. */
int jit_request_pack(const struct jit_request *request, char_vector *data, int fds[JIT_FDS]);

/* A location can be reported twice. The first name is from the more reliable source. */
typedef int jit_name_fn(void *context, uint32_t location, const struct profile_source *source);

/*
 * Reports the names, and gives the process its new indexes. Sets each of @errors to why that
 * source was not read, or to 0. Returns 0, -ENOMEM or what @on_name failed with.
 */
int jit_report_read(const struct jit_request *request, const char_vector *report,
		    int errors[JIT_SOURCES], jit_name_fn *on_name, void *context);
