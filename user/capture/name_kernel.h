/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names kernel frames from a copy of kallsyms. A worker makes the copy, and makes it again only if
 * modules or BPF programs have changed and there are frames outside the kernel's own code.
 */
#pragma once

#include "base/elf_file.h"
#include "base/errand.h"
#include "user/capture/bpf_code.h"
#include "user/capture/name_batch.h"

/* Set ->programs, and zero the rest. */
struct kernel_namer {
	const struct bpf_code *programs;
	char_vector symbols;
	uint64_t state, asked_state; /* hashes of what was loaded when the copy was made */
	char build_id[BUILD_ID_TEXT_SIZE];
	bool warned;
};

void kernel_namer_deinit(struct kernel_namer *namer);

/* Starts @errand and returns true, if @batch needs that. Call _conclude() when it is over. */
bool kernel_namer_ask(struct kernel_namer *namer, const struct name_batch *batch,
		      struct errand *errand);
void kernel_namer_conclude(struct kernel_namer *namer, struct errand *errand);

/*
 * Names every frame, as [kernel] if need be. Unless the copy @is_current, as _ask() or _conclude()
 * leaves it, only the kernel's own code gets names. Returns 0 or -ENOMEM.
 */
int kernel_namer_apply(struct kernel_namer *namer, const struct name_batch *batch, bool is_current);
