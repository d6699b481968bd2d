/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Setting the BPF program on libstacktap's probe in a file, and taking it off. Either can wait on
 * the file's file system, so a worker does it. Nothing is reported.
 */
#pragma once

#include "base/worker.h"

struct bpf_program;

/* The owner sets the first two, and zeroes the rest. */
struct prober {
	const struct bpf_program *program;
	int epoll; /* which an answer wakes */
	struct worker worker;
};

/* About one file at a time, given as an O_PATH descriptor. A failure comes out of prober_poll(). */
void prober_ask(struct prober *prober, int path_fd);

/*
 * Returns the descriptor of a link, for probe_remove(). Or -EAGAIN while the worker is at it,
 * -ENODATA if the file has no such probe, or another negative errno.
 */
int prober_poll(struct prober *prober);

void prober_stop(struct prober *prober);

/* Closes @link. The probe is gone a moment later. */
void probe_remove(int link);
