// SPDX-License-Identifier: BSD-2-Clause
#include "user/trace/landings.h"

#include "base/text.h"
#include "base/util.h"

/* Code is searched this much at a time, and no call instruction is longer than the overlap. */
#define CHUNK	(1 * MIB)
#define OVERLAP 8

/* Every stub's size is a multiple of this. */
#define STUB_ALIGNMENT 8

struct search {
	struct object *object;
	struct hashmap callees; /* their addresses */
	uint64_t done_to;	/* the end of the last function that was decoded */
	size_t *room;
};

static int add_name(struct interner *names, const char *symbol)
{
	return interner_add(names, symbol, strcspn(symbol, "@")) < 0 ? -ENOMEM : 0;
}

static bool has_name(const struct interner *names, const char *symbol)
{
	return symbol && interner_find(names, symbol, strcspn(symbol, "@")) >= 0;
}

int landings_name_open(const struct object *object, struct interner *names)
{
	vector_for_each(symbol, &object->symbols)
		if (hashmap_find(&object->open, symbol->address) && add_name(names, symbol->name))
			return -ENOMEM;
	return 0;
}

int landings_name_catchers(struct interner *names)
{
	static const char *const catchers[] = { "setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp",
						"__cxa_begin_catch" };
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(catchers); i++)
		err = add_name(names, catchers[i]);
	return err;
}

static int find_callees(struct object *object, const struct interner *names,
			struct hashmap *callees)
{
	vector_for_each(symbol, &object->symbols)
		if (has_name(names, symbol->name) && hashmap_put(callees, symbol->address, true))
			return -ENOMEM;
	vector_for_each(section, &object->elf->sections) {
		uint64_t start = section->header.sh_addr;

		if (!starts_with(section->name, ".plt") ||
		    section->header.sh_size > (uint64_t)object->status.st_size)
			continue;
		for (uint64_t at = 0; at < section->header.sh_size; at += STUB_ALIGNMENT)
			if (has_name(names, plt_target(&object->plt, start + at)) &&
			    hashmap_put(callees, start + at, true))
				return -ENOMEM;
	}
	return 0;
}

/* The bytes at @address look like a call. Only decoding from the function's start can tell. */
static int search_function(struct search *search, uint64_t address)
{
	CLEANUP(code_deinit) struct code code = {};
	struct code_range range;

	if (!object_function_at(search->object, address, &range))
		return 0;
	search->done_to = range.end;

	int err = object_decode(search->object, range, &code);

	for (size_t i = 1; !err && i < code.instructions.count; i++) {
		const struct instruction *next = &code.instructions.items[i], *call = next - 1;

		if (call->kind != INSTRUCTION_CALL || !next->takes_probe ||
		    !hashmap_find(&search->callees, call->target))
			continue;
		if (!*search->room)
			return -E2BIG;
		--*search->room;
		err = object_add_probe(search->object, next->address, PROBE_RESUME) ? 0 : -ENOMEM;
	}
	return err == -EILSEQ ? 0 : err;
}

static int search_segment(struct search *search, const GElf_Phdr *segment)
{
	AUTO_FREE uint8_t *bytes = malloc(CHUNK + OVERLAP);
	int err = bytes ? 0 : -ENOMEM;

	search->done_to = 0;
	for (uint64_t done = 0; !err && done < segment->p_filesz; done += CHUNK) {
		size_t size = MIN(CHUNK + OVERLAP, segment->p_filesz - done);
		uint64_t start = segment->p_vaddr + done;

		if (elf_file_read(search->object->elf, start, bytes, size))
			break;
		for (size_t at = 0; !err && at < MIN(size, CHUNK); at++) {
			uint64_t callee = instruction_may_call(bytes + at, size - at, start + at);

			if (callee && start + at >= search->done_to &&
			    hashmap_find(&search->callees, callee))
				err = search_function(search, start + at);
		}
	}
	return err;
}

int landings_add_probes(struct object *object, const struct interner *names, size_t *room)
{
	struct search search = { .object = object };
	int err = find_callees(object, names, &search.callees);

	search.room = room;
	vector_for_each(segment, &object->elf->segments)
		if (!err && search.callees.count && segment->p_type == PT_LOAD &&
		    segment->p_flags & PF_X)
			err = search_segment(&search, segment);
	hashmap_deinit(&search.callees);
	return err;
}
