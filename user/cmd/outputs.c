// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/outputs.h"

#include "base/log.h"
#include "user/cmd/more_marks.h"
#include "user/cmd/stats_json.h"

const struct format stats_format = {
	.content = "JSON",
	.endings = ".json",
	.is_plain_text = true,
};

const struct format more_marks_format = {
	.content = "CSV",
	.endings = ".csv",
	.is_plain_text = true,
};

const char *outputs_default_path(int choice)
{
	return (format_chosen(choice) ?: &pprof_format)->default_path;
}

int outputs_add_as(output_list *outputs, const char *path, const struct format *format)
{
	int err = format_choose(path, &format);

	return err ?: vector_push(outputs, (struct output){ .path = path, .format = format });
}

int outputs_add(output_list *outputs, const char *path, int choice)
{
	return outputs_add_as(outputs, path, format_chosen(choice));
}

static bool appends(const struct output *output)
{
	return output->format == &more_marks_format && !atomic_file_is_direct(output->file);
}

int outputs_open(output_list *outputs)
{
	vector_for_each(output, outputs) {
		int err = atomic_file_open(output->path, &output->file);

		if (!err && appends(output))
			err = more_marks_check(output->path);
		if (err)
			return err;
		if (output->format->is_binary && atomic_file_is_terminal(output->file))
			return log_error(
				-EINVAL,
				"%s is binary, and not for a terminal; redirect it, or use --format folded",
				output->format->content);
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

int outputs_open_beside(output_list *outputs, int ready_fd)
{
	int err = outputs_open(outputs);

	if (!err && ready_fd == STDOUT_FILENO && outputs_use_stdout(outputs))
		return log_error(
			-EINVAL,
			"--ready-fd: stdout is taken by an output; choose another descriptor");
	return err;
}

struct write_request {
	const struct output *output;
	const struct view *view;
	const struct capture_result *result;
};

static int write_output(FILE *stream, const void *data)
{
	const struct write_request *write_request = data;
	const struct format *format = write_request->output->format;

	if (appends(write_request->output))
		return more_marks_write(stream, write_request->output->path,
					&write_request->view->profile->marks);
	if (format == &stats_format)
		return stats_json_write(stream, write_request->result);
	return format_write(stream, format == &more_marks_format ? &marks_format : format,
			    write_request->view);
}

static int write_all(output_list *outputs, struct write_request write_request)
{
	int first_error = 0;

	vector_for_each(output, outputs) {
		write_request.output = output;

		int lock = appends(output) ? more_marks_lock(output->path) : -1;
		int err = atomic_file_commit(output->file, write_output, &write_request);

		cleanup_close(&lock);
		output->written = !err;
		first_error = first_error ?: err;
	}
	return first_error;
}

int outputs_write(output_list *outputs, const struct capture_result *result)
{
	struct view view = view_of(result->profile);

	return write_all(outputs, (struct write_request){ .view = &view, .result = result });
}

int outputs_write_view(output_list *outputs, const struct view *view)
{
	return write_all(outputs, (struct write_request){ .view = view });
}

int outputs_write_early(const struct output *output, const struct profile *profile)
{
	CLEANUP(outputs_deinit) output_list again = {};
	struct view view = view_of(profile);

	if (atomic_file_is_direct(output->file))
		return 0;

	int err = outputs_add_as(&again, output->path, output->format) ?: outputs_open(&again);

	return err ?: outputs_write_view(&again, &view);
}

void outputs_deinit(output_list *outputs)
{
	vector_for_each(output, outputs)
		atomic_file_close(output->file);
	vector_deinit(outputs);
}
