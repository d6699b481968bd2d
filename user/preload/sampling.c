// SPDX-License-Identifier: BSD-2-Clause
#include "user/preload/sampling.h"

#include <errno.h>
#include <math.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/usdt.h"
#include "base/util.h"
#include "bpf/shared/hash.h"
#include "bpf/shared/usdt_layout.h"

/*
 * A sample and its free() cost some 15 us. A thread may take BURST samples at any rate, which is
 * 32 GiB of allocations. Beyond that it gets one in each SAMPLE_INTERVAL, by sampling coarser.
 */
#define BURST		65536
#define SAMPLE_INTERVAL (2 * NSEC_PER_MSEC)

/* The distance doubles for each this many samples that a thread is ahead of that rate. */
#define SAMPLES_PER_DOUBLING 64

/* It also doubles with the blocks in the table, so that a bucket is all but never full. */
#define BUCKET_SIZE	    8
#define ROOMY_BLOCKS	    32768
#define BLOCKS_PER_DOUBLING 4096

#define MAX_DOUBLINGS 20

THREAD_LOCAL size_t bytes_until_sample;
_Atomic uint8_t bucket_counts[1 << BUCKET_BITS];

static THREAD_LOCAL struct {
	uint64_t random;
	uint64_t mean;	     /* of the distance that is being counted down; 0 before the first */
	uint64_t paid_until; /* when its samples so far would have been taken at the steady rate */
} thread;

static _Alignas(64) _Atomic(void *) buckets[1 << BUCKET_BITS][BUCKET_SIZE];
static _Atomic size_t block_count;
static _Atomic uint64_t seed;

USDT_SEMAPHORE(stacktap_heap_semaphore);

void sampling_seed(void)
{
	seed = hash_word(clock_ns(CLOCK_MONOTONIC), (uintptr_t)&seed);
}

/* Distances with an exponential distribution give every byte the same chance. */
static void draw_distance(uint64_t doublings)
{
	thread.random += UINT64_C(0x9e3779b97f4a7c15);

	uint64_t bits = hash_word(hash_word(0, thread.random), 0) >> 11;

	thread.mean = HEAP_PERIOD << MIN(doublings, MAX_DOUBLINGS);
	bytes_until_sample = (size_t)(-log((double)(bits + 1) * 0x1p-53) * (double)thread.mean) + 1;
}

static uint64_t doublings_for_rate(void)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	/* A child of fork() must not go on to repeat its parent's choices. */
	thread.random ^= now;
	thread.paid_until = MAX(thread.paid_until, now) + SAMPLE_INTERVAL;

	uint64_t ahead = (thread.paid_until - now) / SAMPLE_INTERVAL;

	return (ahead - MIN(ahead, BURST)) / SAMPLES_PER_DOUBLING;
}

static uint64_t doublings_for_room(void)
{
	size_t blocks = block_count;

	return (blocks - MIN(blocks, ROOMY_BLOCKS)) / BLOCKS_PER_DOUBLING;
}

/* A block is there already if it was freed by a function that we do not see. */
static bool remember(void *block)
{
	size_t bucket = bucket_of(block);

	sampling_note_free(block);
	for (size_t i = 0; i < BUCKET_SIZE; i++) {
		if (!atomic_compare_exchange_strong(&buckets[bucket][i], &(void *){ NULL }, block))
			continue;
		bucket_counts[bucket]++;
		block_count++;
		return true;
	}
	return false;
}

void sampling_forget(void *block)
{
	size_t bucket = bucket_of(block);

	for (size_t i = 0; block && i < BUCKET_SIZE; i++) {
		if (buckets[bucket][i] != block)
			continue;
		buckets[bucket][i] = NULL;
		bucket_counts[bucket]--;
		block_count--;
		__asm__ volatile(
			USDT_ASM(HEAP_PROVIDER, HEAP_FREE_PROBE, stacktap_heap_semaphore, "8@%0")
			:
			: "r"(block)
			: "memory");
		return;
	}
}

/* The weight is the size, divided by the chance that a block of this size had. */
static void report(void *block, size_t size)
{
	uint64_t weight = (uint64_t)((double)size / -expm1(-(double)size / (double)thread.mean));

	__asm__ volatile(
		USDT_ASM(HEAP_PROVIDER, HEAP_ALLOC_PROBE, stacktap_heap_semaphore, "8@%0 8@%1 8@%2")
		:
		: "r"(block), "r"(size), "r"(weight)
		: "memory");
}

void *sampling_take(void *block, size_t size)
{
	if (!thread.mean) {
		thread.random = hash_word(seed++, (uintptr_t)&thread);
		draw_distance(0);
		if (!sampling_is_due(size))
			return block;
	}
	if (!stacktap_heap_semaphore || !block) {
		draw_distance(0);
		return block;
	}

	int saved = errno;
	uint64_t for_rate = doublings_for_rate(), for_room = doublings_for_room();

	if (remember(block))
		report(block, size);
	draw_distance(MAX(for_rate, for_room));
	errno = saved;
	return block;
}
