/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "base/elf/elf_file.h"

/*
 * MiniDebugInfo: the symbols that .dynsym lacks, as a compressed ELF file in .gnu_debugdata.
 * Returns NULL if there is none, or it is damaged. The caller closes any other result.
 */
struct elf_file *mini_debug_open(const struct elf_file *elf);
