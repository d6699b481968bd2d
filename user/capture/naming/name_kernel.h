/* SPDX-License-Identifier: BSD-2-Clause */
/* Names kernel frames: in the kernel itself, in modules and in BPF programs. */
#pragma once

#include "base/elf/elf_file.h"
#include "user/capture/naming/bpf_code.h"
#include "user/capture/naming/kernel_symbols.h"
#include "user/capture/naming/name_batch.h"

/* Set ->programs, and zero the rest. */
struct kernel_namer {
	const struct bpf_code *programs;
	struct kernel_symbols *symbols; /* NULL until they are needed, and while they are hidden */
	char build_id[BUILD_ID_TEXT_SIZE];
};

void kernel_namer_deinit(struct kernel_namer *namer);

/*
 * Names every frame. If symbols are hidden, it warns once and uses [kernel]. Returns 0 or -ENOMEM.
 */
int kernel_namer_apply(struct kernel_namer *namer, const struct name_batch *batch);
