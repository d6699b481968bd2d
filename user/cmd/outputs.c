// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/outputs.h"

#include "base/log.h"
#include "base/text.h"
#include "user/cmd/stats_json.h"
#include "user/profile/folded_write.h"
#include "user/profile/pprof_write.h"

int outputs_add(output_list *outputs, const char *path, enum format format)
{
	if (format == FORMAT_BY_NAME && ends_with(path, ".html"))
		return log_error(
			-EINVAL,
			"cannot write %s: the formats are pprof and folded; go tool pprof -http shows a flame graph",
			path);
	if (format == FORMAT_BY_NAME)
		format = ends_with(path, ".folded") ? FORMAT_FOLDED : FORMAT_PPROF;
	return vector_push(outputs, (struct output){ .path = path, .format = format });
}

int outputs_open(output_list *outputs)
{
	vector_for_each(output, outputs) {
		int err = atomic_file_open(output->path, &output->file);

		if (err)
			return err;
		if (output->format == FORMAT_PPROF && atomic_file_is_terminal(output->file))
			return log_error(
				-EINVAL,
				"pprof is binary, and not for a terminal; redirect it, or use --format folded");
		for (const struct output *earlier = outputs->items; earlier < output; earlier++)
			if (atomic_file_same_target(earlier->file, output->file))
				return log_error(
					-EINVAL,
					"'%s' would be written twice; give each output its own path",
					output->path);
	}
	return 0;
}

bool outputs_use_stdout(const output_list *outputs)
{
	vector_for_each(output, outputs)
		if (output->file && atomic_file_is_stdout(output->file))
			return true;
	return false;
}

struct job {
	enum format format;
	const struct capture_result *result;
};

static int write_job(FILE *stream, const void *data)
{
	const struct job *job = data;

	if (job->format == FORMAT_STATS)
		return stats_json_write(stream, job->result);
	return (job->format == FORMAT_FOLDED ? folded_write : pprof_write)(stream,
									   job->result->profile);
}

int outputs_write(output_list *outputs, const struct capture_result *result)
{
	int first_error = 0;

	vector_for_each(output, outputs) {
		int err = atomic_file_commit(output->file, write_job,
					     &(struct job){ output->format, result });

		output->written = !err;
		first_error = first_error ?: err;
	}
	return first_error;
}

void outputs_deinit(output_list *outputs)
{
	vector_for_each(output, outputs)
		atomic_file_close(output->file);
	vector_deinit(outputs);
}
