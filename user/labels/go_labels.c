// SPDX-License-Identifier: BSD-2-Clause
/*
 * Where a Go program keeps its labels. Offsets in the runtime's records move from release to
 * release, so they are read from two functions that use them. The form of the labels cannot be, and
 * goes by the release. A program that never sets a label lacks the first function.
 */
#include "base/cursor.h"
#include "base/elf/go_release.h"
#include "base/elf/go_table.h"
#include "base/util.h"
#include "user/labels/label_files.h"

#define OLDEST_RELEASE	    19
#define FIRST_SLICE_RELEASE 24
#define NEWEST_RELEASE	    27

/* Of the two functions, what matters is within this. */
#define CODE_SIZE 256

/* The labels are far into a goroutine's record, unlike anything else that their setter stores. */
#define MIN_LABELS_AT 0x100
#define MAX_LABELS_AT 0x400

#define X86_LOAD_FIXED_TLS  "\x64\x48\x8b\x04\x25" /* mov %fs:N, %rax */
#define X86_LOAD_TLS	    "\x64\x48\x8b\x01"	   /* mov %fs:(%rcx), %rax */
#define X86_LOAD_NUMBER	    "\x48\xc7\xc1"	   /* mov $N, %rcx */
#define X86_LOAD_ENTRY	    "\x48\x8b\x0d"	   /* mov N(%rip), %rcx */
#define X86_COMPARE_CURRENT "\x48\x3b\x83"	   /* cmp N(%rbx), %rax */

#define ARM64_SP	   31
#define ARM64_STORE	   0xf9000000 /* str xT, [xN, #offset] */
#define ARM64_LOAD_CURRENT 0xf9400086 /* ldr x6, [x4, #offset] */
#define ARM64_OPCODE_MASK  0xffc00000
#define ARM64_OFFSET_MASK  0x003ffc00

struct code {
	uint64_t address;
	size_t size;
	uint8_t bytes[CODE_SIZE];
};

static bool read_function(const struct elf_file *elf, const struct go_table *table,
			  const char *wanted, struct code *code)
{
	struct go_function function;

	if (!go_table_find(table, wanted, &function))
		return false;
	code->address = function.start;
	code->size = MIN(function.end - function.start, CODE_SIZE);
	return !elf_file_read(elf, code->address, code->bytes, code->size);
}

static bool is_labels_at(uint64_t offset)
{
	return offset >= MIN_LABELS_AT && offset < MAX_LABELS_AT && offset % sizeof(uint64_t) == 0;
}

/* A cursor over what follows the first @instruction. It has failed if there is none. */
static struct cursor x86_after(const struct code *code, const char *instruction, size_t size)
{
	const uint8_t *found = memmem(code->bytes, code->size, instruction, size);
	struct cursor rest = cursor_over(code->bytes, code->size);

	cursor_skip(&rest, found ? found - code->bytes + size : UINT64_MAX);
	return rest;
}

#define X86_AFTER(code, instruction) x86_after(code, instruction, sizeof(instruction) - 1)

static uint16_t x86_labels_at(const struct code *setter)
{
	for (size_t i = 0; i < setter->size; i++) {
		struct cursor code = cursor_over(setter->bytes + i, setter->size - i);
		uint8_t prefix = cursor_u8(&code), opcode = cursor_u8(&code),
			mode = cursor_u8(&code);
		uint32_t offset = cursor_u32(&code);

		/* mov %reg, N(%reg), where the latter is not the stack pointer */
		if ((prefix & 0xf8) == 0x48 && opcode == 0x89 && mode >> 6 == 2 &&
		    (mode & 7) != 4 && is_labels_at(offset))
			return offset;
	}
	return 0;
}

static struct tls_access x86_goroutine(const struct code *code)
{
	struct cursor fixed = X86_AFTER(code, X86_LOAD_FIXED_TLS);
	struct cursor number = X86_AFTER(code, X86_LOAD_NUMBER);
	struct cursor entry = X86_AFTER(code, X86_LOAD_ENTRY);
	struct cursor load = X86_AFTER(code, X86_LOAD_TLS);
	size_t gap = sizeof(uint32_t) + sizeof(X86_LOAD_TLS) - 1;

	if (!fixed.failed)
		return (struct tls_access){ cursor_signed(&fixed, 4), TLS_LOCAL_EXEC };
	if (!load.failed && number.left == load.left + gap)
		return (struct tls_access){ cursor_signed(&number, 4), TLS_LOCAL_EXEC };
	if (load.failed || entry.left != load.left + gap)
		return (struct tls_access){};

	uint64_t distance = cursor_signed(&entry, 4);

	return (struct tls_access){ (int64_t)(code->address + code->size - entry.left + distance),
				    TLS_INITIAL_EXEC };
}

static bool read_x86(const struct code *setter, const struct code *switcher, struct go_layout *go)
{
	struct cursor current = X86_AFTER(switcher, X86_COMPARE_CURRENT);

	go->labels_at = x86_labels_at(setter);
	go->current_at = cursor_u32(&current);
	go->goroutine = x86_goroutine(switcher);
	return go->goroutine.model;
}

static uint32_t arm64_offset(uint32_t instruction)
{
	return (instruction & ARM64_OFFSET_MASK) >> 10 << 3;
}

static bool read_arm64(const struct code *setter, const struct code *switcher, struct go_layout *go)
{
	struct cursor code = cursor_over(setter->bytes, setter->size);

	while (code.left && !go->labels_at) {
		uint32_t word = cursor_u32(&code);

		if ((word & ARM64_OPCODE_MASK) == ARM64_STORE && (word >> 5 & 31) != ARM64_SP &&
		    is_labels_at(arm64_offset(word)))
			go->labels_at = arm64_offset(word);
	}
	for (code = cursor_over(switcher->bytes, switcher->size); code.left && !go->current_at;) {
		uint32_t word = cursor_u32(&code);

		if ((word & ~ARM64_OFFSET_MASK) == ARM64_LOAD_CURRENT)
			go->current_at = arm64_offset(word);
	}
	return true;
}

static bool read_layout(const struct elf_file *elf, const struct go_table *table,
			const struct code *setter, struct go_layout *go)
{
	struct code switcher;

	if (!read_function(elf, table, "runtime.systemstack", &switcher))
		return false;
	if (elf->header.e_machine == EM_AARCH64)
		return read_arm64(setter, &switcher, go);
	return elf->header.e_machine == EM_X86_64 && read_x86(setter, &switcher, go);
}

/* Returns false if the program sets labels that cannot be read. */
static bool find_labels(const struct elf_file *elf, const struct go_table *table,
			unsigned int release, struct label_file *file)
{
	struct go_layout go = { .form = release < FIRST_SLICE_RELEASE ? GO_LABEL_MAP :
									GO_LABEL_SLICE };
	struct code setter;

	if (!read_function(elf, table, "runtime/pprof.runtime_setProfLabel", &setter))
		return true;
	if (release < OLDEST_RELEASE || release > NEWEST_RELEASE ||
	    !read_layout(elf, table, &setter, &go) || !go.labels_at || !go.current_at)
		return false;
	file->go = go;
	return true;
}

struct go_verdict go_labels_find(const struct elf_file *elf, struct label_file *file)
{
	unsigned long release = go_release(elf);
	struct go_verdict verdict = { .release = MIN(release, UINT8_MAX) };
	struct go_table *table;

	if (!release || go_table_open(elf, &table))
		return verdict;
	if (!table) {
		verdict.lacks = GO_LACKS_TABLES;
		return verdict;
	}
	if (!go_table_has_inline_trees(table))
		verdict.lacks |= GO_LACKS_INLINED_CALLS;
	if (!find_labels(elf, table, verdict.release, file))
		verdict.lacks |= GO_LACKS_LABELS;
	go_table_close(table);
	return verdict;
}
