// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/outputs.h"

#include "base/log.h"
#include "user/cmd/more_marks.h"
#include "user/cmd/stats_json.h"
#include "user/profile/format/folded_write.h"
#include "user/profile/format/pprof_write.h"
#include "user/profile/placeholders.h"
#include "user/view/html.h"
#include "user/view/marks_table.h"
#include "user/view/table.h"
#include "user/view/tree.h"

const char *outputs_default_path(enum format format)
{
	if (format == FORMAT_HTML)
		return "stacktap.html";
	return format == FORMAT_FOLDED ? "stacktap.folded" : "stacktap.pb.gz";
}

int outputs_add(output_list *outputs, const char *path, enum format format)
{
	int err = format_choose(path, &format);

	return err ?: vector_push(outputs, (struct output){ .path = path, .format = format });
}

static bool appends(const struct output *output)
{
	return output->format == FORMAT_MORE_MARKS && !atomic_file_is_direct(output->file);
}

int outputs_open(output_list *outputs)
{
	vector_for_each(output, outputs) {
		int err = atomic_file_open(output->path, &output->file);

		if (!err && appends(output))
			err = more_marks_check(output->path);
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

int outputs_open_beside(output_list *outputs, int ready_fd)
{
	int err = outputs_open(outputs);

	if (!err && ready_fd == STDOUT_FILENO && outputs_use_stdout(outputs))
		return log_error(
			-EINVAL,
			"--ready-fd: stdout is taken by an output; choose another descriptor");
	return err;
}

struct job {
	const struct output *output;
	const struct view *view;
	const struct capture_result *result;
};

static int append_marks(FILE *stream, const mark_list *marks)
{
	if (!marks->count)
		return 0;
	putc('\n', stream);
	return marks_table_write(stream, marks);
}

static int write_view(FILE *stream, enum format format, struct view view)
{
	struct html_options page = { view.title, view.sample_type,   view.root,
				     view.unit,	 view.is_comparison, &view.profile->marks };
	AUTO_PROFILE struct profile *named = NULL;
	int err = profile_with_placeholders(view.profile, &named);

	if (err)
		return err;
	view.profile = named ?: view.profile;
	switch (format) {
	case FORMAT_HTML:
		return html_write(stream, view.profile, &page);
	case FORMAT_TOP:
		return table_write(stream, &view) ?: append_marks(stream, page.marks);
	case FORMAT_TREE:
		return tree_write(stream, &view) ?: append_marks(stream, page.marks);
	default:
		return folded_write(stream, &view);
	}
}

static int write_job(FILE *stream, const void *data)
{
	const struct job *job = data;
	enum format format = job->output->format;

	if (appends(job->output))
		return more_marks_write(stream, job->output->path, &job->view->profile->marks);
	if (format == FORMAT_MARKS || format == FORMAT_MORE_MARKS)
		return marks_write(stream, &job->view->profile->marks);
	if (format == FORMAT_STATS)
		return stats_json_write(stream, job->result);
	if (format == FORMAT_MARKS_TABLE)
		return marks_table_write(stream, &job->view->profile->marks);
	if (format == FORMAT_PPROF)
		return pprof_write(stream, job->view->profile);
	return write_view(stream, format, *job->view);
}

static int write_all(output_list *outputs, struct job job)
{
	int first_error = 0;

	vector_for_each(output, outputs) {
		job.output = output;

		int lock = appends(output) ? more_marks_lock(output->path) : -1;
		int err = atomic_file_commit(output->file, write_job, &job);

		cleanup_close(&lock);
		output->written = !err;
		first_error = first_error ?: err;
	}
	return first_error;
}

int outputs_write(output_list *outputs, const struct capture_result *result)
{
	struct view view = view_of(result->profile);

	return write_all(outputs, (struct job){ .view = &view, .result = result });
}

int outputs_write_view(output_list *outputs, const struct view *view)
{
	return write_all(outputs, (struct job){ .view = view });
}

int outputs_write_early(const struct output *output, const struct profile *profile)
{
	CLEANUP(outputs_deinit) output_list again = {};
	struct view view = view_of(profile);

	if (atomic_file_is_direct(output->file))
		return 0;

	int err = outputs_add(&again, output->path, output->format) ?: outputs_open(&again);

	return err ?: outputs_write_view(&again, &view);
}

void outputs_deinit(output_list *outputs)
{
	vector_for_each(output, outputs)
		atomic_file_close(output->file);
	vector_deinit(outputs);
}
