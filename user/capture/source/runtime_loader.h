/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Loads a runtime's BPF programs when that runtime is first met, so that a machine without Python
 * never verifies the Python program.
 *
 * The verifier takes some tens of milliseconds, during which the ring must still be read. So a
 * forked worker does the loading. It gives the new programs the sampler's own maps, puts them in
 * the sampler's program arrays, and ends. It parses nothing but our own BPF object, and keeps our
 * privileges. A failure gets a warning, and leaves that runtime's samples to the native walk.
 */
#pragma once

#include "base/os/worker.h"
#include "user/capture/source/sampler.h"

/* The owner sets the first two fields, and zeroes the rest. */
struct runtime_loader {
	struct sampler *sampler;
	int epoll; /* is made readable when a worker has finished */

	uint32_t wanted, started; /* a bit for each runtime */
	uint32_t runtime;	  /* that ->worker is loading */
	struct worker worker;
	uint64_t memory; /* of the maps that the runtimes have to themselves */
};

/* Call this before destroying the sampler. It ends any load that is under way. */
void runtime_loader_stop(struct runtime_loader *loader);

/* Loads the programs of @runtimes, which has a bit for each, and waits for them. */
void runtime_loader_load(struct runtime_loader *loader, uint32_t runtimes);

/* Neither waits. Asking for a runtime again does nothing. */
void runtime_loader_ask(struct runtime_loader *loader, uint32_t runtime);
void runtime_loader_poll(struct runtime_loader *loader);
