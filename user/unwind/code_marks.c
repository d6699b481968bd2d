// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/code_marks.h"

#include "base/util.h"
#include "user/unwind/arch.h"

/* A pattern may cross the edge of a chunk, but none is longer than this. */
#define MARGIN 32

/* Other code matches by chance a few times in a chunk. Nothing returns there, so that is safe. */
#define MAX_MATCHES 64

#define X86_RET 0xc3

struct code {
	uint8_t *bytes;
	uint64_t offset; /* in the file */
	size_t size;	 /* 0 if it could not be read */
};

static void code_deinit(struct code *code)
{
	free(code->bytes);
}

static int read_code(const struct elf_file *elf, const GElf_Phdr *segment, uint64_t from,
		     uint64_t to, struct code *code)
{
	code->offset = from - MIN(from - segment->p_offset, MARGIN);
	code->size = to + MIN(segment->p_offset + segment->p_filesz - to, MARGIN) - code->offset;
	code->bytes = malloc(code->size);
	if (!code->bytes)
		return -ENOMEM;
	if (elf_file_read(elf, code->offset - segment->p_offset + segment->p_vaddr, code->bytes,
			  code->size))
		code->size = 0;
	return 0;
}

int code_marks_call_sites(const struct elf_file *elf, const GElf_Phdr *segment, uint64_t from,
			  uint64_t to, struct rows *chunk)
{
	CLEANUP(code_deinit) struct code code = {};
	int err = read_code(elf, segment, from, to, &code);
	uint64_t recent = 0; /* the last eight bytes */
	bool was_call = false;

	for (uint64_t at = code.offset; !err && code.size && at < to; at++) {
		recent = recent >> 8 | (uint64_t)code.bytes[at - code.offset] << 56;

		bool is_call = (at + 1) % arch_code_alignment == 0 && abi_ends_with_call(recent);

		if (at == from || (at > from && is_call != was_call))
			err = rows_add_kind(chunk, at % CHUNK_SIZE,
					    is_call ? RULE_FRAME_POINTER : RULE_UNSUPPORTED);
		was_call = is_call;
	}
	return err;
}

/*
 * A return address is looked up one byte early. So that byte must not be where a call ends, nor a
 * whole instruction, at which a sample could be.
 */
static int mark_root(const struct code *code, const uint8_t *root, uint64_t chunk_offset,
		     struct rows *chunk)
{
	if (root >= code->bytes + sizeof(arch_landing_pad) &&
	    !memcmp(root - sizeof(arch_landing_pad), &arch_landing_pad, sizeof(arch_landing_pad)))
		root -= sizeof(arch_landing_pad);

	uint64_t address = code->offset + (root - code->bytes), before = address - 1 - chunk_offset;
	uint64_t recent;

	if (root < code->bytes + sizeof(recent) || before >= CHUNK_SIZE ||
	    address % arch_code_alignment)
		return 0;
	memcpy(&recent, root - sizeof(recent), sizeof(recent));
	if (abi_ends_with_call(recent) || (arch_code_alignment == 1 && root[-1] == X86_RET))
		return 0;
	return rows_overlay(chunk, before, before + 1,
			    (struct unwind_rule){ .kind = RULE_FIBER_ROOT });
}

/* Every chunk is searched, and memmem() is several times slower for patterns as short as these. */
static const uint8_t *find_pattern(const uint8_t *code, const uint8_t *end,
				   const struct code_pattern *pattern)
{
	const size_t size = strlen(pattern->bytes), rare = pattern->rare;

	for (; (size_t)(end - code) >= size; code++) {
		code = memchr(code + rare, pattern->bytes[rare], end - code - size + 1);
		if (!code)
			break;
		code -= rare;
		if (!memcmp(code, pattern->bytes, size))
			return code;
	}
	return NULL;
}

int code_marks_fiber_roots(const struct elf_file *elf, const GElf_Phdr *segment, uint64_t from,
			   uint64_t to, struct rows *chunk)
{
	CLEANUP(code_deinit) struct code code = {};
	int err = read_code(elf, segment, from, to, &code);

	for (const struct code_pattern *root = arch_fiber_roots; !err && root->bytes; root++) {
		const uint8_t *found = code.bytes, *end = code.bytes + code.size;

		for (int i = 0; !err && i < MAX_MATCHES; i++, found++) {
			found = find_pattern(found, end, root);
			if (!found)
				break;
			err = mark_root(&code, found, from & -CHUNK_SIZE, chunk);
		}
	}
	return err;
}
