/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tracks the addresses of the machine's BPF programs. kallsyms names those that are loaded, but
 * gives no sizes. Between them lies code that it does not list at all, such as seccomp filters.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/hashmap.h"
#include "symbolize/kallsyms.h"

/* A zeroed struct is empty. */
struct bpf_code {
	/* The programs that were loaded or unloaded lately, by address. */
	struct hashmap changes;
	uint64_t notes;	     /* how many changes there have been */
	uint64_t overflowed; /* the last of them that there was no room for, or 0 */
};

void bpf_code_deinit(struct bpf_code *code);

/* Takes note of a PERF_RECORD_KSYMBOL, and ignores others. Returns 0 or -ENOMEM. */
int bpf_code_note(struct bpf_code *code, const struct perf_event_header *record);

/* Drops the first @notes changes, once every sample from before them has been named. */
void bpf_code_forget(struct bpf_code *code, uint64_t notes);

/* Lists the programs that are loaded, or in ->changes. The names last until bpf_code_forget(). */
int bpf_code_list(const struct bpf_code *code, kernel_code_list *list);
