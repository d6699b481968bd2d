// SPDX-License-Identifier: BSD-2-Clause
/*
 * A function does not lead to the code that a frame of it runs, which may have been replaced since.
 * So the code is found from the pc, by going back to the header of its instructions. If that is not
 * the function's code any more, the frame still has its function, but no line and no inlined calls.
 */
#include "user/runtime/v8/v8_code.h"

#include "base/util.h"
#include "user/runtime/v8/v8_functions.h"
#include "user/runtime/v8/v8_notes.h"
#include "user/runtime/v8/v8_positions.h"

#define CODE_ALIGNMENT 32
#define PAGE	       4096

/* The compilers give up on a function long before its code has this size. */
#define MAX_CODE_SIZE (4 * MIB)

#define STREAM_CODE    8
#define WRAPPER_SHARED 8

/* An element of the deoptimisation data's table of inlined calls. */
struct inlined_call {
	uint64_t position; /* of the call */
	int32_t literal;   /* the function that is called, or -1 for the compiled one itself */
};

struct code {
	uint64_t object;
	uint64_t offset; /* of the instruction that the frame is at */
};

/* All isolates share their read-only objects, and that map is one. */
static bool is_stream_map(const struct v8 *v8, const struct process_memory *memory, uint64_t word)
{
	if (v8_notes.stream_map || word % 8 != V8_TAG || word >> V8_ADDRESS_BITS)
		return word && word == v8_notes.stream_map;

	/* The map of all maps is its own map. */
	uint64_t of_maps = process_memory_word(memory, v8_object(word));

	if (of_maps && process_memory_word(memory, v8_object(of_maps)) == of_maps &&
	    (uint16_t)process_memory_word(memory, v8_object(word) + V8_MAP_TYPE) ==
		    v8->constants[TYPE_STREAM])
		v8_notes.stream_map = word;
	return v8_notes.stream_map;
}

static uint64_t find_stream(const struct v8 *v8, const struct process_memory *memory,
			    uint64_t address)
{
	const uint64_t header = v8->constants[STREAM_HEADER_SIZE];
	uint64_t words[PAGE / sizeof(uint64_t)], page = 0;

	for (uint64_t back = address % CODE_ALIGNMENT; back < MAX_CODE_SIZE;
	     back += CODE_ALIGNMENT) {
		uint64_t object = address - back - header;

		if (page != (object & -PAGE) &&
		    !process_memory_read(memory, words, PAGE, page = object & -PAGE))
			break;
		if (is_stream_map(v8, memory, words[object % PAGE / sizeof(*words)]))
			return object;
	}
	return 0;
}

static struct code find_code(struct v8_heap *heap, uint64_t pc)
{
	const struct v8_layout *layout = &heap->v8->layout;
	uint64_t stream = find_stream(heap->v8, heap->memory, pc - 1), object = stream;
	uint64_t offset = pc - 1 - stream - heap->v8->constants[STREAM_HEADER_SIZE];
	uint32_t size;

	if (layout->code_stream)
		object = v8_pointer(heap, stream, STREAM_CODE);
	if (!v8_is(heap, object, TYPE_CODE) ||
	    (layout->code_stream && v8_pointer(heap, object, layout->code_stream) != stream) ||
	    !process_memory_read(heap->memory, &size, sizeof(size), object + layout->code_size) ||
	    offset >= size)
		return (struct code){};
	return (struct code){ object, offset };
}

static uint64_t data_of(struct v8_heap *heap, struct code code)
{
	return v8_pointer(heap, code.object, heap->v8->layout.code_data);
}

static uint64_t deopt_entry(struct v8_heap *heap, struct code code, uint64_t index)
{
	return v8_object(v8_element(heap, data_of(heap, code), index));
}

static struct v8_origin origin_of(struct v8_heap *heap, struct code code)
{
	if (v8_is(heap, data_of(heap, code), TYPE_BYTECODE))
		return (struct v8_origin){ .bytecode = data_of(heap, code) };

	uint64_t shared = deopt_entry(heap, code, heap->v8->layout.deopt_shared);

	if (!v8_is(heap, shared, TYPE_SHARED))
		shared = v8_pointer(heap, shared, WRAPPER_SHARED);
	return (struct v8_origin){ .shared = v8_is(heap, shared, TYPE_SHARED) ? shared : 0 };
}

bool v8_code_origin(struct v8_heap *heap, uint64_t pc, struct v8_origin *origin)
{
	struct code code = find_code(heap, pc);

	*origin = origin_of(heap, code);
	return code.object;
}

bool v8_origin_is(struct v8_heap *heap, struct v8_origin origin, uint64_t shared)
{
	return origin.bytecode ? origin.bytecode == v8_function_bytecode(heap, shared) :
				 origin.shared == shared;
}

static struct v8_position position_in(struct v8_heap *heap, uint64_t table, int64_t offset)
{
	AUTO_VECTOR byte_vector copy = {};

	return v8_position_at(v8_bytes(heap, table, &copy), heap->v8->layout.major, offset);
}

static bool describe_bytecode(struct v8_heap *heap, uint64_t shared, int64_t offset,
			      struct language_frame *function)
{
	uint64_t bytecode = v8_function_bytecode(heap, shared);
	uint64_t table = v8_pointer(heap, bytecode, heap->v8->layout.bytecode_positions);
	bool is_inside = offset >= 0 && offset < v8_smi(v8_word(heap, bytecode, V8_LENGTH));

	return v8_function_describe(
		heap, shared, is_inside ? position_in(heap, table, offset).offset : V8_NO_POSITION,
		function);
}

size_t v8_name_interpreted(struct v8_heap *heap, struct runtime_frame frame,
			   struct language_frame *function)
{
	uint64_t shared = v8_frame_shared(frame), offset = frame.position & V8_NO_OFFSET;
	struct runtime_frame now =
		v8_interpreted_frame(shared, v8_function_stamp(heap, shared), offset);

	return now.position == frame.position &&
	       describe_bytecode(heap, shared, offset == V8_NO_OFFSET ? -1 : (int64_t)offset,
				 function);
}

static uint64_t table_of(struct v8_heap *heap, struct code code)
{
	return v8_pointer(heap, code.object, heap->v8->layout.code_data + sizeof(uint64_t));
}

static int64_t baseline_offset(struct v8_heap *heap, struct code code, uint64_t shared)
{
	AUTO_VECTOR byte_vector table = {}, bytes = {}, sizes = {};
	const struct v8 *v8 = heap->v8;
	uint64_t bytecode = v8_function_bytecode(heap, shared);

	return v8_baseline_offset(v8_bytes(heap, table_of(heap, code), &table),
				  v8_copy(heap->memory, bytecode + v8->layout.bytecode_data,
					  (uint32_t)v8_smi(v8_word(heap, bytecode, V8_LENGTH)),
					  &bytes),
				  v8_copy(heap->memory, v8->bytecode_sizes,
					  UINT64_C(3) * v8->layout.bytecode_count, &sizes),
				  code.offset);
}

static size_t describe_optimised(struct v8_heap *heap, struct code code, uint64_t shared,
				 struct language_frame *functions)
{
	const struct v8_layout *layout = &heap->v8->layout;
	AUTO_VECTOR byte_vector copy = {};
	struct v8_position position = position_in(heap, table_of(heap, code), (int64_t)code.offset);
	struct cursor calls =
		v8_bytes(heap, deopt_entry(heap, code, layout->deopt_shared + 1), &copy);
	uint64_t literals = deopt_entry(heap, code, layout->deopt_literals);
	size_t count = 0;

	for (; position.call >= 0; count++) {
		struct inlined_call call;

		if (count == MAX_INLINED_FUNCTIONS - 1 ||
		    (size_t)position.call >= calls.left / sizeof(call))
			return 0;
		memcpy(&call, calls.at + position.call * sizeof(call), sizeof(call));

		uint64_t callee = call.literal < 0 ?
					  shared :
					  v8_object(v8_element(heap, literals, call.literal));

		if (!v8_function_describe(heap, callee, position.offset, &functions[count]))
			return 0;
		position = v8_position_of(call.position);
	}
	return v8_function_describe(heap, shared, position.offset, &functions[count]) ? count + 1 :
											0;
}

size_t v8_name_compiled(struct v8_heap *heap, struct runtime_frame frame,
			struct language_frame functions[MAX_INLINED_FUNCTIONS])
{
	uint64_t shared = v8_frame_shared(frame), pc = v8_frame_pc(frame);
	struct runtime_frame now = v8_compiled_frame(shared, v8_function_stamp(heap, shared), pc,
						     v8_word(heap, pc, 0));

	if (now.id != frame.id)
		return 0;

	struct code code = now.position == frame.position ? find_code(heap, pc) : (struct code){};
	struct v8_origin origin = origin_of(heap, code);

	if (!v8_origin_is(heap, origin, shared))
		return v8_function_describe(heap, shared, V8_NO_POSITION, functions);
	if (origin.bytecode)
		return describe_bytecode(heap, shared, baseline_offset(heap, code, shared),
					 functions);
	return describe_optimised(heap, code, shared, functions);
}
