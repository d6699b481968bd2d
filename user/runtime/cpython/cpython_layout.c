// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/cpython/cpython_layout.h"

#include <string.h>

#include "base/util.h"
#include "bpf/shared/runtime_records.h"

#define NONE CPYTHON_NO_FIELD

#define FIRST_FIXED	9
#define FIRST_DESCRIBED 13

/* After the header of an ASCII string, any other has the size and the address of its UTF-8. */
#define UTF8_FIELDS 16

/* An object's header ends with its type, and is longer in a free-threaded build. */
#define OBJECT_TYPE		  8
#define FREE_THREADED_OBJECT_TYPE 24

/* The kind of a string follows two bits, which since 3.14 are a byte in a free-threaded build. */
#define STRING_KIND_BIT		      2
#define FREE_THREADED_STRING_KIND_BIT 8

/* clang-format off */
static const struct cpython_layout fixed[FIRST_DESCRIBED - FIRST_FIXED] = {
	{ /* 3.9 */
		.runtime_interpreters = 32, .interpreter_next = 0, .interpreter_threads = 8,
		.thread_next = 8, .thread_id = 176, .thread_frame = 24, .cframe_frame = NONE,
		.frame_previous = 24, .frame_code = 32, .frame_position = 104,
		.frame_is_entry = NONE, .frame_owner = NONE,
		.code_name = 112, .code_file = 104, .code_first_line = 40, .code_table = 120,
		.code_bytecode = NONE, .ascii_data = 48, .compact_data = 72,
	}, { /* 3.10 */
		.runtime_interpreters = 32, .interpreter_next = 0, .interpreter_threads = 8,
		.thread_next = 8, .thread_id = 176, .thread_frame = 24, .cframe_frame = NONE,
		.frame_previous = 24, .frame_code = 32, .frame_position = 96,
		.frame_is_entry = NONE, .frame_owner = NONE,
		.code_name = 112, .code_file = 104, .code_first_line = 40, .code_table = 120,
		.code_bytecode = NONE, .ascii_data = 48, .compact_data = 72,
	}, { /* 3.11 */
		.runtime_interpreters = 40, .interpreter_next = 0, .interpreter_threads = 16,
		.thread_next = 8, .thread_id = 152, .thread_frame = 56, .cframe_frame = 8,
		.frame_previous = 48, .frame_code = 32, .frame_position = 56,
		.frame_is_entry = 68, .frame_owner = NONE,
		.code_name = 128, .code_file = 112, .code_first_line = 72, .code_table = 136,
		.code_bytecode = 184, .ascii_data = 48, .compact_data = 72,
	}, { /* 3.12 */
		.runtime_interpreters = 40, .interpreter_next = 0, .interpreter_threads = 72,
		.thread_next = 8, .thread_id = 136, .thread_frame = 56, .cframe_frame = 0,
		.frame_previous = 8, .frame_code = 0, .frame_position = 56,
		.frame_is_entry = NONE, .frame_owner = 70,
		.code_name = 128, .code_file = 112, .code_first_line = 68, .code_table = 136,
		.code_bytecode = 192, .ascii_data = 40, .compact_data = 56,
	},
};
/* clang-format on */

enum header_word {
	COOKIE,
	VERSION,
	FREE_THREADED,
	RUNTIME_INTERPRETERS = 5,
	INTERPRETER_NEXT = 8,
	INTERPRETER_THREADS,
};

/* Where each part of _Py_DebugOffsets starts, in words, and two fields that came or moved. */
static const struct parts {
	uint8_t thread, frame, code, object, bytes, string;
	uint8_t thread_id, thread_base;
} described[] = {
	{ 19, 28, 34, 44, 64, 67, 24, 0 },  /* 3.13 */
	{ 22, 31, 39, 50, 74, 77, 27, 0 },  /* 3.14 */
	{ 22, 39, 47, 58, 86, 89, 30, 27 }, /* 3.15 */
};

/* Enough to hold the word at each of @offsets. */
static uint16_t extent(const uint16_t *offsets, size_t count)
{
	uint16_t last = 0;

	for (size_t i = 0; i < count; i++)
		last = offsets[i] == NONE ? last : MAX(last, offsets[i]);
	return last / 8 * 8 + 8;
}

static bool set_sizes(struct cpython_layout *layout)
{
	const uint16_t frame[] = { layout->frame_previous, layout->frame_code,
				   layout->frame_position, layout->frame_is_entry,
				   layout->frame_owner,	   layout->frame_copy };
	const uint16_t code[] = { layout->code_name, layout->code_file, layout->code_first_line,
				  layout->code_table, layout->object_type };

	layout->frame_size = extent(frame, ARRAY_SIZE(frame));
	layout->code_size = extent(code, ARRAY_SIZE(code));
	return MAX(layout->frame_size, layout->code_size) <= MAX_OBJECT_SIZE;
}

bool cpython_fixed_layout(uint32_t minor, struct cpython_layout *layout)
{
	if (minor - FIRST_FIXED >= ARRAY_SIZE(fixed))
		return false;
	*layout = fixed[minor - FIRST_FIXED];
	layout->thread_base = layout->frame_copy = layout->code_copies = NONE;
	layout->object_type = OBJECT_TYPE;
	layout->string_kind_bit = STRING_KIND_BIT;
	return set_sizes(layout);
}

/* Previews change it freely. From the first candidate, a version's last digit but one is 0xc. */
static bool is_settled(uint64_t version, uint32_t minor)
{
	return version >> 16 == (3 << 8 | minor) && (version & 0xf0) >= 0xc0;
}

static bool has_usual_objects(const uint64_t *words, const struct parts *at)
{
	uint64_t type = words[FREE_THREADED] ? FREE_THREADED_OBJECT_TYPE : OBJECT_TYPE;

	return words[at->object + 1] == type &&
	       words[at->bytes + 1] == type + CPYTHON_OBJECT_SIZE &&
	       words[at->bytes + 2] == type + CPYTHON_BYTES_DATA &&
	       words[at->string + 1] == type + CPYTHON_STRING_STATE &&
	       words[at->string + 2] == type + CPYTHON_OBJECT_SIZE;
}

static uint16_t offset_at(const uint64_t *words, size_t index, bool *fits)
{
	*fits &= words[index] < NONE - MAX_OBJECT_SIZE;
	return words[index];
}

bool cpython_described_layout(uint32_t minor, const uint64_t words[CPYTHON_DEBUG_WORDS],
			      struct cpython_layout *layout)
{
	if (minor - FIRST_DESCRIBED >= ARRAY_SIZE(described))
		return false;

	const struct parts *at = &described[minor - FIRST_DESCRIBED];
	bool fits = !memcmp(&words[COOKIE], "xdebugpy", sizeof(*words)) &&
		    is_settled(words[VERSION], minor) && has_usual_objects(words, at);
	bool has_copies = words[FREE_THREADED] && minor >= 14;

	*layout = (struct cpython_layout){ .cframe_frame = NONE, .frame_is_entry = NONE };
	layout->runtime_interpreters = offset_at(words, RUNTIME_INTERPRETERS, &fits);
	layout->interpreter_next = offset_at(words, INTERPRETER_NEXT, &fits);
	layout->interpreter_threads = offset_at(words, INTERPRETER_THREADS, &fits);
	layout->thread_next = offset_at(words, at->thread + 2, &fits);
	layout->thread_frame = offset_at(words, at->thread + 4, &fits);
	layout->thread_id = offset_at(words, at->thread_id, &fits);
	layout->thread_base = at->thread_base ? offset_at(words, at->thread_base, &fits) : NONE;
	layout->frame_previous = offset_at(words, at->frame + 1, &fits);
	layout->frame_code = offset_at(words, at->frame + 2, &fits);
	layout->frame_position = offset_at(words, at->frame + 3, &fits);
	layout->frame_owner = offset_at(words, at->frame + 5, &fits);
	layout->code_file = offset_at(words, at->code + 1, &fits);
	layout->code_name = offset_at(words, at->code + 3, &fits);
	layout->code_table = offset_at(words, at->code + 4, &fits);
	layout->code_first_line = offset_at(words, at->code + 5, &fits);
	layout->code_bytecode = offset_at(words, at->code + 9, &fits);
	layout->ascii_data = offset_at(words, at->string + 3, &fits);
	layout->compact_data = layout->ascii_data + UTF8_FIELDS;
	layout->object_type = offset_at(words, at->object + 1, &fits);
	layout->string_kind_bit = has_copies ? FREE_THREADED_STRING_KIND_BIT : STRING_KIND_BIT;
	layout->frame_copy = has_copies ? offset_at(words, at->frame + 7, &fits) : NONE;
	layout->code_copies = has_copies ? offset_at(words, at->code + 10, &fits) : NONE;
	return fits && set_sizes(layout);
}
