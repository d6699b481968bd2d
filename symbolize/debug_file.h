/* SPDX-License-Identifier: BSD-2-Clause */
/* Separate debug files, where distributions install them. */
#pragma once

#include "base/elf_file.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/* The file under @folder/.build-id that has @elf's build id, or NULL. The caller closes it. */
struct elf_file *debug_file_open(const struct elf_file *elf, const char *folder);
