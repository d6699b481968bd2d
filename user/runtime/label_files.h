/* SPDX-License-Identifier: BSD-2-Clause */
/* What an ELF file says about where its processes keep labels. A damaged file says nothing. */
#pragma once

#include "base/elf_file.h"
#include "bpf/label_records.h"

/* These fill in their part of @file, if they can. Table entries get their ELF addresses. */
void otel_variable_find(const struct elf_file *elf, struct label_file *file);
void go_labels_find(const struct elf_file *elf, struct label_file *file);
