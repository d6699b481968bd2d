/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Serves the HTTP requests for a profile or a flame graph. Each request takes a slot, subscribes to
 * the shared recorder for its duration, and has an async task encode the result. The slot is freed
 * when the client has gone. Failures are sent to the client.
 */
#pragma once

#include "user/agent/http/http_history.h"
#include "user/session/async_task.h"
#include "user/session/recorder.h"

/* Limits memory. Each request can hold --max-stacks stacks, and forks a process to encode them. */
#define HTTP_MAX_PROFILES 8

struct http_page;

struct http_slot {
	struct http_client *client; /* NULL if the slot is free */
	const struct http_page *page;
	struct subscriber *subscriber;
	struct loop_source timer;
	const struct profile *profile;	    /* for the async task, in its copy of our memory */
	const struct http_archive *archive; /* if the answer comes from there instead */
	struct http_ranges ranges;
	bool roots_services;
	struct async_task async_task;
	int file;
};

/* The owner sets the first two, and zeroes the rest. */
struct http_profiles {
	struct recorder *recorder;
	struct http_archive archive;
	bool is_stopped;
	struct http_slot slots[HTTP_MAX_PROFILES];
};

void http_serve_pprof(struct http_profiles *profiles, struct http_client *client);

/* With no parameters, it shows the latest window if there is one. */
void http_serve_flame_graph(struct http_profiles *profiles, struct http_client *client);

void http_serve_history(struct http_profiles *profiles, struct http_client *client);

/* Answers the pending requests, and any later ones, with "the agent is stopping". */
void http_profiles_stop(struct http_profiles *profiles);
