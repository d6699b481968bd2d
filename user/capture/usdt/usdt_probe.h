/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Setting the BPF program on libstacktap's probe in a file, and taking it off. Either can wait on
 * the file's file system, so other processes do it: a confined worker finds the probe's place, and
 * its broker sets the probe. Nothing is reported.
 *
 * A probe goes by inode and offset, so in a file's new content it could be in an instruction. A
 * lease therefore makes whoever opens the file for writing wait until the probe is gone.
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
 * About one file at a time, given as an O_PATH descriptor that stays open until the answer. A
 * failure comes out of prober_poll().
 */
void prober_ask(struct prober *prober, int path_fd);

/*
 * Returns 0 with a @probe for prober_remove(). Or -EAGAIN while the worker is at it, -ENODATA if
 * the file has no such probe, -ETXTBSY if it is open for writing, or another negative errno.
 */
int prober_poll(struct prober *prober, struct usdt_probe *probe);

bool probe_has_writer_waiting(const struct usdt_probe *probe);

/* The probe is gone a moment later. */
void prober_remove(struct prober *prober, struct usdt_probe probe);

/* Reaps the workers that have removed theirs. */
void prober_tidy(struct prober *prober);

/* Waits a little for those that have not. */
void prober_deinit(struct prober *prober);
