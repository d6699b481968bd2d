/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Attaches a BPF program to the probes that a search finds in a file, and detaches it. Both can
 * block on the file system, so other processes do them: a confined worker finds the places, and its
 * broker attaches. Nothing here logs errors.
 *
 * A probe belongs to an inode and an offset. If the file were overwritten, the probe could land in
 * the middle of an instruction. So we hold a lease, which makes anyone who opens the file for
 * writing wait until the probe is gone.
 */
#pragma once

#include "base/os/worker_pool.h"
#include "user/capture/usdt/probe_search.h"

struct usdt_probe {
	int link;  /* it keeps all the probes of one file */
	int lease; /* -1 where none can be had */
};

struct probe_order {
	const struct probe_search *search; /* all of one prober's have the same program */
	uint32_t pid;			   /* the one process to be probed, or 0 for all */
};

/* The owner sets the first field, and zeroes the rest. */
struct prober {
	int epoll; /* which an answer wakes */
	struct probe_order order;
	struct go_heap go_heap; /* from the last answer */
	struct worker_pool pool;
	int path_fd; /* of the file that is being asked about */
	bool is_retry;
	VECTOR(struct worker) removers;
};

/*
 * Starts to probe a file, one at a time. @path_fd is an O_PATH descriptor, and must stay open until
 * prober_poll() has the answer. That also reports any failure.
 */
void prober_ask(struct prober *prober, int path_fd, struct probe_order order);

/*
 * Returns 0 with a @probe for prober_remove(). Or -EAGAIN while the worker is at it, -ENODATA if
 * the file has no such probe, -ETXTBSY if it is open for writing, or another negative errno.
 */
int prober_poll(struct prober *prober, struct usdt_probe *probe);

/* Says what an error of prober_poll() means, and what to do. */
const char *prober_explain(int error);

bool probe_has_writer_waiting(const struct usdt_probe *probe);

/* Starts a worker that removes the probe, and returns at once. */
void prober_remove(struct prober *prober, struct usdt_probe probe);

/* Reaps the workers that have finished removing a probe. */
void prober_tidy(struct prober *prober);

/* Waits up to two seconds for the removals that are left. */
void prober_deinit(struct prober *prober);
