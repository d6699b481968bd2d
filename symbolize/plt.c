// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/plt.h"

#include "base/cursor.h"
#include "base/text.h"
#include "base/util.h"

#define MAX_TABLE_SIZE (256 * MIB)

/* arm64's stubs have 16 or 24 bytes. */
#define MAX_STUB_SIZE 24

#define X86_JUMP      "\xff\x25" /* jmp *offset(%rip) */
#define X86_JUMP_SIZE 6

/* Takes the stub at @address to have @size bytes, and looks for its jump in the first @reach. */
static uint64_t x86_64_jump_slot(const struct elf_file *elf, const GElf_Shdr *section,
				 uint64_t address, size_t size, size_t reach)
{
	uint64_t start = address - (address - section->sh_addr) % size;
	uint8_t code[MAX_STUB_SIZE];

	if (elf_file_read(elf, start, code, size))
		return 0;

	const uint8_t *jump = memmem(code, reach, X86_JUMP, strlen(X86_JUMP));

	if (!jump)
		return 0;

	struct cursor offset = cursor_over(jump + strlen(X86_JUMP), 4);

	return start + (jump - code) + X86_JUMP_SIZE + cursor_signed(&offset, 4);
}

/*
 * A stub has 8 bytes and starts with its jump, at most after a prefix, or else it has 16. The
 * section's header need not say which: in a static program it does not.
 */
static uint64_t x86_64_slot(const struct elf_file *elf, const GElf_Shdr *section, uint64_t address)
{
	uint64_t slot = x86_64_jump_slot(elf, section, address, 8, 3);

	return slot ?: x86_64_jump_slot(elf, section, address, 16, 12);
}

/* [bti c;] adrp x16, page; ldr x17, [x16, #offset]; add; [autia1716;] br x17 */
static uint64_t arm64_slot(const struct elf_file *elf, const GElf_Shdr *section, uint64_t address)
{
	const uint32_t bti = 0xd503245f;
	uint32_t words[2];

	address &= ~UINT64_C(3);
	if (!elf_file_read(elf, address, words, sizeof(words[0])) && words[0] == bti)
		address += 4;
	for (uint64_t at = address; at >= section->sh_addr && address - at < MAX_STUB_SIZE;
	     at -= 4) {
		if (elf_file_read(elf, at, words, sizeof(words)) ||
		    (words[0] & 0x9f00001f) != 0x90000010)
			continue;

		uint64_t pages =
			sign_extend((words[0] >> 5 & 0x7ffff) << 2 | (words[0] >> 29 & 3), 21);

		return (at & ~UINT64_C(0xfff)) + (pages << 12) +
		       UINT64_C(8) * (words[1] >> 10 & 0xfff);
	}
	return 0;
}

static int compare_queries(const void *a, const void *b)
{
	return COMPARE(((const struct symtab_query *)a)->address,
		       ((const struct symtab_query *)b)->address);
}

/* A slot that an ifunc fills has no symbol, only the address of the resolver, which has one. */
static void name_ifuncs(struct plt *plt, const struct hashmap *resolvers)
{
	AUTO_VECTOR VECTOR(struct symtab_query) queries = {};

	hashmap_for_each(entry, resolvers)
		if (vector_push(&queries, (struct symtab_query){ .address = entry->number,
								 .function_start = entry->number }))
			return;
	if (!queries.count)
		return;
	vector_sort(&queries, compare_queries);
	symtab_search(plt->elf, SHT_DYNSYM, queries.items, queries.count);
	symtab_search(plt->symbols, SHT_SYMTAB, queries.items, queries.count);
	hashmap_for_each(entry, resolvers) {
		size_t at = bisect(i, queries.count, queries.items[i].address >= entry->number);

		hashmap_put_pointer(&plt->slots, entry->key, (void *)queries.items[at].name);
	}
}

/* Running out of memory here only leaves some stubs unnamed. */
static void read_relocations(struct plt *plt, const struct elf_section *section,
			     struct hashmap *resolvers)
{
	const struct elf_section *table = elf_file_linked(plt->elf, section);
	Elf_Data *relocations = elf_file_section_data(section, MAX_TABLE_SIZE);
	Elf_Data *symbols = elf_file_section_data(table, MAX_TABLE_SIZE);
	const Elf_Data *names = elf_file_strings(elf_file_linked(plt->elf, table), MAX_TABLE_SIZE);
	GElf_Rela relocation;
	GElf_Sym symbol;

	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		uint32_t type = GELF_R_TYPE(relocation.r_info);
		int index = (int)GELF_R_SYM(relocation.r_info);

		if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE)
			hashmap_put(resolvers, relocation.r_offset, relocation.r_addend);
		else if (index && names && gelf_getsym(symbols, index, &symbol) && symbol.st_name &&
			 symbol.st_name < names->d_size)
			hashmap_put_pointer(&plt->slots, relocation.r_offset,
					    (char *)names->d_buf + symbol.st_name);
	}
}

static void read_slots(struct plt *plt)
{
	CLEANUP(hashmap_deinit) struct hashmap resolvers = {};

	vector_for_each(section, &plt->elf->sections)
		if (section->header.sh_type == SHT_RELA && section->header.sh_flags & SHF_ALLOC)
			read_relocations(plt, section, &resolvers);
	name_ifuncs(plt, &resolvers);
	plt->is_read = true;
}

const char *plt_target(struct plt *plt, uint64_t address)
{
	uint16_t machine = plt->elf->header.e_machine;

	vector_for_each(section, &plt->elf->sections) {
		if (address - section->header.sh_addr >= section->header.sh_size ||
		    (machine != EM_X86_64 && machine != EM_AARCH64) ||
		    !(starts_with(section->name, ".plt") || !strcmp(section->name, ".iplt")))
			continue;
		if (!plt->is_read)
			read_slots(plt);
		return hashmap_get_pointer(&plt->slots,
					   (machine == EM_X86_64 ? x86_64_slot : arm64_slot)(
						   plt->elf, &section->header, address));
	}
	return NULL;
}

void plt_deinit(struct plt *plt)
{
	hashmap_deinit(&plt->slots);
}
