// SPDX-License-Identifier: BSD-2-Clause
/*
 * symbolize ELF: names the hexadecimal addresses on stdin, as a capture would.
 *
 * Prints "ADDRESS NAME FILE LINE START_LINE" with tabs for each frame, innermost first, and leaves
 * empty what is unknown. Exits with 3 if some debug data was unreadable.
 */
#include <errno.h>
#include <inttypes.h>

#include "base/fs.h"
#include "base/util.h"
#include "symbolize/symbolize.h"

#define EXIT_USAGE	2
#define EXIT_UNREADABLE 3

typedef VECTOR(struct code_address) address_list;

static int print_frames(void *context, size_t index, const struct symbol_frame *frames,
			size_t count)
{
	const address_list *addresses = context;

	for (size_t i = 0; i < count; i++) {
		const struct source_frame *frame = &frames[i].source;

		if (frame->name || frame->file || frame->line || count > 1)
			printf("%" PRIx64 "\t%s\t%s\t%u\t%u\n", addresses->items[index].address,
			       frame->name ?: "", frame->file ?: "", frame->line,
			       frame->start_line);
	}
	return 0;
}

static int look_up(const struct elf_file *elf, const char *path, address_list *addresses)
{
	struct symbolizer_options options = { .search = { .path = path, .root = -1 } };
	struct symbolizer *symbolizer = NULL;
	int err = symbolizer_open(elf, &options, &symbolizer);

	if (!err)
		err = symbolize(symbolizer, addresses->items, addresses->count, print_frames,
				addresses);
	if (!err && symbolizer_fell_back(symbolizer))
		err = -EBADMSG;
	symbolizer_close(symbolizer);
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
	struct elf_file *elf = NULL;

	if (argc != 2) {
		fputs("usage: symbolize ELF < ADDRESSES\n", stderr);
		return EXIT_USAGE;
	}

	int err = read_addresses(&addresses) ?: open_elf(argv[1], &elf);

	if (!err)
		err = look_up(elf, argv[1], &addresses);
	elf_file_close(elf);
	if (!err)
		return EXIT_SUCCESS;
	fprintf(stderr, "symbolize: %s\n", strerror(-err));
	return err == -EBADMSG ? EXIT_UNREADABLE : EXIT_FAILURE;
}
