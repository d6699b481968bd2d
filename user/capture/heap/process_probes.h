/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Probes that are set for one process alone: those on a JVM, and on an allocator. Other processes
 * that map the same file pay nothing for them. Each stays until its process ends.
 *
 * Functions that return int give 0 or -ENOMEM. If a probe cannot be set, the user gets a warning.
 */
#pragma once

#include <limits.h>

#include "base/recent_set.h"
#include "user/capture/usdt/usdt_probe.h"
#include "user/process/hold.h"
#include "user/process/mapping.h"

struct process_probe {
	struct probe_order order;
	int fd; /* O_PATH, while it waits */
	enum hold hold;
	struct usdt_probe probe;
	uint64_t id; /* of the process and the file together */
	char name[NAME_MAX + 1];
};

/* The owner sets ->prober.epoll, and zeroes the rest. */
struct process_probes {
	struct prober prober;
	VECTOR(struct process_probe) waiting; /* the prober is working on the first */
	VECTOR(struct process_probe) set;
	struct recent_set asked;
	uint64_t last_check;
};

void process_probes_deinit(struct process_probes *probes);

/* Has the file of @mapping searched, unless that has been done for this process. */
int process_probes_ask(struct process_probes *probes, struct probe_order order,
		       const struct mapping *mapping);

void process_probes_poll(struct process_probes *probes);

/* Waits until all that has been asked for is done, or has failed. */
void process_probes_finish(struct process_probes *probes);

bool process_probes_has(const struct process_probes *probes, uint32_t pid);

/* Starts to remove all probes of @pid. They are not set again. */
void process_probes_remove(struct process_probes *probes, uint32_t pid);
