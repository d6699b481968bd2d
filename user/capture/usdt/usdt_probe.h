/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Attaches the BPF program to libstacktap's probe in a file, and detaches it. Both can block on the
 * file system, so other processes do them: a confined worker finds the probe's place, and its
 * broker attaches. Nothing here logs errors.
 *
 * A probe belongs to an inode and an offset. If the file were overwritten, the probe could land in
 * the middle of an instruction. So we hold a lease, which makes anyone who opens the file for
 * writing wait until the probe is gone.
 */
#pragma once

#include "base/os/worker_pool.h"

struct bpf_program;

struct usdt_probe {
	int link;
	int lease; /* -1 where none can be had */
};

/* The owner sets the first two, and zeroes the rest. */
struct prober {
	const struct bpf_program *program;
	int epoll; /* which an answer wakes */
	struct worker_pool pool;
	int path_fd; /* of the file that is being asked about */
	bool is_retry;
	VECTOR(struct worker) removers;
};

/*
 * Starts to probe a file, one at a time. @path_fd is an O_PATH descriptor, and must stay open until
 * prober_poll() has the answer. That also reports any failure.
 */
void prober_ask(struct prober *prober, int path_fd);

/*
 * Returns 0 with a @probe for prober_remove(). Or -EAGAIN while the worker is at it, -ENODATA if
 * the file has no such probe, -ETXTBSY if it is open for writing, or another negative errno.
 */
int prober_poll(struct prober *prober, struct usdt_probe *probe);

bool probe_has_writer_waiting(const struct usdt_probe *probe);

/* Starts a worker that removes the probe, and returns at once. */
void prober_remove(struct prober *prober, struct usdt_probe probe);

/* Reaps the workers that have finished removing a probe. */
void prober_tidy(struct prober *prober);

/* Waits up to two seconds for the removals that are left. */
void prober_deinit(struct prober *prober);
