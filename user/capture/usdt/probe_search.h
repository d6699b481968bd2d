/* SPDX-License-Identifier: BSD-2-Clause */
/* What to look for in a file, and which BPF program to attach there. */
#pragma once

#include "base/elf/elf_file.h"
#include "bpf/shared/heap_records.h"

/* In one file. */
#define MAX_PROBE_PLACES 256

struct bpf_program;

struct probe_place {
	uint64_t offset, semaphore; /* in the file; the second may be 0 */
	struct probe_meaning meaning;
};

struct probe_findings {
	VECTOR(struct probe_place) places; /* they are set in this order, and go in the reverse */
	struct go_heap go_heap;		   /* what there is to read without any probe */
};

/* It must not change once it has been used. */
struct probe_search {
	/* Runs in a confined worker, with zeroed @findings. Returns 0 or a negative errno. */
	int (*find)(const struct elf_file *elf, struct probe_findings *findings);

	const char *subject; /* for a message, as in "cannot listen for SUBJECT in FILE" */
	const struct bpf_program *program;
	int meanings; /* the map in which the program looks up its cookies, or -1 if it has none */
};

/* Finds libstacktap's probe. */
int probe_search_events(const struct elf_file *elf, struct probe_findings *findings);
