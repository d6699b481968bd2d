// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/v8/v8_functions.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/util.h"
#include "user/runtime/v8/v8_scripts.h"

/* The function's bytecode, its baseline code, or an InterpreterData, which has its bytecode. */
#define SHARED_DATA	     8
#define INTERPRETER_BYTECODE 8

#define SCRIPT_NAME 16

#define SCOPE_FLAGS	  8
#define SCOPE_LOCAL_COUNT 24
#define SCOPE_POSITION	  32

#define SCOPE_TYPE		0xf
#define SCOPE_HAS_NAME		(3 << 12)
#define SCOPE_HAS_INFERRED_NAME (1 << 14)

/* A scope with this many locals has a hash table in place of their names. */
#define MANY_LOCALS 75

/* What a backtrace says in place of the file. */
#define NO_FILE "<anonymous>"

/* The parts of a ScopeInfo that describe its function. */
struct scope {
	uint64_t name, inferred_name;
	int64_t start, end;
};

/* The word's lower half has flags that change, so it is not noted. */
static int32_t literal_of(struct v8_heap *heap, uint64_t shared)
{
	uint64_t word;

	process_memory_read(heap->memory, &word, sizeof(word),
			    shared + V8_SHARED_LITERAL(heap->v8));
	return v8_smi(word);
}

static uint64_t script_of(struct v8_heap *heap, uint64_t shared)
{
	uint64_t script = v8_pointer(heap, shared, V8_SHARED_SCRIPT(heap->v8));

	if (!v8_is(heap, script, TYPE_SCRIPT))
		script = v8_pointer(heap, script, V8_DEBUG_INFO_SCRIPT);
	return v8_is(heap, script, TYPE_SCRIPT) ? script : 0;
}

uint32_t v8_function_stamp(struct v8_heap *heap, uint64_t shared)
{
	return v8_stamp(v8_smi(v8_word(heap, script_of(heap, shared), V8_SCRIPT_ID)),
			literal_of(heap, shared));
}

uint64_t v8_function_bytecode(struct v8_heap *heap, uint64_t shared)
{
	uint64_t data = v8_pointer(heap, shared, SHARED_DATA);

	if (v8_is(heap, data, TYPE_CODE))
		data = v8_pointer(heap, data, heap->v8->layout.code_data);
	if (!v8_is(heap, data, TYPE_BYTECODE))
		data = v8_pointer(heap, data, INTERPRETER_BYTECODE);
	return v8_is(heap, data, TYPE_BYTECODE) ? data : 0;
}

/* The names and the properties of the locals come first, and any later part may be missing. */
static struct scope read_scope(struct v8_heap *heap, uint64_t object)
{
	const struct v8_layout *layout = &heap->v8->layout;
	bool is_position_first = layout->scope_locals > SCOPE_POSITION;
	uint32_t flags = v8_word(heap, object, SCOPE_FLAGS) >> (is_position_first ? 0 : 32);
	uint64_t locals = (uint32_t)v8_smi(v8_word(heap, object, SCOPE_LOCAL_COUNT));
	uint64_t at = layout->scope_locals + 8 * (locals + (locals < MANY_LOCALS ? locals : 1));
	struct scope scope = { .end = INT32_MAX };

	/* Any other is a whole script, module or eval. */
	if ((flags & SCOPE_TYPE) != layout->function_scope)
		return scope;
	if (flags & SCOPE_HAS_NAME) {
		scope.name = v8_pointer(heap, object, at);
		at += 16;
	}
	if (flags & SCOPE_HAS_INFERRED_NAME) {
		scope.inferred_name = v8_pointer(heap, object, at);
		at += 8;
	}
	at = is_position_first ? SCOPE_POSITION : at;
	scope.start = v8_smi(v8_word(heap, object, at));
	scope.end = v8_smi(v8_word(heap, object, at + 8));

	/* The function that Node.js wraps around a module starts before its source does. */
	scope.start = MAX(scope.start, 0);
	return scope;
}

/* A script has a weak pointer to each of its functions that is alive. */
static bool is_alive(struct v8_heap *heap, uint64_t shared, uint64_t script)
{
	uint64_t functions = v8_pointer(heap, script, V8_SCRIPT_FUNCTIONS);

	return v8_object(v8_element(heap, functions, literal_of(heap, shared))) == shared &&
	       v8_script_is_alive(heap, script);
}

bool v8_function_describe(struct v8_heap *heap, uint64_t shared, int64_t position,
			  struct language_frame *function)
{
	uint64_t object = v8_pointer(heap, shared, heap->v8->layout.shared_scope);
	uint64_t script = script_of(heap, shared);
	char *name = function->name, *file = function->file;

	if (!v8_is(heap, shared, TYPE_SHARED) || !v8_is(heap, object, TYPE_SCOPE) ||
	    !is_alive(heap, shared, script))
		return false;

	struct scope scope = read_scope(heap, object);

	function->line = function->first_line = v8_script_line(heap, script, scope.start);
	if (position >= scope.start && position <= scope.end)
		function->line = v8_script_line(heap, script, position);
	if (!v8_string_text(heap, v8_pointer(heap, script, SCRIPT_NAME), file, MAX_SOURCE_TEXT) &&
	    !v8_string_text(heap, v8_pointer(heap, script, heap->v8->layout.script_url), file,
			    MAX_SOURCE_TEXT))
		stpcpy(file, NO_FILE);
	if (!v8_string_text(heap, scope.name, name, MAX_SOURCE_TEXT) &&
	    !v8_string_text(heap, scope.inferred_name, name, MAX_SOURCE_TEXT))
		snprintf(name, MAX_SOURCE_TEXT, "(anonymous %.255s:%" PRId64 ")", base_name(file),
			 function->first_line);
	return true;
}
