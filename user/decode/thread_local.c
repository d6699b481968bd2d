// SPDX-License-Identifier: BSD-2-Clause
#include "user/decode/thread_local.h"

#include "base/elf/elf_symbols.h"
#include "base/util.h"

/* The largest libraries have a tenth of this. */
#define MAX_TABLE_SIZE (256 * MIB)

/* On arm64, a program's variables follow this much of the C library's own. */
#define ARM64_THREAD_HEAD 16

static const struct {
	uint16_t machine;
	uint32_t relocation;
	enum tls_model model;
} models[] = {
	{ EM_X86_64, R_X86_64_TPOFF64, TLS_INITIAL_EXEC },
	{ EM_X86_64, R_X86_64_DTPMOD64, TLS_GENERAL_DYNAMIC },
	{ EM_X86_64, R_X86_64_TLSDESC, TLS_DESCRIPTOR },
	{ EM_AARCH64, R_AARCH64_TLS_TPREL, TLS_INITIAL_EXEC },
	{ EM_AARCH64, R_AARCH64_TLS_DTPMOD, TLS_GENERAL_DYNAMIC },
	{ EM_AARCH64, R_AARCH64_TLSDESC, TLS_DESCRIPTOR },
};

/* Returns its index, or 0. */
static size_t find_definition(const struct elf_file *elf, const struct elf_section *table,
			      const char *name, GElf_Sym *symbol)
{
	Elf_Data *symbols = elf_file_section_data(table, MAX_TABLE_SIZE);
	const Elf_Data *names =
		symbols ? elf_file_strings(elf_file_linked(elf, table), MAX_TABLE_SIZE) : NULL;

	for (int i = 1; names && gelf_getsym(symbols, i, symbol); i++)
		if (GELF_ST_TYPE(symbol->st_info) == STT_TLS && symbol->st_shndx != SHN_UNDEF &&
		    symbol->st_name < names->d_size &&
		    !strcmp((const char *)names->d_buf + symbol->st_name, name))
			return i;
	return 0;
}

static bool needs_glibc(const struct elf_file *elf)
{
	static const char glibc[] = "libc.so.6";
	const Elf_Data *names = elf_file_strings(elf_file_section(elf, ".dynstr"), MAX_TABLE_SIZE);

	return names && memmem(names->d_buf, names->d_size, glibc, sizeof(glibc));
}

static enum tls_model model_of(const struct elf_file *elf, const GElf_Rela *relocation)
{
	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		if (models[i].machine == elf->header.e_machine &&
		    models[i].relocation == GELF_R_TYPE(relocation->r_info))
			return models[i].model;
	return TLS_NONE;
}

/* Without a symbol, an entry leads to the file's own block, and has an offset in that. */
static bool has_offset(const struct elf_file *elf, const GElf_Rela *entry)
{
	uint64_t offset = entry->r_addend;

	if (model_of(elf, entry) == TLS_GENERAL_DYNAMIC)
		elf_file_read(elf, entry->r_offset + sizeof(offset), &offset, sizeof(offset));
	return offset;
}

static struct tls_access find_entry(const struct elf_file *elf, size_t symbol)
{
	vector_for_each(section, &elf->sections) {
		if (section->header.sh_type != SHT_RELA || !(section->header.sh_flags & SHF_ALLOC))
			continue;

		Elf_Data *relocations = elf_file_section_data(section, MAX_TABLE_SIZE);
		GElf_Rela entry;

		for (int i = 0; relocations && gelf_getrela(relocations, i, &entry); i++) {
			enum tls_model model = model_of(elf, &entry);

			if (GELF_R_SYM(entry.r_info) != symbol || !model ||
			    (!symbol && has_offset(elf, &entry)))
				continue;
			if (model == TLS_GENERAL_DYNAMIC && !needs_glibc(elf))
				model = TLS_MUSL_DYNAMIC;
			return (struct tls_access){ (int64_t)entry.r_offset, model };
		}
	}
	return (struct tls_access){};
}

static bool is_program(const struct elf_file *elf)
{
	Elf_Data *dynamic =
		elf_file_section_data(elf_file_section(elf, ".dynamic"), MAX_TABLE_SIZE);
	GElf_Dyn entry;

	for (int i = 0; dynamic && gelf_getdyn(dynamic, i, &entry); i++)
		if (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE)
			return true;
	return elf->header.e_type == ET_EXEC || elf_file_segment(elf, PT_INTERP);
}

/* The block keeps its place within its alignment, below the thread pointer, or above on arm64. */
static uint64_t block_offset(const struct elf_file *elf, const GElf_Phdr *block)
{
	uint64_t mask = MAX(block->p_align, 1) - 1;

	if (elf->header.e_machine == EM_AARCH64)
		return ARM64_THREAD_HEAD + ((block->p_vaddr - ARM64_THREAD_HEAD) & mask);
	return -(block->p_memsz + (-(block->p_vaddr + block->p_memsz) & mask));
}

static struct tls_access find_access(const struct elf_file *elf, size_t symbol, uint64_t offset)
{
	const GElf_Phdr *block = elf_file_segment(elf, PT_TLS);

	if (!block)
		return (struct tls_access){};
	if (!is_program(elf))
		return find_entry(elf, symbol);
	return (struct tls_access){ (int64_t)(block_offset(elf, block) + offset), TLS_LOCAL_EXEC };
}

struct tls_access thread_local_find(const struct elf_file *elf, const char *name, bool *is_weak)
{
	const GElf_Phdr *block = elf_file_segment(elf, PT_TLS);
	GElf_Sym symbol;
	size_t index = 0;

	if (block && elf_may_export(elf, name))
		index = find_definition(elf, elf_file_section(elf, ".dynsym"), name, &symbol);

	/* A fully static program has no dynamic symbols, whatever its linker was asked for. */
	if (block && !index && !elf_file_segment(elf, PT_INTERP) && is_program(elf))
		index = find_definition(elf, elf_file_section(elf, ".symtab"), name, &symbol);
	if (!index)
		return (struct tls_access){};
	if (is_weak)
		*is_weak = GELF_ST_BIND(symbol.st_info) == STB_WEAK;
	return find_access(elf, index, symbol.st_value);
}

struct tls_access thread_local_block(const struct elf_file *elf)
{
	return find_access(elf, 0, 0);
}
