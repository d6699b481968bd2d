/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the hit of a heap probe means, and what it may cost.
 *
 * A program that samples for itself pays for few hits. The probes that we put on an allocator or a
 * JVM can be hit at any rate, and each hit is a trap. So every thread has a budget. The time from
 * an allocator's entry to its return measures what a trap costs, and a thread that outruns its
 * budget has the loader remove its process's probes.
 */
#pragma once

#include "bpf/core/filter.bpf.h"
#include "bpf/heap/live.bpf.h"

/* In ns: the cost of a hit until one has been measured, and the most that a measurement counts. */
#define USUAL_HIT_COST 3000
#define MAX_HIT_COST   20000

/* A thread may be this far ahead of its budget. Removing the probes takes the rest of a second. */
#define MAX_CREDIT 500000000

/* A thread's TLAB refills are sampled down to this many stacks in each round. */
#define REFILLS_PER_ROUND 128
#define ROUND_TIME	  125000000
#define LEAST_REFILL	  UINT64_C(16384)
#define MAX_COARSENING	  20

struct heap_thread {
	uint64_t paid_until, hit_cost;

	/* The allocator's call that is under way, if ->called is not 0. */
	uint64_t called, sp, first_argument, place, size;

	uint64_t last_hit, last_link;
	uint64_t owed;	  /* the bytes of samples for which there was no slot */
	uint64_t prepaid; /* the bytes of refills to come that a sample has stood for */
	uint64_t round_began;
	uint32_t refills, coarsening;
};

struct hit {
	uint64_t regs; /* the address of the saved registers */
	uint64_t link, now;
	uint64_t arguments[3];
	uint32_t kind, runtime;
};

DEFINE_MAP(probe_meanings, HASH, uint64_t, struct probe_meaning, MAX_PROBE_MEANINGS, 0);
DEFINE_MAP(heap_threads, LRU_HASH, uint64_t, struct heap_thread, 8192, 0);

/* By owner. Its hits are ignored from then on, so its blocks stay as they were at that moment. */
DEFINE_MAP(overruns, LRU_HASH, uint64_t, bool, 1024, 0);

/* Frees are followed even while this is false. */
volatile bool samples_allocations;

static __always_inline uint64_t read_argument(uint64_t regs, const struct probe_argument *argument)
{
	uint64_t value = argument->value, reg = 0;

	bpf_probe_read_kernel(&reg, sizeof(reg), (uint64_t *)regs + argument->reg);
	if (argument->form == ARGUMENT_MEMORY)
		read_user(&reg, BOUNDED(argument->size, sizeof(reg)), reg + value);
	if (argument->form != ARGUMENT_CONSTANT)
		value = reg;
	return value & UINT64_MAX >> (64 - 8 * argument->size) % 64;
}

/* Fills in @hit, which has its registers. */
GLOBAL int decode_hit(struct hit *hit, uint64_t cookie)
{
	uint64_t key = cookie & ~COOKIE_LINK_MASK;
	const struct probe_meaning *meaning = bpf_map_lookup_elem(&probe_meanings, &key);

	if (!hit || !meaning)
		return false;
	hit->link = cookie & COOKIE_LINK_MASK;
	hit->now = bpf_ktime_get_ns();
	hit->kind = meaning->kind;
	hit->runtime = meaning->runtime;
	for (int i = 0; i < 3; i++)
		hit->arguments[i] = read_argument(hit->regs, &meaning->arguments[i]);
	return true;
}

GLOBAL int add_heap_thread(uint64_t key)
{
	struct heap_thread thread = { .hit_cost = USUAL_HIT_COST };

	return (int)bpf_map_update_elem(&heap_threads, &key, &thread, BPF_NOEXIST);
}

static __always_inline struct heap_thread *this_heap_thread(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	uint64_t key = hash_word(task->start_time, task->pid);
	struct heap_thread *thread = bpf_map_lookup_elem(&heap_threads, &key);

	if (thread)
		return thread;
	add_heap_thread(key);
	return bpf_map_lookup_elem(&heap_threads, &key);
}

/* Charges @time to the thread, scaled so that its budget is one second in each. */
static inline void charge(struct heap_thread *thread, uint64_t now, uint64_t time)
{
	thread->paid_until = (thread->paid_until > now ? thread->paid_until : now) +
			     time * 100 / config.max_slowdown;
}

/* Charges a hit. Returns false if the process's probes are to go. */
GLOBAL int is_affordable(struct heap_thread *thread, const struct hit *hit)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	uint64_t owner = owner_of(task);

	if (!thread || !hit || bpf_map_lookup_elem(&overruns, &owner))
		return false;
	charge(thread, hit->now, thread->hit_cost);
	if (thread->paid_until - hit->now <= MAX_CREDIT)
		return true;

	struct overrun_record record = {
		{ RECORD_OVERRUN, 0, owner }, task_pid(task), hit->kind, thread->hit_cost
	};

	/* If the ring is full, the next hit tries again. */
	if (!bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP))
		bpf_map_update_elem(&overruns, &owner, &(bool){ true }, BPF_ANY);
	return false;
}

/* Under overlayfs one file has many identities, and can get a link for each. */
static inline bool is_repeated(struct heap_thread *thread, const struct hit *hit)
{
	uint64_t hash = hash_word(hit->arguments[0], hit->arguments[1]);

	if (hash == thread->last_hit && hit->link != thread->last_link)
		return true;
	thread->last_hit = hash;
	thread->last_link = hit->link;
	return false;
}

/*
 * Returns the bytes that the refill stands for, which are 0 if it is to be skipped. A sample stands
 * for a random number of the next bytes, so a thread's total is right to within one sample.
 */
static inline uint64_t pace_refill(struct heap_thread *thread, const struct hit *hit)
{
	bool is_full = thread->refills >= REFILLS_PER_ROUND;

	if (is_full || hit->now - thread->round_began >= ROUND_TIME) {
		if (is_full && thread->coarsening < MAX_COARSENING)
			thread->coarsening++;
		else if (thread->refills < REFILLS_PER_ROUND / 2)
			thread->coarsening = thread->refills ? thread->coarsening * 3 / 4 : 0;
		thread->round_began = hit->now;
		thread->refills = 0;
	}

	uint64_t least = thread->coarsening ? LEAST_REFILL << thread->coarsening % 64 : 0;
	uint64_t bytes = hit->arguments[2];

	if (bytes < least) {
		uint64_t step = bytes > thread->prepaid ? least + bpf_get_prandom_u32() % least : 0;

		thread->prepaid += step - bytes;
		bytes = step;
	}
	thread->refills += bytes != 0;
	return bytes;
}

static inline uint64_t saved_register(const struct hit *hit, uint32_t reg)
{
	uint64_t value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), (uint64_t *)hit->regs + reg);
	return value;
}

/* If one allocation function calls another, only the inner call counts. */
static inline void begin_call(struct heap_thread *thread, const struct hit *hit)
{
	bool stores = hit->kind == PROBE_MEMALIGN_CALL;

	if (!stores && hit->arguments[0])
		forget_block(hit->arguments[0]);
	thread->sp = saved_register(hit, SAVED_SP);
	thread->first_argument = saved_register(hit, SAVED_FIRST_ARGUMENT);
	thread->place = stores ? hit->arguments[0] : 0;
	thread->size = hit->arguments[1] * hit->arguments[2];
	thread->called = hit->now;
}

/* Returns the address of the new block, or 0. */
static inline uint64_t end_call(struct heap_thread *thread, const struct hit *hit)
{
	uint64_t address = hit->arguments[0], took = hit->now - thread->called;

	if (!thread->called || thread->sp != saved_register(hit, SAVED_SP))
		return 0;
	thread->called = 0;
	thread->hit_cost = (7 * thread->hit_cost + BOUNDED(took, MAX_HIT_COST)) / 8;

	/* calloc() can end by jumping to memset(). A wrapper passes its own argument on. */
	if (hit->kind == PROBE_ALLOCATOR_LEAVES)
		return address == thread->first_argument || thread->place ? 0 : address;
	if (!thread->place)
		return address;
	return (uint32_t)address || read_user(&address, sizeof(address), thread->place) ? 0 :
											  address;
}

/* Returns the enum heap_source of the allocation that the hit has completed, or 0. */
GLOBAL uint32_t follow_hit(struct heap_thread *thread, const struct hit *hit,
			   struct allocation *allocation)
{
	if (!thread || !hit || !allocation)
		return 0;
	*allocation = (struct allocation){ hit->arguments[0], hit->arguments[1],
					   .bytes = hit->arguments[2] };
	if (hit->kind == PROBE_SAMPLED_BLOCK)
		return is_repeated(thread, hit) ? 0 : HEAP_USDT;
	if (!is_affordable(thread, hit))
		return 0;
	switch (hit->kind) {
	case PROBE_TLAB_REFILL:
		allocation->address = 0;
		allocation->type = type_word(hit->runtime, hit->arguments[0]);
		allocation->bytes = pace_refill(thread, hit);
		return HEAP_TLAB;
	case PROBE_FREE_CALL:
		forget_block(hit->arguments[0]);
		return 0;
	case PROBE_ALLOCATOR_CALL:
	case PROBE_MEMALIGN_CALL:
		begin_call(thread, hit);
		return 0;
	default:
		allocation->address = end_call(thread, hit);
		allocation->size = allocation->bytes = thread->size;
		return allocation->address ? HEAP_UPROBES : 0;
	}
}
