// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/fde_index.h"

#include <dwarf.h>
#include <errno.h>

#include "base/util.h"

/* The largest browsers have under a million functions. */
#define MAX_FUNCTIONS	 (2 * MIB)
#define MAX_ENTRY_SIZE	 MIB
#define MAX_SECTION_SIZE (128 * MIB)

/* The entries of neighbouring functions tend to be neighbours too. */
#define READ_AHEAD (4 * KIB)

/* The entries of a search table that are read at once. */
#define TABLE_BATCH 4096

/* An entry's place is its address in .eh_frame, or this and its offset in .debug_frame. */
#define IN_DEBUG_FRAME (UINT64_C(1) << 63)

struct function {
	uint64_t start, place;
};

struct window {
	uint64_t address;
	VECTOR(uint8_t) bytes;
};

struct fde_index {
	const struct elf_file *elf;
	const Elf_Data *debug_frame;
	VECTOR(struct function) functions;
	const uint64_t *wanted; /* while it is being made: the addresses still to come, or NULL */
	size_t wanted_count;
	struct window fde_window, cie_window;
	uint64_t cie_place; /* of ->cie, or 0 */
	struct cie cie;
};

/* A cursor from @address, with at least @size bytes unless the segment ends first. */
static struct cursor view(const struct elf_file *elf, struct window *window, uint64_t address,
			  uint64_t size)
{
	uint64_t skip = address - window->address;

	if (skip <= window->bytes.count && size <= window->bytes.count - skip)
		return cursor_over(window->bytes.items + skip, window->bytes.count - skip);

	const GElf_Phdr *segment = elf_file_segment_at(elf, address);

	window->address = address;
	window->bytes.count = 0;
	if (!segment)
		return (struct cursor){ .failed = true };
	size = MIN(MAX(size, READ_AHEAD), segment->p_filesz - (address - segment->p_vaddr));
	if (vector_reserve(&window->bytes, size) ||
	    elf_file_read(elf, address, window->bytes.items, size))
		return (struct cursor){ .failed = true };
	window->bytes.count = size;
	return cursor_over(window->bytes.items, size);
}

static struct cursor view_place(struct fde_index *index, struct window *window, uint64_t place,
				uint64_t size)
{
	if (!(place & IN_DEBUG_FRAME))
		return view(index->elf, window, place, size);
	if (!index->debug_frame)
		return (struct cursor){ .failed = true };

	struct cursor cursor = cursor_over(index->debug_frame->d_buf, index->debug_frame->d_size);

	cursor_skip(&cursor, place & ~IN_DEBUG_FRAME);
	return cursor;
}

/* Returns the entry's size, or 0. */
static uint64_t read_entry(struct fde_index *index, struct window *window, uint64_t place,
			   struct cfi_entry *entry)
{
	uint64_t size = cfi_entry_size(view_place(index, window, place, CFI_MAX_LENGTH_SIZE));

	if (!size || size > MAX_ENTRY_SIZE)
		return 0;

	struct cursor cursor = view_place(index, window, place, size);

	if (!cfi_parse_entry((struct cfi_bytes){ cursor, place + cursor.left },
			     !(place & IN_DEBUG_FRAME), entry))
		return 0;
	entry->cie |= place & IN_DEBUG_FRAME;
	return size;
}

static bool parse_fde(struct fde_index *index, const struct cfi_entry *entry, struct fde *fde)
{
	struct cfi_entry common;

	if (entry->is_cie || !entry->cie)
		return false;
	if (index->cie_place != entry->cie) {
		index->cie_place = 0;
		if (!read_entry(index, &index->cie_window, entry->cie, &common) ||
		    !cfi_parse_cie(&common, &index->cie))
			return false;
		index->cie_place = entry->cie;
	}
	return cfi_parse_fde(entry, &index->cie, fde);
}

static int scan_section(struct fde_index *index, uint64_t start, uint64_t section_size)
{
	uint64_t end = start + MIN(section_size, MAX_SECTION_SIZE);

	for (uint64_t place = start, size; place < end && index->functions.count < MAX_FUNCTIONS;
	     place += size) {
		struct cfi_entry entry;
		struct fde fde;

		size = read_entry(index, &index->fde_window, place, &entry);
		if (!size)
			break;

		/* A function that the linker dropped is left at address 0. */
		if (parse_fde(index, &entry, &fde) && fde.start &&
		    vector_push(&index->functions, (struct function){ fde.start, place }))
			return -ENOMEM;
	}
	return 0;
}

/* Into room that has been reserved. It replaces a function that no wanted address can be in. */
static void add_in_order(struct fde_index *index, struct function function)
{
	size_t count = index->functions.count;
	bool keeps_last = !index->wanted || !count ||
			  index->functions.items[count - 1].start >= function.start;

	while (index->wanted && index->wanted_count && *index->wanted < function.start) {
		index->wanted++;
		index->wanted_count--;
		keeps_last = true;
	}
	index->functions.count += keeps_last;
	index->functions.items[index->functions.count - 1] = function;
}

/* Reads .eh_frame_hdr, in the one encoding that linkers give its table. */
static int read_search_table(struct fde_index *index, uint64_t address)
{
	struct cursor cursor = view(index->elf, &index->fde_window, address, READ_AHEAD);
	struct cfi_bytes header = { cursor, address + cursor.left };
	const uint8_t *encodings = cursor_skip(&header.cursor, 4);

	if (!encodings || encodings[0] != 1 || encodings[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return 0;
	cfi_read_pointer(&header, encodings[1]);

	uint64_t count = cfi_read_pointer(&header, encodings[2]);
	uint64_t table = cfi_bytes_address(&header);

	if (header.cursor.failed || count > MAX_FUNCTIONS)
		return 0;
	if (vector_reserve(&index->functions, count))
		return -ENOMEM;
	for (size_t done = 0; done < count; done += TABLE_BATCH) {
		size_t batch = MIN(count - done, TABLE_BATCH);
		int32_t pairs[TABLE_BATCH][2];

		if (elf_file_read(index->elf, table + sizeof(*pairs) * done, pairs,
				  sizeof(*pairs) * batch)) {
			index->functions.count = 0;
			break;
		}
		for (size_t i = 0; i < batch; i++)
			add_in_order(index, (struct function){ address + pairs[i][0],
							       address + pairs[i][1] });
	}
	return 0;
}

static int add_eh_frame(struct fde_index *index)
{
	const GElf_Phdr *header = elf_file_segment(index->elf, PT_GNU_EH_FRAME);
	const struct elf_section *section = elf_file_section(index->elf, ".eh_frame");
	int err = header ? read_search_table(index, header->p_vaddr) : 0;

	if (err || index->functions.count || !section)
		return err;
	return scan_section(index, section->header.sh_addr, section->header.sh_size);
}

static int add_debug_frame(struct fde_index *index)
{
	const struct elf_section *section = elf_file_section(index->elf, ".debug_frame");

	/* Go's leaves out the frame pointer and the stack switches, and so misleads. */
	if (!section || elf_file_section(index->elf, ".go.buildinfo"))
		return 0;
	index->debug_frame = elf_file_section_data(section, MAX_SECTION_SIZE);
	return index->debug_frame ?
		       scan_section(index, IN_DEBUG_FRAME, index->debug_frame->d_size) :
		       0;
}

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->place, b->place);
}

/* Keeps one entry for each address: the one in .eh_frame, if both sections have it. */
static void put_in_order(struct fde_index *index)
{
	struct function *functions = index->functions.items;
	size_t ordered = 1, kept = 0;

	while (ordered < index->functions.count &&
	       functions[ordered - 1].start < functions[ordered].start)
		ordered++;
	if (ordered >= index->functions.count)
		return;
	vector_sort(&index->functions, compare_functions);
	vector_for_each(function, &index->functions)
		if (!kept || functions[kept - 1].start != function->start)
			functions[kept++] = *function;
	index->functions.count = kept;
}

int fde_index_create_near(const struct elf_file *elf, const uint64_t *addresses, size_t count,
			  struct fde_index **index)
{
	struct fde_index *new = calloc(1, sizeof(*new));

	if (!new)
		return -ENOMEM;
	new->elf = elf;
	new->wanted = addresses;
	new->wanted_count = count;
	if (elf->header.e_ident[EI_CLASS] == ELFCLASS64 &&
	    (add_eh_frame(new) || add_debug_frame(new))) {
		fde_index_destroy(new);
		return -ENOMEM;
	}
	put_in_order(new);
	*index = new;
	return 0;
}

int fde_index_create(const struct elf_file *elf, struct fde_index **index)
{
	return fde_index_create_near(elf, NULL, 0, index);
}

void fde_index_destroy(struct fde_index *index)
{
	if (!index)
		return;
	vector_deinit(&index->functions);
	vector_deinit(&index->fde_window.bytes);
	vector_deinit(&index->cie_window.bytes);
	free(index);
}

size_t fde_index_count(const struct fde_index *index)
{
	return index->functions.count;
}

uint64_t fde_index_start(const struct fde_index *index, size_t position)
{
	return index->functions.items[position].start;
}

size_t fde_index_search(const struct fde_index *index, uint64_t address)
{
	size_t after = bisect(i, index->functions.count, index->functions.items[i].start > address);

	return after ? after - 1 : 0;
}

bool fde_index_read(struct fde_index *index, size_t position, struct fde *fde)
{
	const struct function *function = &index->functions.items[position];
	struct cfi_entry entry;

	return read_entry(index, &index->fde_window, function->place, &entry) &&
	       parse_fde(index, &entry, fde) && fde->start == function->start;
}

bool fde_index_function(struct fde_index *index, uint64_t address, uint64_t *start)
{
	struct fde fde;

	if (!index->functions.count ||
	    !fde_index_read(index, fde_index_search(index, address), &fde) || address < fde.start ||
	    address >= fde.end)
		return false;
	*start = fde.start;
	return true;
}
