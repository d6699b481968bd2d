/* SPDX-License-Identifier: BSD-2-Clause */
/* The worker's side of --symbolize: finds a mapping's file by build id, and looks addresses up. */
#pragma once

#include "base/os/broker.h"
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
 * A worker's main. Sends a size_t and then that many bytes of pprof, with a location for each
 * address, in order. One that has no name has no lines. The size is 0 if there is no such file.
 */
int lookup_request_run(void *request, int socket);

/* Its broker. */
int lookup_request_serve(void *request, struct broker_message *message);
