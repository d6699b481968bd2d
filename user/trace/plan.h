/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A plan says what to trace: the functions that match the patterns, and the probes that they need.
 */
#pragma once

#include <limits.h>
#include <time.h>

#include "base/elf/elf_file.h"
#include "base/parse.h"
#include "base/util.h"
#include "bpf/shared/trace.h"

/* Each file takes a descriptor, and removing its probes takes a wait in the kernel. */
#define MAX_TRACED_FILES 64

/* More than this is a mistake, which would slow the target to a crawl. */
#define MAX_TRACED_FUNCTIONS 10000

#define PLAN_MESSAGE_SIZE 1024

struct plan_request {
	string_list patterns;
	id_list pids;	     /* a process for each program of the target, or none... */
	const char *program; /* ...and the path of the command */
	size_t max_probes;
};

struct plan_file {
	int fd; /* O_PATH, or -1 once the file has been closed */
	char path[PATH_MAX];
	char build_id[BUILD_ID_TEXT_SIZE];
	uint64_t start, limit, offset; /* of its code */
	struct timespec modified;      /* before it was read */
	uint32_t first_probe, probe_count;
};

struct plan_function {
	uint64_t address;
	uint32_t file;
	uint32_t name, system_name; /* offsets in the plan's text */
};

/* A zeroed plan is empty. */
struct plan {
	VECTOR(struct plan_file) files;
	VECTOR(struct plan_function) functions;
	char_vector text;
	VECTOR(struct trace_probe) probes;
	VECTOR(uint64_t) offsets; /* of each probe, in its file */
};

static inline void plan_deinit(struct plan *plan)
{
	vector_for_each(file, &plan->files)
		cleanup_close(&file->fd);
	vector_deinit(&plan->files);
	vector_deinit(&plan->functions);
	vector_deinit(&plan->text);
	vector_deinit(&plan->probes);
	vector_deinit(&plan->offsets);
}

static inline const char *plan_name(const struct plan *plan, size_t function)
{
	return plan->text.items + plan->functions.items[function].name;
}

static inline const char *plan_symbol(const struct plan *plan, size_t function)
{
	return plan->text.items + plan->functions.items[function].system_name;
}
