/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Requests for a profile. Each listens to the shared recorder for its time, has an async task
 * encode the result, and holds a slot until its client has gone. Failures go to the client.
 */
#pragma once

#include "user/agent/http/http_client.h"
#include "user/session/async_task.h"
#include "user/session/recorder.h"

/* Each can hold --max-stacks stacks, and then a process that encodes them. */
#define HTTP_MAX_PROFILES 8

struct http_page;

struct http_slot {
	struct http_client *client; /* NULL if the slot is free */
	const struct http_page *page;
	struct subscriber *subscriber;
	struct loop_source timer;
	const struct profile *profile; /* for the async task, in its copy of our memory */
	struct async_task async_task;
	int file;
};

/* The owner sets ->recorder, and zeroes the rest. */
struct http_profiles {
	struct recorder *recorder;
	bool is_stopped;
	struct http_slot slots[HTTP_MAX_PROFILES];
};

void http_serve_pprof(struct http_profiles *profiles, struct http_client *client);

/* With no parameters, it shows the latest window if there is one. */
void http_serve_flame_graph(struct http_profiles *profiles, struct http_client *client);

/* Tells the clients that are waiting, and any that ask later, that nothing will come. */
void http_profiles_stop(struct http_profiles *profiles);
