/* SPDX-License-Identifier: BSD-2-Clause */
/* A run's output files: opened before it starts, filled when it ends. Failures are reported. */
#pragma once

#include "base/os/atomic_file.h"
#include "user/capture/capture.h"
#include "user/profile/format/format.h"

struct output {
	const char *path;
	const struct format *format;
	struct atomic_file *file;
	bool written;
};

typedef VECTOR(struct output) output_list;

static inline bool output_is_profile(const struct output *output)
{
	return output->format->default_path;
}

/* The files of --stats and --marks-append. They need more than a view, and so have no ->write. */
extern const struct format stats_format, more_marks_format;

/* Where a profile goes if only the @choice of --format is given, which can be FORMAT_BY_NAME. */
const char *outputs_default_path(int choice);

/* These touch no file yet. They return 0, -ENOMEM, or -EINVAL if the name belies the format. */
int outputs_add(output_list *outputs, const char *path, int choice);
int outputs_add_as(output_list *outputs, const char *path, const struct format *format);

int outputs_open(output_list *outputs);

/* The same, and checks that none of them is the descriptor of --ready-fd. */
int outputs_open_beside(output_list *outputs, int ready_fd);

/* Of outputs that are open. */
bool outputs_use_stdout(const output_list *outputs);

/* These write all that can be written, and return the first error. Stats need the first. */
int outputs_write(output_list *outputs, const struct capture_result *result);
int outputs_write_view(output_list *outputs, const struct view *view);

/* Writes the file of an open @output now, and leaves it open. A pipe or the like is left alone. */
int outputs_write_early(const struct output *output, const struct profile *profile);

void outputs_deinit(output_list *outputs);
