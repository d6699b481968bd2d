/* SPDX-License-Identifier: BSD-2-Clause */
/* The files that a run writes: opened before it starts, filled when it ends. Failures are reported.
 */
#pragma once

#include "base/atomic_file.h"
#include "user/capture/capture.h"

enum format {
	FORMAT_BY_NAME = -1,
	FORMAT_PPROF,
	FORMAT_FOLDED,
	FORMAT_STATS,
};

/* For FLAG_CHOICE. */
#define PROFILE_FORMATS "pprof|folded"

struct output {
	const char *path;
	enum format format;
	struct atomic_file *file;
	bool written;
};

typedef VECTOR(struct output) output_list;

/* Touches no file yet, so a failure is wrong usage. */
int outputs_add(output_list *outputs, const char *path, enum format format);

int outputs_open(output_list *outputs);

/* Of outputs that are open. */
bool outputs_use_stdout(const output_list *outputs);

/* Writes all that can be written, and returns the first error. */
int outputs_write(output_list *outputs, const struct capture_result *result);

void outputs_deinit(output_list *outputs);
