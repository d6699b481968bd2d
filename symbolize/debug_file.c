// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/debug_file.h"

#include <limits.h>

#include "base/fs.h"
#include "base/util.h"

struct elf_file *debug_file_open(const struct elf_file *elf, const char *folder)
{
	char wanted[BUILD_ID_TEXT_SIZE], found[BUILD_ID_TEXT_SIZE], path[PATH_MAX];
	struct elf_file *debug;

	elf_file_build_id(elf, wanted);
	if (!wanted[0])
		return NULL;
	snprintf(path, sizeof(path), "%s/.build-id/%.2s/%s.debug", folder, wanted, wanted + 2);

	AUTO_CLOSE int fd = open_regular(path);

	if (fd < 0 || elf_file_open(fd, &debug))
		return NULL;
	elf_file_build_id(debug, found);
	if (!strcmp(found, wanted))
		return debug;
	elf_file_close(debug);
	return NULL;
}
