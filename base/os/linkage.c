// SPDX-License-Identifier: BSD-2-Clause
#include "base/os/linkage.h"

#include <elf.h>
#include <stddef.h>
#include <sys/auxv.h>

bool linkage_is_static(void)
{
	const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);

	for (size_t i = 0; i < getauxval(AT_PHNUM); i++)
		if (segments[i].p_type == PT_INTERP)
			return false;
	return true;
}
