// SPDX-License-Identifier: BSD-2-Clause
/*
 * A copy of a stack points to closures as they were, and young ones move every few milliseconds.
 * Code and bytecode stay put until a full collection. So a closure counts only if the frame's code
 * or bytecode is its function's. Otherwise the function is found from those, provided that there
 * has been no full collection since the sample.
 */
#include "user/runtime/v8/v8_snapshot.h"

#include "base/util.h"
#include "user/runtime/native_step.h"
#include "user/runtime/v8/v8_builtins.h"
#include "user/runtime/v8/v8_code.h"
#include "user/runtime/v8/v8_functions.h"
#include "user/runtime/v8/v8_isolate.h"
#include "user/runtime/v8/v8_notes.h"

#include "bpf/runtime/v8/v8_step.h"

/* Nothing leads from bytecode to its function. This many are tried, which takes some 50 ms. */
#define MAX_FUNCTIONS 65536

static uint64_t known_owner(struct v8_heap *heap, uint64_t bytecode)
{
	const struct hashmap_entry *owner = hashmap_find(&v8_notes.owners, bytecode);

	return owner && v8_function_bytecode(heap, owner->number) == bytecode ? owner->number : 0;
}

/* Returns how many functions it has tried. */
static uint64_t note_owners(struct v8_heap *heap, uint64_t script, uint64_t limit)
{
	uint64_t functions = v8_pointer(heap, script, V8_SCRIPT_FUNCTIONS);
	uint64_t count = MIN((uint32_t)v8_smi(v8_word(heap, functions, V8_LENGTH)), limit);

	for (uint64_t i = 0; i < count; i++) {
		uint64_t shared = v8_object(v8_element(heap, functions, i));

		if (v8_is(heap, shared, TYPE_SHARED))
			hashmap_put(&v8_notes.owners, v8_function_bytecode(heap, shared), shared);
		heap->words.count = 0;
	}
	return count;
}

static uint64_t find_owner(struct v8_heap *heap, uint64_t bytecode)
{
	/* After a collection the search is in vain, and would make the next snapshots late too. */
	if (!v8_is(heap, bytecode, TYPE_BYTECODE) ||
	    !v8_isolate_has_kept(heap, bytecode, heap->memory->snapshot->time))
		return 0;
	if (v8_notes.owners.count > MAX_FUNCTIONS)
		hashmap_deinit(&v8_notes.owners);

	struct v8_scripts scripts = v8_isolate_scripts(heap, bytecode);

	for (uint64_t tried = 0;
	     !known_owner(heap, bytecode) && scripts.count && tried < MAX_FUNCTIONS; tried++) {
		uint64_t script = v8_pointer(heap, scripts.first, --scripts.count * sizeof(script));

		if (v8_is(heap, script, TYPE_SCRIPT))
			tried += note_owners(heap, script, MAX_FUNCTIONS - tried);
	}
	return known_owner(heap, bytecode);
}

static struct v8_function recover(struct v8_heap *heap, struct v8_origin origin)
{
	uint64_t shared = origin.shared ?: find_owner(heap, origin.bytecode);
	uint32_t stamp = v8_function_stamp(heap, shared);

	if (shared && v8_isolate_has_kept(heap, shared, heap->memory->snapshot->time))
		return (struct v8_function){ shared, .stamp = stamp };
	return (struct v8_function){ .is_lost = true };
}

static inline struct v8_function confirm_function(const struct v8_walk *walk,
						  struct v8_function seen, bool is_interpreted)
{
	CLEANUP(v8_heap_deinit) struct v8_heap heap = { walk->v8, .memory = walk->memory };
	uint64_t pc = walk->pc + walk->state->pc_is_exact;
	struct v8_origin slot = { .bytecode =
					  v8_object(v8_stack(walk, walk->fp - V8_SLOT_BYTECODE)) };
	struct v8_origin code = {};

	if (seen.shared && v8_origin_is(&heap, slot, seen.shared))
		return seen;
	if (is_interpreted)
		return recover(&heap, slot);
	if (v8_has_builtin(heap.v8, heap.memory, pc))
		return (struct v8_function){ .is_builtin = !seen.shared, .is_lost = seen.shared };
	if (!v8_code_origin(&heap, pc, &code) || seen.is_builtin)
		return (struct v8_function){ .is_builtin = seen.is_builtin };
	if (seen.shared && v8_origin_is(&heap, code, seen.shared))
		return seen;

	/* In the frame nearest to the leaf, the pc may be wrong rather than the closure. */
	const struct unwind_state *first = &heap.memory->snapshot->state;
	bool is_nearest = first->pc_is_exact && walk->fp == first->regs[ABI_FP];

	if (code.bytecode ? code.bytecode != slot.bytecode : is_nearest && seen.shared)
		return (struct v8_function){ .is_lost = true };
	return recover(&heap, code);
}

bool v8_step_snapshot(const struct runtime_facts *facts, struct unwind_state *state,
		      const void *memory, struct runtime_step *step)
{
	return runtime_step(facts, state, memory, step);
}
