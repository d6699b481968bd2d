// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/v8/v8_names.h"

#include "base/util.h"
#include "user/runtime/v8/v8_builtins.h"
#include "user/runtime/v8/v8_code.h"
#include "user/runtime/v8/v8_notes.h"
#include "user/runtime/v8/v8_wasm.h"

/* A read takes far less time than there is between two collections, so the next one succeeds. */
#define MAX_ATTEMPTS 3

/* As V8's own profiler has it. */
#define REGEXP_PREFIX "RegExp: "

/* A string that still has the frame's hash and length has the same text. */
static size_t name_regexp(struct v8_heap *heap, struct runtime_frame frame,
			  struct language_frame *function)
{
	struct runtime_frame now =
		v8_frame(V8_REGEXP, frame.id, v8_word(heap, frame.id, V8_STRING_HASH));

	*function = (struct language_frame){ .name = REGEXP_PREFIX };
	if (now.position != frame.position ||
	    !v8_string_text(heap, frame.id, function->name + strlen(REGEXP_PREFIX),
			    sizeof(function->name) - strlen(REGEXP_PREFIX)))
		stpcpy(function->name, "[RegExp]");
	return 1;
}

/* The code may also be a function's, whose prologue has gone unnoticed on a builtin's frame. */
static size_t name_wrapper(struct v8_heap *heap, struct runtime_frame frame,
			   struct language_frame *function)
{
	struct v8_origin origin;

	*function = (struct language_frame){ .name = "[wasm wrapper]" };
	v8_code_origin(heap, frame.id, &origin);
	return frame.position & V8_FLAG && !origin.shared && !origin.bytecode &&
	       process_memory_has(heap->memory, frame.id);
}

static size_t name_once(struct v8_heap *heap, struct runtime_frame frame,
			struct language_frame *functions)
{
	switch (v8_frame_kind(frame)) {
	case V8_INTERPRETED:
		return v8_name_interpreted(heap, frame, functions);
	case V8_COMPILED:
		return v8_name_compiled(heap, frame, functions);
	case V8_BUILTIN:
		return v8_name_builtin(heap->v8, heap->memory, frame, functions) ?:
			       name_wrapper(heap, frame, functions);
	case V8_WASM:
		return v8_name_wasm(heap->v8, heap->memory, frame, functions);
	case V8_REGEXP:
		return name_regexp(heap, frame, functions);
	default:
		return 0;
	}
}

/* A failure gets a second attempt too, since it may come from blocks that were read earlier. */
size_t v8_name(const struct runtime_facts *facts, const struct process_memory *memory,
	       struct runtime_frame frame, struct language_frame functions[MAX_INLINED_FUNCTIONS])
{
	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		CLEANUP(v8_heap_deinit) struct v8_heap heap = { v8_of(facts), .memory = memory };
		size_t count = name_once(&heap, frame, functions);

		if (!v8_heap_is_unchanged(&heap))
			v8_notes_forget_lines();
		else if (count || attempt)
			return count;
		process_memory_forget(memory);
	}
	return 0;
}
