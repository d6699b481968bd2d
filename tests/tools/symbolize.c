// SPDX-License-Identifier: BSD-2-Clause
/*
 * symbolize ELF [SHARED]: names the hexadecimal addresses on stdin. SHARED is dwz's common file.
 *
 * Prints "ADDRESS NAME FILE LINE START_LINE" with tabs for each frame, innermost first, and leaves
 * empty what is unknown. Exits with 3 if some debug data was unreadable.
 */
#include <errno.h>
#include <inttypes.h>

#include "base/fs.h"
#include "base/util.h"
#include "symbolize/debug_file.h"
#include "symbolize/dwarf_frames.h"
#include "symbolize/symtab.h"

#define EXIT_USAGE	2
#define EXIT_UNREADABLE 3

typedef VECTOR(struct code_address) address_list;

static void print_frame(uint64_t address, const struct source_frame *frame)
{
	printf("%" PRIx64 "\t%s\t%s\t%u\t%u\n", address, frame->name ?: "", frame->file ?: "",
	       frame->line, frame->start_line);
}

/* Uses up the symbol's name, so that those left at the end are the ones without frames. */
static int print_frames(void *context, size_t index, const struct source_frame *frames,
			size_t count)
{
	struct symtab_query *symbol = (struct symtab_query *)context + index;
	struct source_frame outermost = frames[count - 1];

	for (size_t i = 0; i < count - 1; i++)
		print_frame(symbol->address, &frames[i]);
	outermost.name = TAKE(symbol->name) ?: outermost.name;
	print_frame(symbol->address, &outermost);
	return 0;
}

static int look_up(const struct elf_file *elf, const struct elf_file *shared,
		   const struct code_address *addresses, size_t count)
{
	AUTO_FREE struct symtab_query *symbols = calloc(count + 1, sizeof(*symbols));

	if (!symbols)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		symbols[i].address = symbols[i].function_start = addresses[i].address;

	struct elf_file *debug = debug_file_open(elf, SYSTEM_DEBUG_FOLDER);

	symtab_search(debug ?: elf, SHT_SYMTAB, symbols, count);

	int err = dwarf_frames(debug ?: elf, shared, addresses, count, print_frames, symbols);

	for (size_t i = 0; i < count; i++)
		if (symbols[i].name)
			print_frame(symbols[i].address,
				    &(struct source_frame){ .name = symbols[i].name });
	elf_file_close(debug);
	return err;
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(((const struct code_address *)a)->address,
		       ((const struct code_address *)b)->address);
}

static int read_addresses(address_list *addresses)
{
	char line[64];

	while (fgets(line, sizeof(line), stdin)) {
		uint64_t address = strtoull(line, NULL, 16);

		if (vector_push(addresses, (struct code_address){ address, address }))
			return -ENOMEM;
	}
	vector_sort(addresses, compare_addresses);
	return 0;
}

static int open_elf(const char *path, struct elf_file **elf)
{
	AUTO_CLOSE int fd = open_regular(path);

	return fd < 0 ? fd : elf_file_open(fd, elf);
}

int main(int argc, char **argv)
{
	AUTO_VECTOR address_list addresses = {};
	struct elf_file *elf = NULL, *shared = NULL;

	if (argc != 2 && argc != 3) {
		fputs("usage: symbolize ELF [SHARED] < ADDRESSES\n", stderr);
		return EXIT_USAGE;
	}

	int err = read_addresses(&addresses) ?: open_elf(argv[1], &elf);

	if (!err && argc == 3)
		err = open_elf(argv[2], &shared);
	if (!err)
		err = look_up(elf, shared, addresses.items, addresses.count);
	elf_file_close(shared);
	elf_file_close(elf);
	if (!err)
		return EXIT_SUCCESS;
	fprintf(stderr, "symbolize: %s\n", strerror(-err));
	return err == -EBADMSG ? EXIT_UNREADABLE : EXIT_FAILURE;
}
