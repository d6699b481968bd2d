/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Samples allocations by bytes, and reports them through OpenTelemetry's otel_memory probes.
 *
 * Each thread counts down the bytes that it allocates, from a random distance. The allocation that
 * gets to zero is a sample, and goes in a table, so that its free() is reported too. Any other call
 * costs only the inline code here. Nothing takes a lock, so fork() and signals need no care.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The default model of TLS allocates on a thread's first access. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#define BUCKET_BITS 15

extern THREAD_LOCAL size_t bytes_until_sample;

/* How many sampled blocks each bucket of the table has. It is small enough to stay in a cache. */
extern _Atomic uint8_t bucket_counts[1 << BUCKET_BITS];

/* Gives each process its own random numbers. */
void sampling_seed(void);

/* The slow halves of the functions below. The first returns @block. */
void *sampling_take(void *block, size_t size);
void sampling_forget(void *block);

static inline size_t bucket_of(const void *block)
{
	return (uintptr_t)block * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS);
}

/* Counts an allocation. If it returns true, pass the block to sampling_take(). */
static inline bool sampling_is_due(size_t size)
{
	if (__builtin_expect(size >= bytes_until_sample, 0))
		return true;
	bytes_until_sample -= size;
	return false;
}

/* Evaluates @call, and counts its block. It may itself call malloc(), as musl's calloc() does. */
#define SAMPLED(size, call)                                             \
	({                                                              \
		size_t before_ = bytes_until_sample;                    \
		void *block_ = (call);                                  \
		bytes_until_sample == before_ &&sampling_is_due(size) ? \
			sampling_take(block_, size) :                   \
			block_;                                         \
	})

/* Call this before freeing, since another thread may get the same address right afterwards. */
static inline void sampling_note_free(void *block)
{
	if (__builtin_expect(bucket_counts[bucket_of(block)], 0))
		sampling_forget(block);
}
