/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The walk over the current task's user stack. It is compiled into the sampler, and into the
 * program of each runtime whose frames lie on that stack. The two differ only in what they do with
 * code that has no unwind data. All of the walk's state is in struct sample, so one program can go
 * on where another has stopped.
 */
#pragma once

#include "bpf/core/leaf.bpf.h"
#include "bpf/core/vma.bpf.h"
#include "bpf/shared/unwind_search.h"
#include "bpf/shared/unwind_step.h"

enum step_result {
	STEP_TAKEN,	/* a frame has been pushed, and the status is set */
	STEP_DECLINED,	/* the frame pointer is all that there is to go by */
	STEP_ELSEWHERE, /* another program, or user space, has to go on from here */
};

/* The includer defines this. It gets each frame whose code has no unwind data. */
static __always_inline enum step_result step_without_table(struct sample *sample);

static inline const union unwind_cell *unwind_arena_cell(const void *map, uint32_t index)
{
	return bpf_map_lookup_elem((void *)map, &index);
}

#define SMALLEST_PAGE 4096

/* Reads from @address on, as far as is sure to be mapped and to lie below the arguments. */
GLOBAL int move_window(struct sample *sample, uint64_t address)
{
	if (!sample)
		return false;

	/* The window stays empty, so each read of the chain comes here. */
	if (config.frame_pointers_only || sample->state.in_chain) {
		sample->window[0] =
			sample->chain[BOUNDED(address / sizeof(uint64_t), MAX_KERNEL_FRAMES)];
		return true;
	}
	if (unwind_is_private(&sample->state, address))
		return false;

	uint64_t size = SMALLEST_PAGE - address % SMALLEST_PAGE;

	if (size > sample->state.stack_top - address)
		size = sample->state.stack_top - address;
	size = BOUNDED(size < sizeof(uint64_t) ? sizeof(uint64_t) : size, sizeof(sample->window));
	sample->window_start = address;
	sample->window_words =
		read_user(sample->window, size, address) ? 0 : size / sizeof(uint64_t);
	return sample->window_words != 0;
}

static inline bool unwind_memory_read(const void *memory, uint64_t address, uint64_t *value)
{
	struct sample *sample = (struct sample *)memory;
	uint64_t offset = address - sample->window_start;

	/* Rotated, so that one test also catches an address that is not aligned. */
	uint64_t index = offset >> 3 | offset << 61;

	if (index >= sample->window_words) {
		if (!move_window(sample, address))
			return false;
		index = 0;
	}
	*value = sample->window[index % WINDOW_WORDS];
	return true;
}

static inline uint64_t frame_in_region(const struct region *region, uint64_t address)
{
	return region->first_frame + (address - region->start);
}

/* Notes where the first interpreter that the walk passes through has its loop. */
static __always_inline void look_for_interpreter(struct sample *sample, const struct region *region)
{
	uint32_t file = frame_file(region->first_frame);
	const struct interpreter_entry *entry = bpf_map_lookup_elem(&interpreters, &file);
	uint64_t into = entry ? entry->loop - frame_offset(region->first_frame) : UINT64_MAX;

	if (into < region->end - region->start && !sample->code.interpreter) {
		sample->code.interpreter = file;
		sample->code.interpreter_loop = region->start + into;
	}
}

GLOBAL enum lookup locate_in_new_region(struct sample *sample, uint64_t address)
{
	if (!sample)
		return LOOKUP_UNKNOWN;

	struct region *region =
		&sample->code.regions[sample->code.regions_found++ % CACHED_REGIONS];
	enum lookup result = find_region(sample, address, region);

	/* The leaf is running, so it is code, whatever we made of the tree. */
	if (result != LOOKUP_FOUND)
		return sample->depth ? result : LOOKUP_UNKNOWN;
	look_for_interpreter(sample, region);
	sample->unfinished_frame = frame_in_region(region, address);
	return LOOKUP_FOUND;
}

/* Sets sample->unfinished_frame to the frame at the current pc. */
static __always_inline enum lookup locate_frame(struct sample *sample)
{
	uint64_t address = unwind_address(&sample->state);

	for (int i = 0; i < CACHED_REGIONS; i++) {
		const struct region *region = &sample->code.regions[i];

		if (address >= region->start && address < region->end) {
			sample->unfinished_frame = frame_in_region(region, address);
			return LOOKUP_FOUND;
		}
	}
	return locate_in_new_region(sample, address);
}

GLOBAL int fill_from_table(struct cached_rule *cached, uint64_t frame)
{
	uint64_t chunk = frame_chunk(frame), any = frame_any_chunk(frame);
	const struct unwind_table *found =
		bpf_map_lookup_elem(&tables, &chunk) ?: bpf_map_lookup_elem(&tables, &any);

	if (!cached || !found)
		return false;

	struct unwind_table table = *found;
	void *map = &cells;

	if (table.first_cell >= config.piece_cells) {
		uint32_t index = table.first_cell / config.piece_cells - 1;

		table.first_cell %= config.piece_cells;
		map = bpf_map_lookup_elem(&more_cells, &index);
	}

	const struct unwind_rule *rule = map ? unwind_table_find(map, &table, frame) : NULL;

	if (!rule)
		return false;
	cached->frame = frame;
	cached->rule = *rule;
	return true;
}

/* NULL if the frame's chunk has no table yet. */
static __always_inline const struct unwind_rule *
cached_rule(const struct sample *sample, struct walk_cache *cache, uint64_t frame)
{
	/* Scaled rather than divided, which would be the slowest instruction of a step. */
	uint64_t hash = hash_word(0, frame) >> 32;
	uint64_t slot =
		sample->depth ? hash * CACHED_CALLS >> 32 : CACHED_CALLS + hash % CACHED_LEAVES;
	struct cached_rule *cached = &cache->rules[BOUNDED(slot, CACHED_CALLS + CACHED_LEAVES - 1)];

	return cached->frame == frame || fill_from_table(cached, frame) ? &cached->rule : NULL;
}

/* Sets sample->rule. Returns false if there is none yet. */
static __always_inline bool find_rule(struct sample *sample, struct walk_cache *cache,
				      uint64_t frame)
{
	if (frame & FRAME_ANONYMOUS) {
		sample->has_generated_code = true;
		sample->rule.kind = RULE_FRAME_POINTER;
		sample->rule.flags = RULE_GENERATED;
		sample->rule.extras = 0;
		return true;
	}

	const struct unwind_rule *rule = cached_rule(sample, cache, frame);

	if (!rule)
		return false;
	sample->rule = *rule;
	return true;
}

static __always_inline struct walk_cache *find_walk_cache(const struct sample *sample)
{
	uint32_t slot = sample->slot;

	return bpf_map_lookup_elem(&walk_caches, &slot);
}

/* Whether the last step has arrived after a call. If it has not, the stack ends here. */
GLOBAL int settle_doubt(struct sample *sample)
{
	struct walk_cache *cache = sample ? find_walk_cache(sample) : NULL;
	bool follows_call = true;

	if (!cache)
		return false;
	if (!sample->unfinished_frame || sample->unfinished_frame & FRAME_ANONYMOUS) {
		uint64_t code =
			unwind_word(&sample->state, sample, sample->state.pc - sizeof(code));

		follows_call = abi_ends_with_call(code);
	} else if (unwind_needs_call(&sample->state, &sample->rule)) {
		const struct unwind_rule *site =
			cached_rule(sample, cache, sample->unfinished_frame | FRAME_CALL_SITES);

		if (!site)
			return false;
		follows_call = site->kind != RULE_UNSUPPORTED;
	}
	sample->state.is_in_doubt = !follows_call;
	if (!follows_call) {
		sample->key.status = STACK_INCOMPLETE;
		sample->unfinished_frame = 0;
	}
	return follows_call;
}

static inline void push_word(struct sample *sample, uint64_t word)
{
	sample->stack.frames[sample->words++ % MAX_STACK_WORDS] = word;
	sample->key.user_stack = sample->hash = hash_word(sample->hash, word);
}

static inline void push_frame(struct sample *sample, uint64_t frame)
{
	push_word(sample, frame);
	sample->depth++;
	sample->unfinished_frame = 0;
}

struct walk_context {
	struct sample *sample;
	struct walk_cache *cache;
};

/*
 * A bpf_loop() callback: returns 1 to stop. Leaves the status unfinished if others can help. It is
 * flattened because, under some CPUs' mitigations, a call and its return cost a fifth of a step.
 */
static __attribute__((flatten)) long walk_frame(uint32_t index, struct walk_context *context)
{
	struct sample *sample = context->sample;
	enum lookup result = locate_frame(sample);
	uint64_t frame = sample->unfinished_frame;

	(void)index;
	sample->state.is_in_data = result == LOOKUP_NOT_CODE;
	if (sample->state.is_in_data)
		sample->rule = (struct unwind_rule){ .kind = RULE_FRAME_POINTER };
	else if (result != LOOKUP_FOUND || !find_rule(sample, context->cache, frame))
		return 1;
	if (sample->state.is_in_doubt && !settle_doubt(sample))
		return 1;
	if (unwind_offer_to_stepper(&sample->state, &sample->rule)) {
		sample->has_generated_code |= sample->state.is_generated;

		enum step_result step = step_without_table(sample);

		if (step != STEP_DECLINED)
			return step == STEP_ELSEWHERE || sample->key.status != STACK_UNFINISHED;
	}
	if (sample->state.is_in_data) {
		sample->key.status = STACK_INCOMPLETE;
		return 1;
	}
	if (frame & FRAME_ANONYMOUS && !sample->depth)
		inspect_leaf(sample);
	frame = unwind_reported_frame(&sample->state, &sample->rule, frame, sample->depth);
	sample->key.status = unwind_step(&sample->state, &sample->rule, sample);
	push_frame(sample, frame | FRAME_GUESSED * sample->state.is_guess);
	return sample->key.status != STACK_UNFINISHED;
}

/* Goes on from sample->state, and adds the frames to sample->stack. */
GLOBAL int walk_frames(struct sample *sample)
{
	if (!sample || !config.walk_in_kernel)
		return 0;

	struct walk_context context = { sample, find_walk_cache(sample) };

	if (context.cache)
		loop_if_supported(MAX_USER_FRAMES - sample->depth, walk_frame, &context);
	if (sample->key.status == STACK_UNFINISHED && sample->depth == MAX_USER_FRAMES)
		sample->key.status = STACK_TRUNCATED;
	return 0;
}
