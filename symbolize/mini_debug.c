// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/mini_debug.h"

#include <lzma.h>
#include <sys/mman.h>

#include "base/shortage.h"
#include "base/util.h"

/*
 * The limit on the compressed size, the unpacked size and the decoder's memory. A browser's symbols
 * take some tens of megabytes.
 */
#define MAX_SIZE (256 * MIB)

static bool unpack(const Elf_Data *packed, int fd)
{
	lzma_stream stream = { .next_in = packed->d_buf, .avail_in = packed->d_size };
	lzma_ret result = lzma_stream_decoder(&stream, MAX_SIZE, 0);
	uint8_t block[64 * KIB];

	while (result == LZMA_OK && stream.total_out <= MAX_SIZE) {
		stream.next_out = block;
		stream.avail_out = sizeof(block);
		result = lzma_code(&stream, LZMA_FINISH);

		ssize_t size = stream.next_out - block;

		if (write(fd, block, size) != size)
			result = LZMA_MEM_ERROR;
	}
	lzma_end(&stream);
	if (result == LZMA_MEM_ERROR)
		shortage_note(-ENOMEM);
	return result == LZMA_STREAM_END;
}

struct elf_file *mini_debug_open(const struct elf_file *elf)
{
	const struct elf_section *section = elf_file_section(elf, ".gnu_debugdata");
	const Elf_Data *packed = elf_file_section_data(section, MAX_SIZE);
	AUTO_CLOSE int fd = packed ? memfd_create("mini-debug", MFD_CLOEXEC) : -1;
	struct elf_file *mini;

	if (packed && fd < 0)
		shortage_note(-errno);
	return fd >= 0 && unpack(packed, fd) && !elf_file_open(fd, &mini) ? mini : NULL;
}
