// SPDX-License-Identifier: BSD-2-Clause
/*
 * For test_go.py: go_driver FILE < ADDRESSES. Prints a line for each frame, and builds the
 * unwind rows around each address, so that a damaged file is put to both uses.
 */
#include <fcntl.h>
#include <inttypes.h>

#include "base/util.h"
#include "symbolize/go_frames.h"
#include "user/unwind/describe.h"

typedef VECTOR(struct code_address) address_list;

static int print_frames(void *context, size_t index, const struct source_frame *frames,
			size_t count)
{
	const address_list *addresses = context;

	for (size_t i = 0; i < count; i++)
		printf("%" PRIu64 "\t%s\t%s\t%u\t%u\n", addresses->items[index].address,
		       frames[i].name, frames[i].file ?: "", frames[i].line, frames[i].start_line);
	return 0;
}

static int read_addresses(address_list *addresses)
{
	int err = 0;

	for (char line[32]; !err && fgets(line, sizeof(line), stdin);) {
		uint64_t address = strtoull(line, NULL, 0);

		err = vector_push(addresses, (struct code_address){ address, address });
	}
	return err;
}

static int build_rows(const struct elf_file *elf, const address_list *addresses)
{
	struct unwind_data *data = NULL;
	uint64_t last_chunk = UINT64_MAX;
	int err = unwind_data_open(elf, &data);

	for (size_t i = 0; !err && i < addresses->count; i++) {
		uint64_t address = addresses->items[i].address;
		const GElf_Phdr *segment = elf_file_segment_at(elf, address);
		uint64_t offset = segment ? address - segment->p_vaddr + segment->p_offset : 0;
		struct rows rows = {};

		if (offset / CHUNK_SIZE != last_chunk)
			err = describe_chunk(data, offset & -CHUNK_SIZE, &rows);
		last_chunk = offset / CHUNK_SIZE;
		vector_deinit(&rows.list);
	}
	unwind_data_close(data);
	return err;
}

int main(int argc, char **argv)
{
	AUTO_VECTOR address_list addresses = {};
	AUTO_CLOSE int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;
	struct elf_file *elf;

	if (fd < 0 || read_addresses(&addresses) || elf_file_open(fd, &elf))
		return 2;

	int err = go_frames(elf, addresses.items, addresses.count, print_frames, &addresses);

	err = err ?: build_rows(elf, &addresses);
	elf_file_close(elf);
	return err ? 1 : 0;
}
