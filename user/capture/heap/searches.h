/* SPDX-License-Identifier: BSD-2-Clause */
/* The searches for each source of allocations. They run in a confined worker; see probe_search.h.
 */
#pragma once

#include "user/capture/usdt/probe_search.h"

/* What a program samples by itself: otel_memory probes, and Go's heap profile. */
int search_sampled_allocations(const struct elf_file *elf, struct probe_findings *findings);

/* A runtime's hooks. Fails with -ENOKEY if the file has none. */
int search_runtime_hooks(const struct elf_file *elf, struct probe_findings *findings);

/* The calls and returns of malloc() and its kin. instruction_prepare() must have succeeded. */
int search_allocator(const struct elf_file *elf, struct probe_findings *findings);
