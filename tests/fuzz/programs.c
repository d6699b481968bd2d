// SPDX-License-Identifier: BSD-2-Clause
/* All that is read from ELF files. Each target goes as the worker does that has this request. */
#include <fcntl.h>

#include "base/elf/elf_symbols.h"
#include "bpf/shared/label_records.h"
#include "symbolize/symbolize.h"
#include "tests/fuzz/fuzz.h"
#include "user/capture/heap/go_heap.h"
#include "user/capture/heap/searches.h"
#include "user/decode/instruction.h"
#include "user/decode/thread_local.h"
#include "user/labels/label_files.h"
#include "user/runtime/cpython/cpython_code.h"
#include "user/runtime/cpython/cpython_file.h"
#include "user/trace/needed.h"
#include "user/trace/planner.h"
#include "user/unwind/describe.h"

/* More would only repeat the work. */
#define MAX_SEGMENTS  3
#define MAX_SECTIONS  6
#define MAX_ADDRESSES 24 /* in each */
#define MAX_PROBES    256

struct program {
	struct elf_file *elf;
	struct unwind_data *unwind;
};

#define AUTO_PROGRAM CLEANUP(program_close)

static bool program_open(struct program *program, struct cursor input)
{
	int err = elf_file_open(input_fd(input), &program->elf);

	check(!instruction_prepare() && (!err || err == -ENOEXEC));
	check(err || !unwind_data_open(program->elf, &program->unwind));
	return !err;
}

static void program_close(struct program *program)
{
	unwind_data_close(program->unwind);
	elf_file_close(program->elf);
}

/* The BPF program searches these, and a row that is out of order would give it a wrong rule. */
static void check_rows(const struct rows *rows)
{
	check(rows->list.count && !rows->list.items[0].address);
	vector_for_each(row, &rows->list) {
		check(row->address < CHUNK_SIZE && row->rule.kind <= RULE_UNSUPPORTED);
		check(row->rule.cfa_reg < ABI_REGS);
		check(!(row->rule.flags & RULE_RA_IN_REGISTER) || row->rule.ra_reg < ABI_REGS);
		check(row == rows->list.items || row[-1].address < row->address);
	}
}

static void build_tables(const struct program *program)
{
	size_t done = 0;

	vector_for_each(segment, &program->elf->segments) {
		struct rows rows = {};

		if (!(segment->p_flags & PF_X) || done++ >= MAX_SEGMENTS)
			continue;
		for (uint64_t table = 0; table <= FRAME_CALL_SITES; table += FRAME_CALL_SITES) {
			uint64_t chunk = frame_offset(segment->p_offset) & -CHUNK_SIZE;

			rows.list.count = 0;
			check(!describe_chunk(program->unwind, chunk | table, &rows));
			check_rows(&rows);
		}
		vector_deinit(&rows.list);
	}
}

typedef VECTOR(struct code_address) address_list;

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Some from all over each section of code, and more of them in a larger one. */
static void choose_addresses(const struct elf_file *elf, address_list *addresses)
{
	uint64_t chosen[MAX_SECTIONS * MAX_ADDRESSES], starts[ARRAY_SIZE(chosen)];
	size_t done = 0, count = 0;

	vector_for_each(section, &elf->sections) {
		const GElf_Shdr *header = &section->header;
		uint64_t parts = MIN(header->sh_size / 16 + 1, MAX_ADDRESSES);

		if (!(header->sh_flags & SHF_EXECINSTR) || done++ >= MAX_SECTIONS)
			continue;
		for (uint64_t i = 0; i < parts; i++)
			chosen[count++] = header->sh_addr + header->sh_size / parts * i;
	}
	qsort(chosen, count, sizeof(*chosen), compare_addresses);
	memcpy(starts, chosen, count * sizeof(*chosen));
	check(!unwind_find_functions(elf, starts, count));
	for (size_t i = 0; i < count; i++) {
		check(starts[i] <= chosen[i]);
		check(!vector_push(addresses, (struct code_address){ chosen[i], starts[i] }));
	}
}

static int check_frames(void *context, size_t index, const struct symbol_frame *frames,
			size_t count)
{
	bool *is_named = context;

	check(!is_named[index] && count && count <= MAX_INLINE_DEPTH);
	is_named[index] = true;
	for (size_t i = 0; i < count; i++) {
		check(frames[i].name ? strlen(frames[i].name) : i + 1 == count);
		is_utf8(frames[i].source.file ?: "");
	}
	return 0;
}

/* The file's root is an empty folder, so the paths in it lead nowhere. */
static void name_addresses(const struct program *program, enum symbol_detail detail)
{
	AUTO_CLOSE int root = open(scratch_folder(), O_PATH | O_CLOEXEC);
	struct symbolizer_options options = { detail,
					      .search = { .path = "/program", .root = root } };
	AUTO_VECTOR address_list addresses = {};
	struct symbolizer *symbolizer;

	choose_addresses(program->elf, &addresses);

	AUTO_FREE bool *is_named = calloc(addresses.count + 1, sizeof(*is_named));

	check(is_named && !symbolizer_open(program->elf, &options, &symbolizer));
	check(!symbolize(symbolizer, addresses.items, addresses.count, check_frames, is_named));
	check(!memchr(is_named, false, addresses.count));
	symbolizer_close(symbolizer);
}

static void check_build_id(const char *id)
{
	check(!id[strspn(id, "0123456789abcdef")] && strlen(id) % 2 == 0);
}

static void find_probes(const struct program *program,
			int (*find)(const struct elf_file *, struct probe_findings *))
{
	struct probe_findings findings = {};

	if (!find(program->elf, &findings))
		vector_for_each(place, &findings.places)
			for (size_t i = 0; i < ARRAY_SIZE(place->meaning.arguments); i++)
				check(place->offset && place->meaning.arguments[i].reg < 32 &&
				      place->meaning.arguments[i].size <= sizeof(uint64_t));
	vector_deinit(&findings.places);
}

/* Headers, notes, symbol and hash tables, PLTs, links to debug files, and MiniDebugInfo. */
FUZZ_IN_PLACE(elf)
{
	AUTO_PROGRAM struct program program = {};
	char id[BUILD_ID_TEXT_SIZE];

	if (!program_open(&program, input)) {
		build_id_from_notes(input.at, input.left, id); /* as in /sys/kernel/notes */
		check_build_id(id);
		return;
	}
	elf_file_build_id(program.elf, id);
	check_build_id(id);
	find_probes(&program, probe_search_events);
	find_probes(&program, search_sampled_allocations);
	find_probes(&program, search_runtime_hooks);
	thread_local_find(program.elf, OTEL_THREAD_SYMBOL, NULL);
	thread_local_block(program.elf);
	elf_symbols_find(program.elf, SHT_DYNSYM, &(struct elf_symbol){ .name = "main" }, 1);
	name_addresses(&program, SYMBOLS_NAMES);
}

/* .eh_frame, its header, .debug_frame, and the instructions of code that has none of those. */
FUZZ_IN_PLACE(cfi)
{
	AUTO_PROGRAM struct program program = {};

	if (!program_open(&program, input))
		return;
	build_tables(&program);
	name_addresses(&program, SYMBOLS_NONE);
}

/* The input is machine code, in a file that has nothing else. */
FUZZ(code)
{
	struct {
		Elf64_Ehdr header;
		Elf64_Phdr segment;
	} head = { { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				  EV_CURRENT },
		     .e_type = ET_DYN,
		     .e_machine = instruction_machine,
		     .e_version = EV_CURRENT,
		     .e_phoff = sizeof(head.header),
		     .e_ehsize = sizeof(head.header),
		     .e_phentsize = sizeof(head.segment),
		     .e_phnum = 1 },
		   { PT_LOAD, PF_R | PF_X, sizeof(head), sizeof(head), .p_filesz = input.left,
		     .p_memsz = input.left } };
	AUTO_VECTOR byte_vector file = {};
	AUTO_PROGRAM struct program program = {};
	uint64_t address = sizeof(head) + input.left / 2, start = address;

	check(!vector_assign(&file, (uint8_t *)&head, sizeof(head)) &&
	      !vector_splice(&file, file.count, 0, input.at, input.left));
	check(program_open(&program, cursor_over(file.items, file.count)));
	build_tables(&program);
	check(!unwind_find_functions(program.elf, &start, 1) && start <= address);
}

FUZZ_IN_PLACE(pclntab)
{
	AUTO_PROGRAM struct program program = {};

	if (!program_open(&program, input))
		return;
	build_tables(&program);
	go_labels_find(program.elf, &(struct label_file){});
	check(go_heap_find(program.elf).cycle_words <= GO_MAX_CYCLE_WORDS);
	name_addresses(&program, SYMBOLS_FULL);
}

FUZZ_IN_PLACE(dwarf)
{
	AUTO_PROGRAM struct program program = {};

	if (program_open(&program, input))
		name_addresses(&program, SYMBOLS_FULL);
}

/* The BPF program indexes its copies of objects by these. */
static void check_layout(const struct cpython_layout *layout)
{
	check(layout->frame_size <= MAX_OBJECT_SIZE && layout->code_size <= MAX_OBJECT_SIZE);
	check(MAX(layout->frame_previous, layout->frame_code) < layout->frame_size);
	check(MAX(layout->code_name, layout->code_table) < layout->code_size);
}

static void read_code_object(struct cursor input)
{
	uint8_t minor = cursor_u8(&input), width = cursor_u8(&input);
	int32_t first_line = (int32_t)cursor_u32(&input), position = (int32_t)cursor_u32(&input);
	struct code_text text = { MIN(input.left, UINT16_MAX), width };
	char name[32];

	cpython_line(minor, input, first_line, position);

	const char *end = cpython_text(name, sizeof(name), input.at, text);

	check(end == name + strlen(name) + 1);
}

/* An interpreter's file, or else a code object's table of lines, which also serves as its name. */
FUZZ_IN_PLACE(cpython)
{
	AUTO_PROGRAM struct program program = {};
	struct cpython_file file = {};

	if (program_open(&program, input))
		cpython_file_inspect(program.elf, program.unwind, &file);
	else
		read_code_object(input);
	if (file.verdict == PROBE_READABLE)
		check_layout(&file.build.layout);
}

/* Makes a plan, and sets no probe. */
FUZZ_IN_PLACE(trace)
{
	struct plan_request request = { .patterns = LIST_OF("*"),
					.program = scratch_file("program", input),
					.max_probes = MAX_PROBES };
	CLEANUP(plan_deinit) struct plan plan = {};
	AUTO_VECTOR char_vector libraries = {};
	struct plan_remarks remarks = {};

	check(!needed_list(request.program, &libraries));
	if (planner_run(&request, &plan, &remarks)) {
		check(remarks.problem[0]);
		return;
	}
	check(plan.functions.count && plan.probes.count <= MAX_PROBES);
	vector_for_each(offset, &plan.offsets)
		check(*offset < input.left);
}

/* The entries and exits of an allocator's functions. */
FUZZ_IN_PLACE(allocator)
{
	AUTO_PROGRAM struct program program = {};

	if (!instruction_prepare() && program_open(&program, input))
		find_probes(&program, search_allocator);
}
