// SPDX-License-Identifier: BSD-2-Clause
/* Unwind tables: against readelf, under damage, and in a full arena. */
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/fs.h"
#include "base/text.h"
#include "tests/unit/unwind_fixture.h"
#include "user/decode/instruction.h"
#include "user/unwind/cfi_expression.h"
#include "user/unwind/describe.h"

#define MAX_COLUMNS 64

#ifdef __x86_64__
#define SP_NAME "rsp"
#define FP_NAME "rbp"
#else
#define SP_NAME "sp"
#define FP_NAME "x29"
#endif

struct subject {
	struct elf_file *elf;
	struct unwind_data *data;
	struct test_arena tables;
};

static bool open_subject(struct subject *subject, int fd)
{
	if (elf_file_open(fd, &subject->elf))
		return false;
	require(!unwind_data_open(subject->elf, &subject->data));
	test_arena_init(&subject->tables);
	return true;
}

static void close_subject(struct subject *subject)
{
	test_arena_deinit(&subject->tables);
	unwind_data_close(subject->data);
	elf_file_close(subject->elf);
}

static const struct unwind_rule *rule_at_offset(struct subject *subject, uint64_t offset)
{
	uint64_t frame = frame_in_file(1, offset);
	struct rows rows = {};

	if (!arena_find(subject->tables.arena, frame)) {
		require(!describe_chunk(subject->data, offset & -CHUNK_SIZE, &rows));
		require(!arena_add(subject->tables.arena, frame_chunk(frame), &rows));
		vector_deinit(&rows.list);
	}
	return arena_find(subject->tables.arena, frame);
}

static size_t split_words(char *line, char *words[MAX_COLUMNS])
{
	size_t count = 0;

	for (char *word; count < MAX_COLUMNS && (word = strsep(&line, " \n"));)
		if (*word && *word != '(')
			words[count++] = word;
	return count;
}

/* One line of readelf's table, such as "0000000000026380 rsp+16 c-16 c-8". */
static bool check_row(struct subject *subject, char *const *names, char *const *cells, size_t count)
{
	uint64_t address = strtoull(cells[0], NULL, 16);
	const GElf_Phdr *segment = elf_file_segment_at(subject->elf, address);
	const char *plus = strchr(cells[1], '+');

	/* Rows for sp are longjmp's, and a return address above the CFA is one that we correct. */
	for (size_t i = 2; i < count; i++)
		if (!strcmp(names[i], SP_NAME) ||
		    (!strcmp(names[i], "ra") && !starts_with(cells[i], "c-")))
			return false;
	if (!segment || !plus)
		return false;

	const struct unwind_rule *rule =
		rule_at_offset(subject, address - segment->p_vaddr + segment->p_offset);

	require(rule && rule->kind == RULE_CFA);
	assert_int_equal(rule->cfa_offset, strtol(plus, NULL, 10));
	assert_int_equal(rule->cfa_reg == ABI_SP, starts_with(cells[1], SP_NAME));
	assert_int_equal(rule->cfa_reg == ABI_FP, starts_with(cells[1], FP_NAME));
	for (size_t i = 2; i < count; i++) {
		if (!strcmp(names[i], "ra"))
			assert_int_equal(rule->ra_offset, strtol(cells[i] + 1, NULL, 10));
		if (!strcmp(names[i], FP_NAME) && cells[i][0] == 'c')
			assert_int_equal(rule->save_offset + 8 * rule->saved[0],
					 strtol(cells[i] + 1, NULL, 10));
	}
	return true;
}

static size_t check_against_readelf(const char *path)
{
	char command[PATH_MAX], heading[1024] = "", line[1024], *names[MAX_COLUMNS],
				*cells[MAX_COLUMNS];
	AUTO_CLOSE int fd = open_regular(path);
	size_t columns = 0, checked = 0;
	struct subject subject;
	uint64_t end = 0;

	snprintf(command, sizeof(command), "readelf -wN --debug-dump=frames-interp %s", path);

	FILE *table = popen(command, "r"); /* NOLINT(cert-env33-c): a fixed command */

	require(table && open_subject(&subject, fd));
	while (fgets(line, sizeof(line), table)) {
		if (strstr(line, " FDE ") || strstr(line, " CIE"))
			end = strstr(line, "..") ? strtoull(strstr(line, "..") + 2, NULL, 16) : 0;
		else if (strstr(line, "LOC"))
			columns = split_words(memcpy(heading, line, sizeof(line)), names);
		else if (columns > 2 && split_words(line, cells) == columns &&
			 strtoull(cells[0], NULL, 16) < end)
			checked += check_row(&subject, names, cells, columns);
	}
	assert_int_equal(pclose(table), 0);
	close_subject(&subject);
	return checked;
}

TEST(rows_agree_with_readelf_on_libc_and_python)
{
	assert_true(check_against_readelf(libc_path()) > 5000);
	assert_true(check_against_readelf("/usr/bin/python3") > 5000);
}

/* Writes junk over a few bytes of the headers, or of the unwind data. */
static void damage(int fd, const struct elf_file *original)
{
	const GElf_Shdr *header = &elf_file_section(original, ".eh_frame_hdr")->header;
	const GElf_Shdr *frames = &elf_file_section(original, ".eh_frame")->header;
	const uint64_t regions[][2] = { { 0, 700 },
					{ original->header.e_shoff, 1500 },
					{ header->sh_offset, header->sh_size },
					{ frames->sh_offset, 64 },
					{ frames->sh_offset, frames->sh_size } };
	const uint64_t *region = regions[random_below(ARRAY_SIZE(regions))];

	for (uint64_t count = 1 + random_below(40); count--;) {
		uint64_t junk = random_below(3) ? random_below(UINT64_MAX) : UINT64_MAX;

		require(pwrite(fd, &junk, 1 + random_below(8),
			       region[0] + random_below(region[1])) > 0);
	}
}

TEST(damaged_files_give_a_rule_for_every_address)
{
	AUTO_CLOSE int source = open_regular("/usr/bin/dash");
	struct elf_file *original;
	int opened = 0;

	require(!instruction_prepare() && !elf_file_open(source, &original));
	for (int round = 0; round < 400; round++) {
		AUTO_CLOSE int copy = memfd_create("damaged", 0);
		ssize_t size = sendfile(copy, source, &(off_t){ 0 }, MIB);
		struct subject subject;

		damage(copy, original);
		if (!open_subject(&subject, copy))
			continue;
		if (round % 10 == 0)
			require(!ftruncate(copy, random_below(size)));
		for (int probe = 0; probe < 100; probe++) {
			const struct unwind_rule *rule =
				rule_at_offset(&subject, random_below(size));

			require(rule && rule->kind <= RULE_UNSUPPORTED && rule->cfa_reg < ABI_REGS);
		}
		close_subject(&subject);
		opened++;
	}
	assert_true(opened > 300);
	elf_file_close(original);
}

TEST(expression_of_hand_written_assembly)
{
	struct symbolic_value value;

	/* DW_OP_breg7 -16; DW_OP_deref; DW_OP_plus_uconst 8 */
	require(cfi_evaluate(cursor_over("\x77\x70\x06\x23\x08", 5), 0, NULL, &value));
	assert_true(value.reg == 7 && value.loads == 1 && !value.depends_on_pc);
	assert_true(value.offsets[0] == (uint64_t)-16 && value.offsets[1] == 8);

	/* DW_OP_breg7 8; DW_OP_breg9 0; DW_OP_lit8; DW_OP_mul; DW_OP_plus; DW_OP_deref */
	require(cfi_evaluate(cursor_over("\x77\x08\x79\x00\x38\x1e\x22\x06", 8), 0, NULL, &value));
	assert_true(value.reg == 7 && value.index == 1 << 9 && value.offsets[0] == 8);

	/* Three reads of memory, and the sum of two registers, are more than a rule can hold. */
	assert_false(cfi_evaluate(cursor_over("\x77\x00\x06\x06\x06", 5), 0, NULL, &value));
	assert_false(cfi_evaluate(cursor_over("\x77\x00\x76\x00\x22", 5), 0, NULL, &value));
}

static struct unwind_rule numbered_rule(uint64_t chunk, uint64_t row)
{
	return (struct unwind_rule){ .kind = RULE_CFA,
				     .cfa_offset = (int32_t)chunk,
				     .ra_offset = (int32_t)(row % 100) };
}

/* Chunk number N has a row every N bytes, so the first has as many as a table can. */
TEST(full_arena_drops_old_tables_and_never_mixes_them_up)
{
	struct test_arena tables;
	size_t present = 0;

	test_arena_init(&tables);
	for (uint64_t chunk = 1; chunk <= 3000; chunk++) {
		struct rows rows = { .end = CHUNK_SIZE };

		for (uint64_t row = 0; row * chunk < CHUNK_SIZE; row++) {
			struct unwind_rule rule = numbered_rule(chunk, row);

			require(!rows_add(&rows, row * chunk, &rule));
		}
		require(!arena_add(tables.arena, chunk, &rows));
		vector_deinit(&rows.list);

		for (int probe = 0; probe < 50; probe++) {
			uint64_t old = probe ? 1 + random_below(chunk) : chunk,
				 offset = random_below(CHUNK_SIZE);
			const struct unwind_rule *found =
				arena_find(tables.arena, old << CHUNK_BITS | offset);
			struct unwind_rule expected = numbered_rule(old, offset / old);

			assert_true(found ? rules_equal(found, &expected) : old < chunk);
		}
	}
	for (uint64_t chunk = 1; chunk <= 3000; chunk++)
		present += !!arena_find(tables.arena, chunk << CHUNK_BITS);
	assert_int_equal(present, tables.published);
	assert_in_range(present, 500, arena_max_tables(ARENA_MIN_SIZE));
	test_arena_deinit(&tables);
}

static bool refuse_to_grow(void *context)
{
	(void)context;
	return false;
}

/* The sanitizers see a write past the part that is there. */
TEST(arena_that_cannot_grow_reuses_its_first_part)
{
	struct test_arena tables = { .memory = malloc(ARENA_MIN_SIZE / ARENA_PIECES) };
	struct arena_reader reader = { &tables, count_published, count_retracted, count_wait,
				       refuse_to_grow };
	struct rows rows = { .end = CHUNK_SIZE };

	tables.arena = arena_create(tables.memory, ARENA_MIN_SIZE, &reader);
	require(tables.memory && tables.arena && !rows_add_kind(&rows, 0, RULE_ENTRY));
	for (uint64_t chunk = 1; chunk <= 3000; chunk++) {
		require(!arena_add(tables.arena, chunk, &rows));
		assert_int_equal(arena_find(tables.arena, chunk << CHUNK_BITS)->kind, RULE_ENTRY);
		assert_true(tables.published <= arena_max_tables(ARENA_MIN_SIZE / ARENA_PIECES));
	}
	vector_deinit(&rows.list);
	test_arena_deinit(&tables);
}

RUN_TESTS(T(arena_that_cannot_grow_reuses_its_first_part),
	  T(rows_agree_with_readelf_on_libc_and_python),
	  T(damaged_files_give_a_rule_for_every_address), T(expression_of_hand_written_assembly),
	  T(full_arena_drops_old_tables_and_never_mixes_them_up))
