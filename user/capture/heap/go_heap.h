/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "base/elf/elf_file.h"
#include "bpf/shared/heap_records.h"

/* Finds a Go program's heap profile, even if it is stripped. The result is zeroed if it cannot. */
struct go_heap go_heap_find(const struct elf_file *elf);
