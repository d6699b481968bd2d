// SPDX-License-Identifier: BSD-2-Clause
#include "base/log.h"
#include "user/cmd/capture_flags.h"
#include "user/cmd/command_files.h"
#include "user/cmd/commands.h"
#include "user/cmd/preload.h"
#include "user/cmd/session.h"
#include "user/cmd/startup.h"
#include "user/cmd/summary.h"
#include "user/runtime/registry.h"

struct record {
	struct capture_flags capture;
	bool all, appends_marks, has_default_path;
	uint64_t delay, duration, ready_fd;
	string_list paths;
	int format;
	const char *stats_path, *marks_path, *control_path, *user;
	char **command;
	output_list outputs;
	char preload[PATH_MAX];
};

#define FIELD(field) offsetof(struct record, field)

/* clang-format off */
static const struct flag flags[] = {
	{ .help = "When to stop (also at SIGINT or SIGTERM, or when COMMAND ends)" },
	{ FLAG_DURATION, 'd', "duration", "TIME", FIELD(duration), 1, 0,
	  "after this long: 500ms, 10s, 5m, 1h30m" },
	{ FLAG_NUMBER, 0, "max-samples", "N", FIELD(capture.options.max_samples), 1, INT64_MAX,
	  "after this many samples" },
	{ FLAG_DURATION, 0, "delay", "TIME", FIELD(delay), .help = "wait before sampling" },
	{ FLAG_STRING, 0, "control", "SOCKET", FIELD(control_path),
	  .help = "accept stacktap ctl there" },

	{ .help = "Output" },
	{ FLAG_STRINGS, 'o', "output", "PATH", FIELD(paths),
	  .help = "repeatable; - is stdout (stacktap.pb.gz)" },
	{ FLAG_CHOICE, 0, "format", PROFILE_FORMATS, FIELD(format),
	  .help = "(by PATH's ending: .folded, .html, else pprof)" },
	{ FLAG_STRING, 0, "stats", "FILE", FIELD(stats_path),
	  .help = "write counts and our own cost as JSON" },
	{ FLAG_SWITCH, 0, "timeline", NULL, FIELD(capture.options.timeline),
	  .help = "keep each sample's time" },
	{ FLAG_STRING, 0, "marks", "FILE", FIELD(marks_path), .help = "write marks as CSV" },
	{ FLAG_SWITCH, 0, "marks-append", NULL, FIELD(appends_marks),
	  .help = "add to those that FILE has" },
	{ FLAG_NUMBER, 0, "ready-fd", "N", FIELD(ready_fd), 1, INT32_MAX,
	  "write a newline there once sampling is on" },

	{ .help = "With a COMMAND" },
	{ FLAG_SWITCH, 'a', "all", NULL, FIELD(all),
	  .help = "profile the whole machine while it runs" },
	{ FLAG_STRING, 0, "user", "NAME", FIELD(user), .help = "run it as this user" },
	{},
};

static const char usage[] =
	"Usage: stacktap record [OPTIONS] [-- COMMAND...]\n"
	"\n"
	"Samples kernel and user stacks, and writes a profile. The target is the whole\n"
	"machine, or COMMAND and its descendants, unless the options choose another.\n";

static const char examples[] =
	"  stacktap record -d 10s\n"
	"  stacktap record --systemd-unit nginx -d 1m -o nginx.pb.gz\n"
	"  stacktap record -d 30s -o flame.html\n"
	"  stacktap record -F 999 --user nobody -- make -j8\n"
	"  stacktap record -p 1234 -d 30 --format folded -o - | flamegraph.pl > out.svg\n";
/* clang-format on */

static int check_usage(struct record *record)
{
	bool has_target = capture_flags_have_target(&record->capture);

	if (record->appends_marks && !record->marks_path)
		return log_error(-EINVAL, "--marks-append needs --marks FILE");
	record->capture.options.wants_events = record->marks_path;
	record->capture.options.command = record->command ? record->command[0] : NULL;
	record->capture.options.is_one_profile = true;
	record->capture.options.target.descendants = record->command && !record->all && !has_target;

	int err = child_check_usage(record->command, record->user);

	err = err ?: capture_flags_check(&record->capture);

	/*
	 * Count the profile and one converted copy. --control adds a sum of slices and a snapshot.
	 */
	err = err ?: capture_flags_fit_memory(&record->capture, record->control_path ? 4 : 2);

	record->has_default_path = !record->paths.count;
	if (!err && record->has_default_path)
		err = vector_push(&record->paths, outputs_default_path(record->format));
	vector_for_each(path, &record->paths)
		err = err ?: outputs_add(&record->outputs, *path, record->format);
	if (!err && record->stats_path)
		err = outputs_add_as(&record->outputs, record->stats_path, &stats_format);
	if (!err && record->marks_path)
		err = outputs_add_as(&record->outputs, record->marks_path,
				     record->appends_marks ? &more_marks_format : &marks_format);
	return err;
}

/*
 * Finds the command's files before it starts, so that a mark at the start of main() is recorded,
 * and an interpreter's first sample has its frames.
 */
static int find_command_files(struct capture_options *options, struct child *child,
			      struct command_files *files)
{
	char program[PATH_MAX];

	if (!child || !(capture_has_probes(options) ||
			has_interpreter(runtimes_of_program(options->command))))
		return 0;

	int err = child_find_program(child, program) ?: command_files_find(files, program);

	if (!err && child->preload)
		err = vector_splice(&files->paths, 0, 0, &child->preload, 1);
	options->command_files = files->paths;
	return err;
}

static int capture_and_write(struct record *record, struct session *session)
{
	CLEANUP(command_files_deinit) struct command_files files = {};
	int err = find_command_files(&record->capture.options, session->child, &files);

	session->marks =
		record->marks_path ? &record->outputs.items[record->outputs.count - 1] : NULL;
	err = err ?: session_run(session, &record->capture.options);
	if (!err) {
		err = outputs_write(&record->outputs, session->result);
		summary_print(&record->capture.options, session->result, &record->outputs);
	}
	if (!err && session->result->stats.overruns)
		err = log_error(-ECANCELED,
				"the profile is cut short, since probes had to be removed");
	session_end(session, err);
	return err;
}

static int run(struct record *record)
{
	CLEANUP(child_deinit) struct child child = {};
	struct session session = {
		.child = record->command ? &child : NULL,
		.delay = record->delay,
		.duration = record->duration,
		.outputs = &record->outputs,
		.control_path = record->control_path,
		.signals = -1,
	};
	int err = claim_ready_fd(record->ready_fd, &session.ready_fd);

	err = err ?: child_init(&child, record->command, record->user);
	err = err ?: outputs_open_beside(&record->outputs, session.ready_fd);
	if (!err && record->has_default_path)
		atomic_file_keep_old(record->outputs.items[0].file);

	if (!err && record->command && record->capture.options.mode == MODE_HEAP &&
	    preload_find(record->command[0], record->preload))
		child.preload = record->preload;
	child.stdout_to_stderr = outputs_use_stdout(&record->outputs);
	if (!err) {
		session.signals = catch_signals();
		err = session.signals < 0 ? session.signals : capture_and_write(record, &session);
	}

	int status = child_finish(session.child, session.signals, err);

	cleanup_close(&session.signals);
	return status;
}

int record_main(int argc, char **argv)
{
	struct record record = { .format = FORMAT_BY_NAME, .ready_fd = NO_READY_FD };
	const struct flag_group groups[] = { { flags, &record },
					     capture_flags_init(&record.capture) };
	struct command_line line = { usage, examples, groups, .group_count = ARRAY_SIZE(groups) };
	int result = flags_parse(&line, argc, argv);

	record.command = line.command;
	result = result ?: check_usage(&record);

	int status = result ? flags_exit_status(result) : run(&record);

	outputs_deinit(&record.outputs);
	flags_deinit(&groups[0]);
	flags_deinit(&groups[1]);
	return status;
}
