/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The output files of a command. They are opened before the run, so that a bad path fails early,
 * and written after it. Failures are logged.
 */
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

/* The default path for the @choice of --format, which may be FORMAT_BY_NAME. */
const char *outputs_default_path(int choice);

/*
 * These only add to the list, and keep @path. They return 0, -ENOMEM, or -EINVAL if the ending of
 * @path names another format.
 */
int outputs_add(output_list *outputs, const char *path, int choice);
int outputs_add_as(output_list *outputs, const char *path, const struct format *format);

int outputs_open(output_list *outputs);

/* Like outputs_open(), and also checks that no output shares stdout with --ready-fd. */
int outputs_open_beside(output_list *outputs, int ready_fd);

/* Call it after outputs_open(). */
bool outputs_use_stdout(const output_list *outputs);

/*
 * These write every output that they can, and return the first error. Only outputs_write() can
 * write the file of --stats.
 */
int outputs_write(output_list *outputs, const struct capture_result *result);
int outputs_write_view(output_list *outputs, const struct view *view);

/*
 * Writes the file of an open @output now. It can be written again later. A pipe or a device is
 * skipped, since it can be written only once.
 */
int outputs_write_early(const struct output *output, const struct profile *profile);

void outputs_deinit(output_list *outputs);
