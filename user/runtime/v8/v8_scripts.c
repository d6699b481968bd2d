// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/v8/v8_scripts.h"

#include "base/util.h"
#include "user/runtime/v8/v8_isolate.h"
#include "user/runtime/v8/v8_notes.h"

#define LIST_BLOCK 1024

#define SCRIPT_SOURCE	   8
#define SCRIPT_LINE_OFFSET 24

/*
 * V8 does not work out where a script's lines end until it has to, so they are counted here. The
 * lines before every so many code units are kept, and the rest are counted each time.
 */
#define LINE_BLOCK 1024

/* This keeps a script's counts within 256 KiB. */
#define MAX_POSITION (64 * MIB)

static struct noted_script *know(struct v8_heap *heap, uint64_t script)
{
	uint64_t id = v8_word(heap, script, V8_SCRIPT_ID);
	struct noted_script *known =
		&v8_notes.scripts[(uint32_t)v8_smi(id) % ARRAY_SIZE(v8_notes.scripts)];

	if (known->address != script || known->id != id)
		known->breaks.count = 0;
	known->address = script;
	known->id = id;
	return known;
}

/* New scripts are at the end, and are the likeliest to be looked for. */
static uint32_t find_in_list(const struct process_memory *memory, struct v8_scripts list,
			     uint64_t wanted)
{
	uint64_t block[LIST_BLOCK];

	for (uint32_t end = list.count, start; end; end = start) {
		start = end - MIN(end, LIST_BLOCK);
		process_memory_read(UNCACHED(memory), block, (end - start) * sizeof(*block),
				    list.first + start * sizeof(*block));
		for (uint32_t i = start; i < end; i++)
			if (block[i - start] == wanted)
				return i;
	}
	return list.count;
}

static bool is_listed(struct v8_heap *heap, struct v8_scripts list, uint32_t index, uint64_t wanted)
{
	return index < list.count && v8_word(heap, list.first, index * sizeof(wanted)) == wanted;
}

bool v8_script_is_alive(struct v8_heap *heap, uint64_t script)
{
	struct v8_scripts list = v8_isolate_scripts(heap, script);
	struct noted_script *known = know(heap, script);
	uint64_t wanted = script | V8_WEAK_TAG;

	if (is_listed(heap, list, known->index, wanted))
		return true;
	known->index = find_in_list(heap->memory, list, wanted);
	return is_listed(heap, list, known->index, wanted);
}

/* A line ends with LF, CR, CR LF, or one of Unicode's two separators. Returns -1 for a failure. */
static int count_breaks(const struct process_memory *memory, struct v8_span source, uint32_t first,
			uint32_t count)
{
	uint16_t units[LINE_BLOCK + 1];
	int breaks = 0;

	units[count] = 0;
	if (!v8_span_read(memory, source, first, MIN(count + 1, source.length - first), units))
		return -1;
	for (size_t i = 0; i < count; i++)
		breaks += units[i] == '\n' || (units[i] == '\r' && units[i + 1] != '\n') ||
			  (units[i] | 1) == 0x2029;
	return breaks;
}

int64_t v8_script_line(struct v8_heap *heap, uint64_t script, uint32_t position)
{
	struct v8_span source = v8_string_span(heap, v8_pointer(heap, script, SCRIPT_SOURCE));
	struct noted_script *known = know(heap, script);
	size_t block = MIN(position / LINE_BLOCK, known->breaks.count);

	if (!source.width || position > source.length || position >= MAX_POSITION)
		return 0;
	for (uint32_t breaks = block ? known->breaks.items[block - 1] : 0;; block++) {
		uint32_t count = MIN(position - block * LINE_BLOCK, LINE_BLOCK);
		int more = count_breaks(heap->memory, source, block * LINE_BLOCK, count);

		if (more < 0)
			return 0;
		breaks += more;
		if (count < LINE_BLOCK)
			return INT64_C(1) + breaks +
			       v8_smi(v8_word(heap, script, SCRIPT_LINE_OFFSET));
		if (vector_push(&known->breaks, breaks))
			return 0;
	}
}
