/* SPDX-License-Identifier: BSD-2-Clause */
/* What the runtimes need of the sampler. After a failure, the kernel only sends more snapshots. */
#pragma once

#include "bpf/shared/runtime_records.h"

struct runtime_kernel {
	void *context;
	bool has_runtimes; /* as in struct sampler_config */

	/* These remove the entry if @entry is NULL. */
	void (*set_interpreter)(void *context, uint32_t file,
				const struct interpreter_entry *entry);
	void (*set_process)(void *context, const struct process_key *key,
			    const struct process_entry *entry);

	/* Starts loading the runtime's BPF program, unless that has been done. It does not wait. */
	void (*load)(void *context, uint32_t runtime);
};
