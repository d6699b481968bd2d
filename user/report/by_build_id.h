/* SPDX-License-Identifier: BSD-2-Clause */
/* The worker's side of --symbolize: finds a mapping's file by build id, and looks addresses up. */
#pragma once

#include "base/os/worker_pool.h"
#include "base/parse.h"
#include "symbolize/source_frame.h"
#include "user/profile/profile.h"

struct lookup_request {
	const struct profile_mapping *mapping;
	const char *path, *build_id;
	const string_list *folders;
	struct code_address *addresses; /* sorted, and as the profile has them */
	size_t count;
};

/*
 * A request's data is a struct lookup_request. The reply is pprof, with a location for each
 * address, in order. One that has no name has no lines. The reply is empty if no file was found.
 */
extern const struct worker_type lookup_worker;
