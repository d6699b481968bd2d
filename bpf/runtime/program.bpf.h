/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The entry points of a runtime's BPF object. bpf/sample/finish.bpf.h says how a sample gets here.
 *
 * The object declares the sampler's maps, and the loader gives it the sampler's own in their place.
 * Any other map is the runtime's. A per-CPU array gets one entry for each enum slot in use.
 */
#pragma once

#include "bpf/core/announce.bpf.h"
#include "bpf/shared/runtime_step.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

static inline uint32_t runtime_read_string(const void *memory, char *to, uint32_t size,
					   uint64_t address)
{
	long used = read_user_string(to, size, address);

	(void)memory;
	return used > 0 ? used - 1 : 0;
}

/* The includer defines this, with the help of stepper.bpf.h or interpreter.bpf.h. */
static __always_inline void run_runtime(struct sample *sample);

static __always_inline int take_over(void *context, uint32_t slot, void *programs, uint32_t caller)
{
	struct sample *sample = bpf_map_lookup_elem(&scratch, &slot);

	if (!sample)
		return 0;
	run_runtime(sample);
	bpf_tail_call(context, programs, caller);

	/* The array is emptied only when stacktap ends. */
	sample->stage = STAGE_SAMPLER;
	return 0;
}

SEC("perf_event")
int runtime_tick(void *context)
{
	return take_over(context, SLOT_TICK, &tick_programs, PROGRAM_OF_SAMPLER);
}

/* A waker's sample can interrupt a wait's, and nothing interrupts it. */
SEC("raw_tp")
int runtime_resume(void *context)
{
	const struct sample *waker =
		config.has_wakers ? bpf_map_lookup_elem(&scratch, &(uint32_t){ SLOT_WAKER }) : NULL;
	bool is_waker = waker && waker->stage != STAGE_SAMPLER;

	return take_over(context, is_waker ? SLOT_WAKER : SLOT_SWITCH, &resume_programs,
			 is_waker ? PROGRAM_OF_WAKER : PROGRAM_OF_SAMPLER);
}

SEC("uprobe")
int runtime_probe(void *context)
{
	return take_over(context, claimed_slot(), &probe_programs, PROGRAM_OF_SAMPLER);
}
