// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/heap/searches.h"

#include <fnmatch.h>

#include "base/elf/elf_symbols.h"
#include "base/util.h"
#include "bpf/shared/usdt_layout.h"
#include "user/capture/heap/go_heap.h"
#include "user/capture/usdt/usdt_note.h"
#include "user/runtime/machine_code.h"
#include "user/runtime/registry.h"
#include "user/trace/exits.h"

#define NO_ARGUMENT (-1)

/* The names are globs, and the numbers are those of the arguments. malloc() has to be first. */
static const struct allocator_function {
	const char *name;
	enum probe_kind kind;
	int block, size, count;
} allocating[] = {
	{ "malloc", PROBE_ALLOCATOR_CALL, NO_ARGUMENT, 0, NO_ARGUMENT },
	{ "calloc", PROBE_ALLOCATOR_CALL, NO_ARGUMENT, 1, 0 },
	{ "realloc", PROBE_ALLOCATOR_CALL, 0, 1, NO_ARGUMENT },
	{ "aligned_alloc", PROBE_ALLOCATOR_CALL, NO_ARGUMENT, 1, NO_ARGUMENT },
	{ "memalign", PROBE_ALLOCATOR_CALL, NO_ARGUMENT, 1, NO_ARGUMENT },
	{ "posix_memalign", PROBE_MEMALIGN_CALL, 0, 2, NO_ARGUMENT },
	{ "valloc", PROBE_ALLOCATOR_CALL, NO_ARGUMENT, 0, NO_ARGUMENT },
	{ "mallocx", PROBE_ALLOCATOR_CALL, NO_ARGUMENT, 0, NO_ARGUMENT },
	{ "rallocx", PROBE_ALLOCATOR_CALL, 0, 1, NO_ARGUMENT },
	{ "_Zn[wa]m", PROBE_ALLOCATOR_CALL, NO_ARGUMENT, 0, NO_ARGUMENT },
	{ "_Zn[wa]m[RS]*_t", PROBE_ALLOCATOR_CALL, NO_ARGUMENT, 0, NO_ARGUMENT },
};

/* An allocator can have C++'s operators, and other ways to free, that do not call free(). */
static const char *const freeing[] = { "_Zd[la]Pv", "_Zd[la]Pvm", "_Zd[la]Pv*St*_t",
				       "dallocx",   "sdallocx",	  "free_*sized",
				       "free" };

static int add_notes(const struct elf_file *elf, const char *name, enum probe_kind kind,
		     size_t arguments, struct probe_findings *findings)
{
	for (struct usdt_note note = {}; usdt_note_next(elf, HEAP_PROVIDER, name, &note);) {
		struct probe_place place = { note.offset, note.semaphore, { .kind = kind } };

		if (!usdt_parse_arguments(note.arguments, place.meaning.arguments, arguments))
			return -ENOEXEC;
		if (findings->places.count == MAX_PROBE_PLACES)
			return -E2BIG;
		if (vector_push(&findings->places, place))
			return -ENOMEM;
	}
	return 0;
}

/* The probes on frees are set first, so that no block is seen without its end. */
int search_sampled_allocations(const struct elf_file *elf, struct probe_findings *findings)
{
	if (!machine_code_is_ours(elf))
		return 0;
	findings->go_heap = go_heap_find(elf);
	return add_notes(elf, HEAP_FREE_PROBE, PROBE_SAMPLED_FREE, 1, findings) ?:
		       add_notes(elf, HEAP_ALLOC_PROBE, PROBE_SAMPLED_BLOCK, 3, findings);
}

static struct probe_argument in_register(unsigned int reg)
{
	return (struct probe_argument){ .form = ARGUMENT_REGISTER, .reg = reg, .size = 8 };
}

static struct probe_argument argument_or(int number, int64_t otherwise)
{
	return number == NO_ARGUMENT ? (struct probe_argument){ .value = otherwise, .size = 8 } :
				       in_register(saved_argument(number));
}

static int add_place(const struct elf_file *elf, uint64_t address, struct probe_meaning meaning,
		     struct probe_findings *findings)
{
	struct probe_place place = { machine_code_range(elf, address, 1).offset,
				     .meaning = meaning };

	vector_for_each(other, &findings->places)
		if (other->offset == place.offset)
			return 0;
	return place.offset ? vector_push(&findings->places, place) : 0;
}

int search_runtime_hooks(const struct elf_file *elf, struct probe_findings *findings)
{
	int err = 0;

	for_each_runtime(number) {
		struct allocation_hook hooks[MAX_ALLOCATION_HOOKS];
		size_t count =
			registry[number]->find_allocation_hooks && machine_code_is_ours(elf) ?
				registry[number]->find_allocation_hooks(elf, hooks) :
				0;

		for (const struct allocation_hook *hook = hooks; !err && hook < hooks + count;
		     hook++)
			err = add_place(elf, hook->address,
					(struct probe_meaning){ PROBE_TLAB_REFILL,
								number,
								{ argument_or(hook->type, 0),
								  argument_or(hook->size, 0),
								  argument_or(hook->bytes, 0) } },
					findings);
	}
	return err ?: findings->places.count ? 0 : -ENOKEY;
}

static bool has_malloc(const struct elf_file *elf)
{
	struct elf_symbol wanted = { .name = allocating[0].name };

	elf_symbols_find(elf, SHT_DYNSYM, &wanted, 1);
	if (!wanted.is_found)
		elf_symbols_find(elf, SHT_SYMTAB, &wanted, 1);
	return wanted.is_found;
}

/* Whether @symbol fits @glob, and its function can take probes. */
static bool is_wanted(struct object *object, const struct code_symbol *symbol, const char *glob)
{
	const char *obstacle;

	return !fnmatch(glob, symbol->name, 0) &&
	       !exits_check(object, symbol->address, &obstacle) && !obstacle;
}

static bool can_probe(struct object *object, const char *name)
{
	vector_for_each(symbol, &object->symbols)
		if (is_wanted(object, symbol, name))
			return true;
	return false;
}

/* A round for each function leaves malloc()'s probes first in the list. */
static int plan_calls(struct object *object)
{
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(allocating); i++) {
		vector_for_each(symbol, &object->symbols)
			if (!err && is_wanted(object, symbol, allocating[i].name))
				err = hashmap_find(&object->traced, symbol->address) ?
					      0 :
					      hashmap_put(&object->traced, symbol->address, i);
		err = err ?: exits_add_probes(object, MAX_PROBE_PLACES);
	}
	return err;
}

static struct probe_meaning meaning_of(const struct trace_probe *probe)
{
	const struct allocator_function *function = &allocating[probe->function];

	if (probe->roles & PROBE_ENTRY)
		return (struct probe_meaning){ function->kind,
					       .arguments = { argument_or(function->block, 0),
							      argument_or(function->size, 0),
							      argument_or(function->count, 1) } };
	if (probe->roles & PROBE_RETURN)
		return (struct probe_meaning){ PROBE_ALLOCATOR_RETURN,
					       .arguments = { in_register(SAVED_RESULT) } };
	return (struct probe_meaning){ probe->roles & PROBE_LEAVE ? PROBE_ALLOCATOR_LEAVES : 0,
				       .arguments = { argument_or(0, 0) } };
}

static int add_free(struct object *object, uint64_t address, struct probe_findings *findings)
{
	CLEANUP(code_deinit) struct code code = {};
	struct code_range range;

	if (!object_function_at(object, address, &range) || object_decode(object, range, &code))
		return 0;
	return add_place(
		object->elf, code_place_for_probe(&code, 0)->address,
		(struct probe_meaning){ PROBE_FREE_CALL, .arguments = { argument_or(0, 0) } },
		findings);
}

/*
 * A return probe would change the program's stack, so the returns get plain probes, as in `trace`.
 * The probes that are hit most come last, and so are the first to be removed.
 */
static int add_allocator(struct object *object, struct probe_findings *findings)
{
	if (!can_probe(object, "malloc") || !can_probe(object, "free"))
		return -ENOKEY;

	/* musl's malloc() only jumps to code of which a stripped file says nothing. */
	object->guesses_ends = true;

	int err = plan_calls(object);

	for (size_t i = object->probes.count; !err && i--;) {
		struct probe_meaning meaning = meaning_of(&object->probes.items[i].probe);

		if (meaning.kind)
			err = add_place(object->elf, object->probes.items[i].address, meaning,
					findings);
	}
	for (size_t i = 0; i < ARRAY_SIZE(freeing); i++)
		vector_for_each(symbol, &object->symbols)
			if (!err && is_wanted(object, symbol, freeing[i]))
				err = add_free(object, symbol->address, findings);
	return err;
}

int search_allocator(const struct elf_file *elf, struct probe_findings *findings)
{
	struct object *object;

	if (!has_malloc(elf) || object_open(elf->fd, elf->fd, "", &object))
		return 0;

	int err = add_allocator(object, findings);

	object_close(object);
	return err;
}
