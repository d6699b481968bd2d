// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/machine_code.h"

#include "base/hashmap.h"
#include "base/util.h"
#include "user/unwind/arch.h"

/* An interpreter's loop takes some 100 KB. */
#define MAX_FUNCTION_SIZE (2 * MIB)

/* Its cold part is jumped to from hundreds of places. Bytes that only look like jumps scatter. */
#define MIN_COLD_JUMPS 8

#define MAX_SEARCHED_SIZE (64 * MIB)
#define SCANNED_PIECE	  (64 * KIB)
#define PIECE_OVERLAP	  64

/* No form below looks further than this, in either direction. */
#define MARGIN 8

/* A function's code, with zeros on both sides, and a place in it. */
struct scan {
	uint8_t *buffer;
	uint64_t start, size, address;
	bool is_arm64;
	uint64_t pages[32]; /* what adrp has last put in each register */
};

static void scan_deinit(struct scan *scan)
{
	free(scan->buffer);
}

#define AUTO_SCAN CLEANUP(scan_deinit)

/* It is empty if the function cannot be read. */
static struct scan scan_of(const struct elf_file *elf, const struct elf_symbol *function)
{
	struct scan scan = { .start = function->address,
			     .address = function->address,
			     .is_arm64 = elf->header.e_machine == EM_AARCH64 };

	if (function->size <= MAX_FUNCTION_SIZE)
		scan.buffer = calloc(1, MARGIN + function->size + MARGIN);
	if (scan.buffer && !elf_file_read(elf, scan.start, scan.buffer + MARGIN, function->size))
		scan.size = function->size;
	return scan;
}

#define for_each_instruction(scan)                             \
	for (; (scan)->address - (scan)->start < (scan)->size; \
	     (scan)->address += (scan)->is_arm64 ? 4 : 1)

static const uint8_t *code_of(const struct scan *scan)
{
	return scan->buffer + MARGIN + (scan->address - scan->start);
}

static uint32_t word_at(const uint8_t *code)
{
	uint32_t word;

	memcpy(&word, code, sizeof(word));
	return word;
}

/* Where the instruction leads if it is a far jump or, with @or_call, a call. Otherwise 0. */
static uint64_t target_of(const struct scan *scan, bool or_call)
{
	const uint8_t *code = code_of(scan);
	uint32_t word = word_at(code);

	if (scan->is_arm64)
		return word >> 26 == 5 || (or_call && word >> 26 == 0x25) ?
			       scan->address + 4 * sign_extend(word, 26) :
			       0;

	/* jmp, call, or the second byte of a conditional jump. */
	if (code[0] == 0xe9 || (or_call && code[0] == 0xe8) ||
	    (code[-1] == 0x0f && code[0] >> 4 == 8))
		return scan->address + 5 + (int32_t)word_at(code + 1);
	return 0;
}

/* What an arm64 instruction adds to its base register, for add and for ldr of 4 or 8 bytes. */
static int64_t arm64_offset(uint32_t word)
{
	uint64_t number = word >> 10 & 0xfff;

	if (word >> 22 == 0x244)
		return (int64_t)number;
	return (word >> 22 & 0x2ff) == 0x2e5 ? (int64_t)(number << (word >> 30)) : -1;
}

static uint64_t arm64_data(struct scan *scan)
{
	uint32_t word = word_at(code_of(scan));
	uint64_t page = scan->pages[word >> 5 & 31];
	int64_t offset = arm64_offset(word);

	if ((word & 0x9f000000) == 0x90000000) /* adrp */
		scan->pages[word & 31] = (scan->address & -4096) +
					 4096 * (4 * sign_extend(word >> 5, 19) + (word >> 29 & 3));
	else if (offset >= 0)
		scan->pages[word & 31] = 0;
	return page && offset >= 0 ? page + offset : 0;
}

/* mov, lea and cmp with an address that counts from the next instruction; or mov of a constant. */
static uint64_t x86_data(const struct scan *scan)
{
	const uint8_t *code = code_of(scan);

	if (code[0] && strchr("\x8b\x8d\x39\x3b", code[0]) && (code[1] & 0xc7) == 5)
		return scan->address + 6 + (int32_t)word_at(code + 2);
	return (code[0] & 0xf8) == 0xb8 ? word_at(code + 1) : 0;
}

bool machine_code_is_ours(const struct elf_file *elf)
{
	return elf->header.e_machine == arch_elf_machine &&
	       elf->header.e_ident[EI_CLASS] == ELFCLASS64;
}

struct file_range machine_code_range(const struct elf_file *elf, uint64_t address, uint64_t size)
{
	const GElf_Phdr *segment = size ? elf_file_segment_at(elf, address) : NULL;

	return segment ?
		       (struct file_range){ address - segment->p_vaddr + segment->p_offset, size } :
		       (struct file_range){};
}

static uint64_t size_of_function(struct unwind_data *functions, uint64_t start)
{
	return bisect(i, MAX_FUNCTION_SIZE, unwind_data_function(functions, start + i) != start);
}

/* The function that @loop jumps into most often, or 0. */
static uint64_t find_cold_part(const struct elf_file *elf, struct unwind_data *functions,
			       const struct elf_symbol *loop)
{
	AUTO_SCAN struct scan scan = scan_of(elf, loop);
	CLEANUP(hashmap_deinit) struct hashmap jumps = {};
	uint64_t best = 0, most = MIN_COLD_JUMPS - 1;

	for_each_instruction(&scan) {
		uint64_t target = target_of(&scan, false);

		if (!target || target - loop->address < loop->size ||
		    !elf_file_segment_at(elf, target))
			continue;

		uint64_t start = unwind_data_function(functions, target);
		const struct hashmap_entry *before = hashmap_find(&jumps, start);
		uint64_t count = before ? before->number + 1 : 1;

		/* A jump to a function's start is a tail call. */
		if (start == target || hashmap_put(&jumps, start, count) || count <= most)
			continue;
		best = start;
		most = count;
	}
	return best;
}

bool machine_code_loop(const struct elf_file *elf, struct unwind_data *functions,
		       const struct elf_symbol *function, struct file_range loop[2])
{
	loop[0] = machine_code_range(elf, function->address, function->size);
	if (!loop[0].size || function->size > MAX_FUNCTION_SIZE)
		return false;

	uint64_t cold = find_cold_part(elf, functions, function);

	if (cold)
		loop[1] = machine_code_range(elf, cold, size_of_function(functions, cold));
	return true;
}

struct elf_symbol machine_code_main_callee(const struct elf_file *elf,
					   struct unwind_data *functions,
					   const struct elf_symbol *function)
{
	AUTO_SCAN struct scan scan = scan_of(elf, function);
	struct elf_symbol best = {};

	for_each_instruction(&scan) {
		uint64_t target = target_of(&scan, true);
		uint64_t size = machine_code_is_in(elf, ".text", target) ?
					size_of_function(functions, target) :
					0;

		if (size > MAX(best.size, 1) && target != function->address)
			best = (struct elf_symbol){ .address = target, .size = size };
	}
	return best;
}

size_t machine_code_calls(const struct elf_file *elf, struct unwind_data *functions,
			  const struct elf_symbol *function, struct machine_call *calls,
			  size_t room)
{
	AUTO_SCAN struct scan scan = scan_of(elf, function);
	size_t count = 0;

	for_each_instruction(&scan) {
		uint64_t target = target_of(&scan, true);

		if (count < room && target != target_of(&scan, false) &&
		    machine_code_is_in(elf, ".text", target) &&
		    unwind_data_function(functions, target) == target)
			calls[count++] = (struct machine_call){
				scan.address + (scan.is_arm64 ? 4 : 5),
				{ .address = target, .size = size_of_function(functions, target) }
			};
	}
	return count;
}

uint64_t machine_code_other_data(const struct elf_file *elf, const struct elf_symbol *function,
				 bool (*fits)(const struct elf_file *elf, uint64_t address),
				 uint64_t known)
{
	AUTO_SCAN struct scan scan = scan_of(elf, function);

	for_each_instruction(&scan) {
		uint64_t address = scan.is_arm64 ? arm64_data(&scan) : x86_data(&scan);

		if (address && address != known && fits(elf, address))
			return address;
	}
	return 0;
}

uint64_t machine_code_data(const struct elf_file *elf, const struct elf_symbol *function,
			   bool (*fits)(const struct elf_file *elf, uint64_t address))
{
	return machine_code_other_data(elf, function, fits, 0);
}

uint32_t machine_code_far_field(const struct elf_file *elf, const struct elf_symbol *function)
{
	AUTO_SCAN struct scan scan = scan_of(elf, function);

	for_each_instruction(&scan) {
		const uint8_t *code = code_of(&scan);

		if (scan.is_arm64 && !arm64_data(&scan) && arm64_offset(word_at(code)) >= 256)
			return arm64_offset(word_at(code));

		/* mov or add, from a register and a displacement of 32 bits. */
		if (!scan.is_arm64 && code[0] == 0x48 && (code[1] == 0x8b || code[1] == 0x03) &&
		    code[2] >> 6 == 2)
			return word_at(code + 3);
	}
	return 0;
}

bool machine_code_is_in(const struct elf_file *elf, const char *name, uint64_t address)
{
	vector_for_each(section, &elf->sections)
		if (address - section->header.sh_addr < section->header.sh_size &&
		    !strcmp(section->name, name))
			return true;
	return false;
}

/*
 * Where @text begins in @section, or NULL. Sets *@left to the bytes from there to the section's
 * end.
 */
static const char *find_text(const struct elf_section *section, const char *text, size_t *left)
{
	const Elf_Data *data = elf_file_section_data(section, MAX_SEARCHED_SIZE);
	const char *found =
		data && data->d_buf ? memmem(data->d_buf, data->d_size, text, strlen(text)) : NULL;

	*left = found ? (const char *)data->d_buf + data->d_size - found : 0;
	return found;
}

void machine_code_text_after(const struct elf_file *elf, const char *name, const char *start,
			     char *text, size_t size)
{
	size_t left;
	const char *found = find_text(elf_file_section(elf, name), start, &left);

	snprintf(text, size, "%.*s", found ? (int)(left - strlen(start)) : 0,
		 found ? found + strlen(start) : "");
}

uint64_t machine_code_user_of(const struct elf_file *elf, const char *text)
{
	const struct elf_section *constants = elf_file_section(elf, ".rodata"),
				 *code = elf_file_section(elf, ".text");
	size_t left;

	if (!code || !find_text(constants, text, &left))
		return 0;

	const uint64_t wanted = constants->header.sh_addr + constants->header.sh_size - left;
	const uint64_t size = MIN(code->header.sh_size, MAX_SEARCHED_SIZE);

	for (uint64_t done = 0; done < size; done += SCANNED_PIECE) {
		AUTO_SCAN struct scan scan = scan_of(
			elf, &(struct elf_symbol){
				     .address = code->header.sh_addr + done,
				     .size = MIN(size - done, SCANNED_PIECE + PIECE_OVERLAP) });

		for_each_instruction(&scan) {
			const uint8_t *bytes = code_of(&scan);

			/* The test for lea, or mov of a constant to esi, only saves time. */
			if (scan.is_arm64 ?
				    arm64_data(&scan) == wanted :
				    (*bytes == 0x8d || *bytes == 0xbe) && x86_data(&scan) == wanted)
				return scan.address;
		}
	}
	return 0;
}
