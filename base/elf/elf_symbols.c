// SPDX-License-Identifier: BSD-2-Clause
#include "base/elf/elf_symbols.h"

#include "base/fs.h"
#include "base/shortage.h"
#include "base/util.h"

/* A browser has some 100 MB of names. */
#define MAX_TABLE_SIZE (512 * MIB)

#define NAMES_PAGE (4 * KIB)

/* Real chains in a hash table have a few entries. */
#define MAX_CHAIN 64

enum page_state {
	PAGE_UNREAD,
	PAGE_READ,
	PAGE_ENDED, /* read, and so are the pages into which its last name runs */
};

static const struct elf_section *section_of_type(const struct elf_file *file, uint32_t type)
{
	vector_for_each(section, &file->sections)
		if (section->header.sh_type == type)
			return section;
	return NULL;
}

static bool is_wide(const struct elf_file *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS64;
}

static size_t symbol_size(const struct elf_file *file)
{
	return is_wide(file) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

/*
 * Allocates room for the string table @names, followed by an enum page_state for each page. A large
 * allocation uses no physical memory until a page is read into it.
 */
static bool prepare_names(const struct elf_file *file, const struct elf_section *names)
{
	struct elf_section *own = &file->sections.items[names - file->sections.items];
	uint64_t size = names->header.sh_size;
	size_t pages = howmany(size, NAMES_PAGE);
	char last;

	if (names->header.sh_flags & SHF_COMPRESSED)
		return elf_file_strings(names, MAX_TABLE_SIZE);
	if (own->pages)
		return true;
	if (!size || size > MAX_TABLE_SIZE || names->header.sh_type == SHT_NOBITS ||
	    read_at(file->fd, &last, 1, names->header.sh_offset + size - 1) || last)
		return false;
	own->pages = malloc(size + pages);
	if (own->pages)
		memset(own->pages + size, PAGE_UNREAD, pages);
	else
		shortage_note(-ENOMEM);
	return own->pages;
}

void elf_symbols_start(struct elf_symbols *symbols, const struct elf_file *file, uint32_t type)
{
	const struct elf_section *table = section_of_type(file, type);

	symbols->file = file;
	symbols->table = table;
	symbols->names = elf_file_linked(file, table);
	symbols->inflated = NULL;
	symbols->next = symbols->count = 0;
	if (!table || !symbols->names || table->header.sh_size > MAX_TABLE_SIZE ||
	    !prepare_names(file, symbols->names))
		return;
	if (!(table->header.sh_flags & SHF_COMPRESSED))
		symbols->count = table->header.sh_size / symbol_size(file);
	else
		symbols->inflated = elf_file_section_data(table, MAX_TABLE_SIZE);
}

void elf_symbols_start_fullest(struct elf_symbols *symbols, const struct elf_file *file)
{
	elf_symbols_start(symbols, file, SHT_SYMTAB);
	if (!symbols->count)
		elf_symbols_start(symbols, file, SHT_DYNSYM);
}

bool elf_symbols_next(struct elf_symbols *symbols, GElf_Sym *symbol)
{
	size_t index = symbols->next++, at = index % ELF_SYMBOL_BLOCK;
	size_t size = symbol_size(symbols->file);

	if (symbols->inflated)
		return gelf_getsym(symbols->inflated, (int)index, symbol);
	if (index >= symbols->count)
		return false;
	if (!at && read_at(symbols->file->fd, &symbols->block,
			   MIN(symbols->count - index, ELF_SYMBOL_BLOCK) * size,
			   symbols->table->header.sh_offset + index * size)) {
		symbols->count = 0;
		return false;
	}

	const Elf32_Sym *narrow = &symbols->block.narrow[at];

	if (is_wide(symbols->file))
		*symbol = symbols->block.wide[at];
	else
		*symbol = (GElf_Sym){ narrow->st_name,	narrow->st_info,  narrow->st_other,
				      narrow->st_shndx, narrow->st_value, narrow->st_size };
	return true;
}

/* Reads pages up to the end of the name at @offset. Returns false if the file has shrunk. */
static bool read_name(const struct elf_file *file, const struct elf_section *names, size_t offset)
{
	size_t size = names->header.sh_size, first = offset / NAMES_PAGE, page = first;
	char *text = names->pages, *states = text + size;

	for (;; offset = ++page * NAMES_PAGE) {
		size_t start = page * NAMES_PAGE, end = MIN(start + NAMES_PAGE, size);

		if (start >= size ||
		    (states[page] == PAGE_UNREAD &&
		     read_at(file->fd, text + start, end - start, names->header.sh_offset + start)))
			return false;
		if (states[page] == PAGE_ENDED)
			break;
		states[page] = PAGE_READ;
		if (memchr(text + offset, '\0', end - offset))
			break;
	}
	memset(states + first, PAGE_ENDED, page - first);
	return true;
}

const char *elf_symbols_name(const struct elf_symbols *symbols, const GElf_Sym *symbol)
{
	const struct elf_section *names = symbols->names;
	size_t offset = symbol->st_name;

	if (names->pages)
		return offset < names->header.sh_size && read_name(symbols->file, names, offset) ?
			       names->pages + offset :
			       "";

	const Elf_Data *inflated = elf_file_strings(names, MAX_TABLE_SIZE);

	return inflated && offset < inflated->d_size ? (const char *)inflated->d_buf + offset : "";
}

static uint32_t gnu_hash(const char *name)
{
	uint32_t hash = 5381;

	while (*name)
		hash = hash * 33 + (uint8_t)*name++;
	return hash;
}

/*
 * A GNU hash table has a header, a Bloom filter, the buckets, and then the hash of each symbol. The
 * lowest bit of a hash marks the end of a chain.
 *
 * Returns the index of the first exported symbol that has the hash of @name, 0 if there is none, or
 * -1 if the table cannot tell.
 */
static int64_t index_by_hash(const struct elf_file *file, const char *name)
{
	const struct elf_section *table = section_of_type(file, SHT_GNU_HASH);
	uint32_t hash = gnu_hash(name), index, link;
	struct {
		uint32_t buckets, first_symbol, filter_words, filter_shift;
	} head;

	if (!table || read_at(file->fd, &head, sizeof(head), table->header.sh_offset) ||
	    !head.buckets)
		return -1;

	uint64_t buckets = table->header.sh_offset + sizeof(head) +
			   head.filter_words * (is_wide(file) ? UINT64_C(8) : 4);

	if (read_at(file->fd, &index, sizeof(index),
		    buckets + sizeof(index) * (hash % head.buckets)))
		return -1;
	if (!index || index < head.first_symbol)
		return 0;

	uint64_t chain =
		buckets + sizeof(link) * ((uint64_t)head.buckets + index - head.first_symbol);

	for (size_t i = 0; i < MAX_CHAIN; i++) {
		if (read_at(file->fd, &link, sizeof(link), chain + i * sizeof(link)))
			return -1;
		if ((link | 1) == (hash | 1))
			return (int64_t)(index + i);
		if (link & 1)
			return 0;
	}
	return -1;
}

bool elf_may_export(const struct elf_file *file, const char *name)
{
	return index_by_hash(file, name);
}

static void note_if_wanted(const struct elf_symbols *symbols, const GElf_Sym *entry,
			   struct elf_symbol *wanted, size_t count)
{
	const char *name = entry->st_shndx == SHN_UNDEF ? "" : elf_symbols_name(symbols, entry);

	for (struct elf_symbol *one = wanted; one < wanted + count; one++)
		if (*name == *one->name && !strcmp(name, one->name))
			*one = (struct elf_symbol){ one->name, entry->st_value, entry->st_size,
						    true };
}

/* Returns false if it takes a search of the whole table to tell whether @wanted is exported. */
static bool find_by_hash(struct elf_symbols *symbols, struct elf_symbol *wanted)
{
	int64_t index = index_by_hash(symbols->file, wanted->name);
	GElf_Sym entry = {};

	if (index <= 0)
		return !index;
	for (symbols->next = index - index % ELF_SYMBOL_BLOCK; symbols->next <= (size_t)index;)
		if (!elf_symbols_next(symbols, &entry))
			return false;
	note_if_wanted(symbols, &entry, wanted, 1);
	return wanted->is_found;
}

void elf_symbols_find(const struct elf_file *file, uint32_t type, struct elf_symbol *wanted,
		      size_t count)
{
	struct elf_symbols symbols;
	size_t settled = 0;
	GElf_Sym entry;

	elf_symbols_start(&symbols, file, type);
	while (type == SHT_DYNSYM && settled < count && find_by_hash(&symbols, &wanted[settled]))
		settled++;
	for (symbols.next = 0; settled < count && elf_symbols_next(&symbols, &entry);)
		note_if_wanted(&symbols, &entry, wanted, count);
}
