// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/references.h"

#include "base/elf/elf_symbols.h"
#include "base/util.h"
#include "user/unwind/arch.h"

#define SCAN_BLOCK (64 * KIB)

/* 16 MiB of compiled code has half as many. */
#define MAX_BRANCHES MIB
#define MAX_SYMBOLS  (2 * MIB)

/* Decoding x86-64 from the middle of an instruction falls into step within this many bytes. */
#define SYNC_DISTANCE 32

/* No function is aligned to more. */
#define MAX_PADDING 128

/* So many of the branches to one target are looked at. */
#define MAX_WITNESSES 24

void references_deinit(struct references *references)
{
	vector_deinit(&references->symbols);
	vector_deinit(&references->branches);
}

bool references_decode(const struct references *references, uint64_t address, struct effect *effect)
{
	const GElf_Phdr *segment = elf_file_segment_at(references->elf, address);
	uint8_t code[EFFECT_MAX_SIZE];

	if (!segment || !(segment->p_flags & PF_X))
		return false;

	size_t size = MIN(sizeof(code), segment->p_filesz - (address - segment->p_vaddr));

	return !elf_file_read(references->elf, address, code, size) &&
	       effect_decode(code, size, address, effect);
}

static uint64_t skip_padding(const struct references *references, uint64_t address)
{
	uint64_t next = address;
	struct effect effect;

	while (next - address < MAX_PADDING && references_decode(references, next, &effect) &&
	       effect.flow == FLOW_PADDING)
		next += effect.size;
	return next;
}

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* The cold part of a function has a symbol too, but it begins with a frame. */
static int read_symbols(struct references *references)
{
	struct elf_symbols symbols;
	GElf_Sym symbol;

	references->symbols.count = 0;
	elf_symbols_start_fullest(&symbols, references->elf);
	while (references->symbols.count < MAX_SYMBOLS && elf_symbols_next(&symbols, &symbol)) {
		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
		    !code_range_has(references->scanned, symbol.st_value) ||
		    (GELF_ST_BIND(symbol.st_info) == STB_LOCAL &&
		     strstr(elf_symbols_name(&symbols, &symbol), ".cold")))
			continue;
		if (vector_push(&references->symbols, symbol.st_value))
			return -ENOMEM;
	}
	if (vector_push(&references->symbols, references->elf->header.e_entry))
		return -ENOMEM;
	vector_sort(&references->symbols, compare_addresses);
	return 0;
}

/* Adds the branches that start in the first SCAN_BLOCK bytes of @code. */
static int scan_block(struct references *references, const GElf_Phdr *segment, const uint8_t *code,
		      size_t size, uint64_t address)
{
	struct long_branch branch;

	for (size_t at = 0; effect_find_branch(code + at, size - at, address + at, &branch);) {
		at = branch.source + 1 - address;
		if (at > SCAN_BLOCK)
			break;
		if (branch.target - segment->p_vaddr < segment->p_filesz &&
		    (branch.is_call ||
		     magnitude((int64_t)(branch.target - branch.source)) >= FAR_JUMP) &&
		    vector_push(&references->branches, branch))
			return -ENOMEM;
	}
	return 0;
}

static int compare_branches(const void *left, const void *right)
{
	const struct long_branch *a = left, *b = right;

	return COMPARE(a->target, b->target) ?: COMPARE(a->source, b->source);
}

int references_scan(struct references *references, struct code_range range)
{
	if (range.start >= references->scanned.start && range.end <= references->scanned.end)
		return 0;

	const GElf_Phdr *segment = elf_file_segment_at(references->elf, range.start);
	AUTO_FREE uint8_t *code = malloc(SCAN_BLOCK + EFFECT_MAX_SIZE);

	references->scanned = range;
	references->branches.count = 0;

	int err = code ? read_symbols(references) : -ENOMEM;

	for (uint64_t done = 0; !err && segment && done < range.end - range.start &&
				references->branches.count < MAX_BRANCHES;
	     done += SCAN_BLOCK) {
		size_t size = MIN(SCAN_BLOCK + EFFECT_MAX_SIZE, range.end - range.start - done);

		if (elf_file_read(references->elf, range.start + done, code, size))
			break;
		err = scan_block(references, segment, code, size, range.start + done);
	}
	vector_sort(&references->branches, compare_branches);
	return err;
}

size_t references_search(const struct references *references, uint64_t address)
{
	return bisect(i, references->branches.count,
		      references->branches.items[i].target >= address);
}

static size_t search_symbols(const struct references *references, uint64_t address)
{
	return bisect(i, references->symbols.count, references->symbols.items[i] >= address);
}

/* An even selection of the branches to one target. */
struct witnesses {
	size_t next, end, stride;
};

static struct witnesses find_witnesses(const struct references *references, uint64_t target)
{
	struct witnesses found = { references_search(references, target),
				   references_search(references, target + 1), 1 };

	found.stride += (found.end - found.next) / MAX_WITNESSES;
	return found;
}

static const struct long_branch *next_witness(const struct references *references,
					      struct witnesses *witnesses)
{
	size_t index = witnesses->next;

	witnesses->next += witnesses->stride;
	return index < witnesses->end ? &references->branches.items[index] : NULL;
}

/* The scan takes any bytes for a branch, also those in the middle of another instruction. */
static bool is_instruction(const struct references *references, uint64_t address)
{
	uint64_t at = address - MIN(address, arch_code_alignment > 1 ? 0 : SYNC_DISTANCE);
	struct effect effect;

	while (at < address)
		at += references_decode(references, at, &effect) ? effect.size : 1;
	return at == address;
}

static bool has_symbol(const struct references *references, uint64_t address)
{
	size_t i = search_symbols(references, address);

	return i < references->symbols.count && references->symbols.items[i] == address;
}

bool references_is_start(const struct references *references, uint64_t address)
{
	unsigned int calls = 0;
	uint64_t source = 0;
	struct witnesses witnesses = find_witnesses(references, address);

	for (const struct long_branch *branch; (branch = next_witness(references, &witnesses));) {
		calls += branch->is_call;
		source = branch->is_call ? branch->source : source;
	}

	/* Two stray runs of bytes hardly ever agree on a target. */
	return calls > 1 || has_symbol(references, address) ||
	       (calls && is_instruction(references, source));
}

uint64_t references_first_start(const struct references *references, struct code_range range)
{
	size_t symbol = search_symbols(references, range.start);

	if (symbol < references->symbols.count)
		range.end = MIN(range.end, references->symbols.items[symbol]);
	for (size_t i = references_search(references, range.start),
		    end = references_search(references, range.end);
	     i < end; i = references_search(references, references->branches.items[i].target + 1))
		if (references_is_start(references, references->branches.items[i].target))
			return references->branches.items[i].target;
	return range.end;
}

uint64_t references_last_start(const struct references *references, struct code_range range)
{
	size_t symbol = search_symbols(references, range.end);

	if (symbol)
		range.start = MAX(range.start, references->symbols.items[symbol - 1]);
	for (size_t i = references_search(references, range.end),
		    first = references_search(references, range.start);
	     i > first; i = references_search(references, references->branches.items[i - 1].target))
		if (references_is_start(references, references->branches.items[i - 1].target))
			return references->branches.items[i - 1].target;
	return range.start;
}

bool references_is_far_target(const struct references *references, uint64_t address)
{
	struct witnesses witnesses = find_witnesses(references, address);

	for (const struct long_branch *branch; (branch = next_witness(references, &witnesses));)
		if (!branch->is_call)
			return true;
	return false;
}

/* The next instruction after a call, or 0. */
static uint64_t after(const struct references *references, uint64_t call)
{
	struct effect effect;

	return references_decode(references, call, &effect) ? call + effect.size : 0;
}

static bool is_end_of_function(const struct references *references, uint64_t address)
{
	struct effect effect;

	return !references_decode(references, address, &effect) || effect.flow == FLOW_TRAP ||
	       references_is_start(references, address);
}

/*
 * A call that returns is hardly ever the last instruction of a function. It may come before
 * padding, or before the target of a far jump, but most such calls do not.
 */
bool references_never_returns(const struct references *references, uint64_t callee)
{
	unsigned int calls = 0, last = 0, maybe_last = 0;
	struct witnesses witnesses = find_witnesses(references, callee);

	for (const struct long_branch *branch; (branch = next_witness(references, &witnesses));) {
		if (!branch->is_call)
			continue;

		uint64_t end = after(references, branch->source);
		uint64_t next = skip_padding(references, end);

		calls++;
		last += is_end_of_function(references, next);
		maybe_last += next != end || references_is_far_target(references, next);
	}
	return (last && last * 8 >= calls) || (maybe_last > 1 && maybe_last * 2 >= calls);
}
