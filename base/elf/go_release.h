/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads which release of Go built a program. */
#pragma once

#include "base/elf/elf_file.h"

/* 22 for go1.22.3, or 0 if @elf does not say. */
unsigned long go_release(const struct elf_file *elf);
