/* SPDX-License-Identifier: BSD-2-Clause */
/* The perf events that --event takes, by the names that perf gives them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* With its NUL. */
#define EVENT_NAME_SIZE 32

struct named_event {
	char name[EVENT_NAME_SIZE];
	uint32_t type; /* as in struct perf_event_attr */
	uint64_t config;
	uint64_t period; /* unless --period gives one; 0 if it is sampled at a frequency */
};

/* Sets @event to the one with this number, from 0. Returns false if there are not so many. */
bool event_at(unsigned int number, struct named_event *event);

/* Also knows perf's short names, such as "cs", and raw codes, such as "r01c2". */
bool event_find(const char *name, struct named_event *event);
