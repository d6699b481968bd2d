// SPDX-License-Identifier: BSD-2-Clause
#include "base/elf/go_release.h"

#include <stdlib.h>
#include <string.h>

/* The version follows, as a string with its length in front. */
#define BUILD_INFO_MAGIC "\xff Go buildinf:"
#define BUILD_INFO_HEAD	 32

unsigned long go_release(const struct elf_file *elf)
{
	const struct elf_section *section = elf_file_section(elf, ".go.buildinfo");
	char info[BUILD_INFO_HEAD + 16] = "";
	const char *version = info + BUILD_INFO_HEAD + 1;

	if (!section || elf_file_read(elf, section->header.sh_addr, info, sizeof(info) - 1) ||
	    memcmp(info, BUILD_INFO_MAGIC, strlen(BUILD_INFO_MAGIC)) != 0 ||
	    strncmp(version, "go1.", strlen("go1.")) != 0)
		return 0;
	return strtoul(version + strlen("go1."), NULL, 10);
}
