// SPDX-License-Identifier: BSD-2-Clause
/*
 * derived_rows FILE BARE_FILE
 *
 * Compares the rows that are derived for BARE_FILE, a copy of FILE with its unwind data hidden,
 * with those that the compiler has put in FILE. It reads the addresses of the instructions from
 * standard input, in order and in hexadecimal, each followed by "c" for a call or else "-". For
 * each that the compiler has described, it prints the address and a verdict:
 *
 *	right		the two rules are the same
 *	right-marked	they are, but a stack would get a [gap] there
 *	marked		they are not, and a stack would get a [gap] or be [incomplete]
 *	other-way	they find the CFA through different registers, so they cannot be compared
 *	wrong		they are not, and nothing says so
 */
#include <fcntl.h>
#include <inttypes.h>

#include "base/util.h"
#include "user/decode/instruction.h"
#include "user/unwind/describe.h"

struct subject {
	struct elf_file *elf;
	struct unwind_data *data;
	struct rows rows;
	uint64_t chunk;
};

static bool open_subject(struct subject *subject, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	*subject = (struct subject){ .chunk = UINT64_MAX };
	return !elf_file_open(fd, &subject->elf) && !unwind_data_open(subject->elf, &subject->data);
}

static void close_subject(struct subject *subject)
{
	vector_deinit(&subject->rows.list);
	unwind_data_close(subject->data);
	elf_file_close(subject->elf);
}

static const struct unwind_rule *rule_at(struct subject *subject, uint64_t address)
{
	const GElf_Phdr *segment = elf_file_segment_at(subject->elf, address);
	uint64_t offset = segment ? address - segment->p_vaddr + segment->p_offset : 0;
	struct rows *rows = &subject->rows;

	if (subject->chunk != (offset & -CHUNK_SIZE)) {
		subject->chunk = offset & -CHUNK_SIZE;
		rows->list.count = 0;
		if (describe_chunk(subject->data, subject->chunk, rows))
			exit(1);
	}

	size_t after =
		bisect(i, rows->list.count, rows->list.items[i].address > offset % CHUNK_SIZE);

	return &rows->list.items[after - 1].rule;
}

static int64_t slot_of(const struct unwind_rule *rule, unsigned int index)
{
	return rule->save_offset + INT64_C(8) * rule->saved[index];
}

/*
 * Between a register's push and its first change, and after its pop, both the register and its slot
 * are right. Compilers differ in which they name. At a call, though, they name every slot.
 */
static bool same_saved(const struct unwind_rule *given, const struct unwind_rule *derived,
		       bool is_call)
{
	for (unsigned int i = 0; i < ABI_SAVED_REGS; i++) {
		if (given->saved[i] <= SAVED_NOWHERE)
			continue;
		if (derived->saved[i] == SAVED_NOWHERE)
			return false;
		if (derived->saved[i] == SAVED_UNCHANGED ? is_call :
							   slot_of(given, i) != slot_of(derived, i))
			return false;
	}
	return true;
}

static bool same_return(const struct unwind_rule *given, const struct unwind_rule *derived,
			bool is_call)
{
	if ((given->flags ^ derived->flags) & RULE_RA_IN_REGISTER)
		return !is_call && !ABI_FRAME_RECORD_IS_TOP;
	return given->ra_reg == derived->ra_reg && given->ra_offset == derived->ra_offset;
}

static const char *judge(const struct unwind_rule *given, const struct unwind_rule *derived,
			 bool is_call)
{
	bool is_marked = derived->extras & EXTRA_GUESS;

	if (derived->kind == RULE_FRAME_POINTER || derived->kind == RULE_UNSUPPORTED)
		return "marked";
	if (derived->kind != RULE_CFA)
		return "wrong";
	if (given->cfa_reg != derived->cfa_reg ||
	    (given->flags ^ derived->flags) & RULE_CFA_INDIRECT)
		return is_marked ? "marked" : "other-way";
	if (given->cfa_offset != derived->cfa_offset || given->cfa_addend != derived->cfa_addend ||
	    !same_return(given, derived, is_call) || !same_saved(given, derived, is_call))
		return is_marked ? "marked" : "wrong";
	return is_marked ? "right-marked" : "right";
}

int main(int argc, char **argv)
{
	struct subject whole, bare;
	char line[64], *kind;

	if (argc != 3 || instruction_prepare() || !open_subject(&whole, argv[1]) ||
	    !open_subject(&bare, argv[2]))
		return 2;
	while (fgets(line, sizeof(line), stdin)) {
		uint64_t address = strtoull(line, &kind, 16);
		const struct unwind_rule *given = rule_at(&whole, address);

		if (given->kind == RULE_CFA)
			printf("%" PRIx64 " %s\n", address,
			       judge(given, rule_at(&bare, address), strchr(kind, 'c')));
	}
	close_subject(&whole);
	close_subject(&bare);
	return 0;
}
