// SPDX-License-Identifier: BSD-2-Clause
/*
 * Stubs are simple enough to read. We go through the instructions in order, tracking the stack's
 * height, and take whatever follows a jump or a return for the start of a function. That guess is
 * then checked: every branch must arrive at the height that its target was given, and every
 * return must find the stack empty. One doubt rejects the whole stretch. Each step is also checked
 * when it is taken, except in a PLT, whose code the ABI fixes and every program runs.
 */
#include "user/unwind/stubs.h"

#include <errno.h>

#include "base/text.h"
#include "base/util.h"
#include "user/decode/instruction.h"
#include "user/unwind/arch.h"
#include "user/unwind/derive.h"
#include "user/unwind/prologues.h"

/* Anything longer is a program without unwind data, not a stub. */
#define MAX_STUBS_SIZE (256 * KIB)

/* Debian's libnode has 30,000 entries of 16 bytes. */
#define MAX_PLT_SIZE	   (4 * MIB)
#define MAX_PLT_ENTRY_SIZE 32

/* V8's builtins take over a megabyte. No file has that much assembly in one piece. */
#define MIN_GENERATED_SIZE (768 * KIB)

/* A trampoline has an instruction of padding before it, and may have one after it. */
#define MAX_TRAMPOLINE_SIZE 32

struct step {
	uint64_t offset, target;
	enum flow flow;
	struct unwind_rule rule;
};

typedef VECTOR(struct step) step_list;

/* Returns -EINVAL for code that does not look like a series of simple functions. */
static int decode(const uint8_t *code, size_t size, struct unwind_rule rule, step_list *steps)
{
	const struct unwind_rule leaf = arch_leaf_rule();
	struct cursor cursor = cursor_over(code, size);
	size_t finished = 0; /* the steps up to the end of the last function, and its padding */

	steps->count = 0;
	while (cursor.left) {
		struct step step = { .offset = size - cursor.left, .rule = rule };
		struct stub_instruction instruction;
		bool has_frame = !rules_equal(&rule, &leaf);

		if (!arch_decode(&cursor, &rule, &instruction) ||
		    (instruction.flow == FLOW_RETURN && has_frame) ||
		    (instruction.flow == FLOW_CALL && !has_frame))
			return -EINVAL;
		step.flow = instruction.flow;
		step.target = size - cursor.left + instruction.target;
		if (vector_push(steps, step))
			return -ENOMEM;
		if (step.flow == FLOW_JUMP || step.flow == FLOW_INDIRECT_JUMP ||
		    step.flow == FLOW_RETURN) {
			rule = leaf;
			finished = steps->count;
		} else if (step.flow == FLOW_PADDING && finished + 1 == steps->count) {
			finished++;
		}
	}

	/* What runs off the end is no function. In a vDSO, it is the kernel's spare code. */
	for (size_t i = finished; i < steps->count; i++)
		steps->items[i].rule = (struct unwind_rule){ .kind = RULE_FRAME_POINTER };
	return 0;
}

/* A branch that disagrees with its target, or NULL. One that leaves must be a tail call. */
static const struct step *find_bad_branch(const step_list *steps, size_t size)
{
	const struct unwind_rule leaf = arch_leaf_rule();

	vector_for_each(step, steps) {
		if (step->flow != FLOW_BRANCH && step->flow != FLOW_JUMP)
			continue;

		size_t at = bisect(i, steps->count, steps->items[i].offset >= step->target);
		bool lands = at < steps->count && steps->items[at].offset == step->target;

		if (lands ? !rules_equal(&step->rule, &steps->items[at].rule) :
			    step->target < size || !rules_equal(&step->rule, &leaf))
			return step;
	}
	return NULL;
}

static int analyse(const uint8_t *code, size_t size, step_list *steps)
{
	int err = decode(code, size, arch_leaf_rule(), steps);
	const struct step *bad = err ? NULL : find_bad_branch(steps, size);

	/* The head of a PLT is not called: its entries jump there, having pushed a word. */
	if (bad && bad->target == 0) {
		err = decode(code, size, bad->rule, steps);
		bad = err ? NULL : find_bad_branch(steps, size);
	}
	return bad ? -EINVAL : err;
}

/* Linkers have .plt, .plt.got, .plt.sec and .iplt. */
static bool is_plt(const struct elf_file *elf, uint64_t start, uint64_t end)
{
	vector_for_each(section, &elf->sections)
		if (start >= section->header.sh_addr &&
		    end - section->header.sh_addr <= section->header.sh_size &&
		    (starts_with(section->name, ".plt") || !strcmp(section->name, ".iplt")))
			return true;
	return false;
}

static bool is_long_plt(const struct elf_file *elf, uint64_t start, uint64_t end)
{
	return end - start > CHUNK_SIZE && is_plt(elf, start, end);
}

static int read_code(const struct elf_file *elf, uint64_t start, uint64_t end, uint8_t **code)
{
	if (end - start > (is_long_plt(elf, start, end) ? MAX_PLT_SIZE : MAX_STUBS_SIZE))
		return -EFBIG;
	*code = malloc(end - start);
	return *code ? elf_file_read(elf, start, *code, end - start) : -ENOMEM;
}

static int describe_others(struct bare_code *bare, uint64_t start, uint64_t end, struct rows *rows)
{
	if (bare->has_generated_code && end - start >= MIN_GENERATED_SIZE)
		return rows_add_kind(rows, start, RULE_FRAME_POINTER);
	if (!instruction_is_prepared())
		return prologues_describe(bare->references.elf, start, end, rows);
	return derive_rows(&bare->references, (struct code_range){ start, end }, rows);
}

static int describe_functions(struct bare_code *bare, uint64_t start, uint64_t end,
			      struct rows *rows)
{
	const struct elf_file *elf = bare->references.elf;

	if (start >= end || start >= rows->end || end <= rows->start)
		return 0;

	/* On arm64, no entry of a PLT pushes anything or leads to another, so any part will do. */
	if (elf->header.e_machine == EM_AARCH64 && is_long_plt(elf, start, end)) {
		start = MAX(start, rows->start);
		end = MIN(end, rows->end + MAX_PLT_ENTRY_SIZE);
	}

	AUTO_VECTOR step_list steps = {};
	AUTO_FREE uint8_t *code = NULL;
	int err = read_code(elf, start, end, &code) ?: analyse(code, end - start, &steps);

	if (err)
		return err == -ENOMEM ? err : describe_others(bare, start, end, rows);

	/* The padding between two functions never runs, and is not worth a row. */
	size_t first = 0;

	while (first < steps.count && steps.items[first].flow == FLOW_PADDING)
		first++;
	if (first == steps.count)
		return 0;

	const uint8_t check = is_plt(elf, start, end) ? 0 : EXTRA_CHECK;

	vector_for_each(step, &steps) {
		step->rule.extras |= step->rule.kind == RULE_CFA ? check : 0;
		err = err ?: rows_add(rows, start + step->offset, &step->rule);
	}
	return err;
}

/* The bytes between two sections are not code. */
static int describe_sections(struct bare_code *bare, uint64_t start, uint64_t end,
			     struct rows *rows)
{
	bool in_a_section = false;

	vector_for_each(section, &bare->references.elf->sections) {
		const GElf_Shdr *header = &section->header;
		uint64_t from = MAX(start, header->sh_addr),
			 to = MIN(end, header->sh_addr + header->sh_size);

		if (!(header->sh_flags & SHF_EXECINSTR) || from >= to)
			continue;
		if (describe_functions(bare, from, to, rows))
			return -ENOMEM;
		start = to;
		in_a_section = true;
	}
	return in_a_section ? 0 : describe_functions(bare, start, end, rows);
}

/* The address of the first trampoline in [@start, @end), or 0. */
static uint64_t find_trampoline(const struct elf_file *elf, uint64_t start, uint64_t end)
{
	AUTO_FREE uint8_t *code = NULL;

	if (start + arch_sigreturn_size > end || read_code(elf, start, end, &code))
		return 0;

	const uint8_t *found = memmem(code, end - start, arch_sigreturn_code, arch_sigreturn_size);

	return found ? start + (found - code) : 0;
}

bool stubs_is_trampoline(const struct elf_file *elf, uint64_t start, uint64_t end)
{
	return end - start <= MAX_TRAMPOLINE_SIZE && find_trampoline(elf, start, end);
}

int stubs_describe(struct bare_code *bare, uint64_t start, uint64_t end, struct rows *rows)
{
	uint64_t near_start = rows->start - MIN(rows->start, MAX_TRAMPOLINE_SIZE);
	uint64_t trampoline = find_trampoline(bare->references.elf, MAX(start, near_start),
					      MIN(end, rows->end + MAX_TRAMPOLINE_SIZE));

	if (!trampoline)
		return describe_sections(bare, start, end, rows);

	/* A return address is looked up one byte early, and a syscall leaves the pc behind. */
	uint64_t from = MAX(start, trampoline - 1), to = trampoline + arch_sigreturn_size;

	int err = describe_sections(bare, start, trampoline, rows);

	err = err ?: rows_add_kind(rows, from, RULE_SIGNAL);
	return err ?: describe_sections(bare, to, end, rows);
}
