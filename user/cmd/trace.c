// SPDX-License-Identifier: BSD-2-Clause
#include <inttypes.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/os/direct_stream.h"
#include "base/shortage.h"
#include "user/cmd/capture_flags.h"
#include "user/cmd/child.h"
#include "user/cmd/commands.h"
#include "user/cmd/outputs.h"
#include "user/cmd/startup.h"
#include "user/cmd/trace_control.h"
#include "user/session/label_list.h"
#include "user/trace/names.h"
#include "user/trace/table.h"

struct trace {
	struct tracer_options options;
	uint64_t duration, ready_fd;
	string_list paths;
	bool has_default_path;
	int format;
	const char *control_path, *user;
	char **command;
	char program[PATH_MAX]; /* of the command */
	output_list outputs;
};

struct run {
	struct child *child; /* or NULL */
	int ready_fd;
	struct loop loop;
	struct loop_source signals;
	id_list awaited;	  /* the processes that have yet to be seen to end */
	struct loop_source end;	  /* of a process, or of the duration */
	struct loop_source files; /* for a writer of a traced file, and for regular checks */
	struct loop_source ring;
	struct controlled_tracer controlled;
	struct control *control;
	bool stopped;
};

#define FIELD(field) offsetof(struct trace, field)

/* clang-format off */
static const struct flag flags[] = {
	{ .help = "What to count" },
	{ FLAG_IDS, 'p', "pid", "LIST", FIELD(options.pids), 1, INT32_MAX,
	  "the calls of these processes, in place of a COMMAND's" },
	{ FLAG_STRING, 0, "cgroup", "PATH", FIELD(options.cgroup),
	  .help = "or those of a cgroup and all below it" },
	{ FLAG_SWITCH, 0, "timing", NULL, FIELD(options.timing),
	  .help = "take times too: self, total, mean and a histogram" },
	{ FLAG_STRING, 0, "user", "NAME", FIELD(user), .help = "run COMMAND as this user" },
	{ FLAG_NUMBER, 0, "max-stacks", "N", FIELD(options.max_stacks), 1, MAX_TRACE_STACKS,
	  "chains kept over all threads; more are [lost] (100000)" },

	{ .help = "When to stop (also at SIGINT or SIGTERM, or when the target ends)" },
	{ FLAG_DURATION, 'd', "duration", "TIME", FIELD(duration), 1, 0,
	  "after this long: 500ms, 10s, 5m, 1h30m" },
	{ FLAG_STRING, 0, "control", "SOCKET", FIELD(control_path),
	  .help = "accept stacktap ctl there" },

	{ .help = "Output, beside the table" },
	{ FLAG_STRINGS, 'o', "output", "PATH", FIELD(paths),
	  .help = "write the chains as a profile; repeatable; - is stdout" },
	{ FLAG_CHOICE, 0, "format", PROFILE_FORMATS, FIELD(format),
	  .help = "(by the ending of PATH, as in record)" },
	{ FLAG_STRINGS, 0, "label", "KEY=VALUE", FIELD(options.labels),
	  .help = "put on every sample; repeatable" },
	{ FLAG_NUMBER, 0, "ready-fd", "N", FIELD(ready_fd), 1, INT32_MAX,
	  "write a newline there once counting is on" },
	{},
};

static const char usage[] =
	"Usage: stacktap trace [OPTIONS] PATTERN... (-p LIST | --cgroup PATH | -- COMMAND...)\n"
	"\n"
	"Counts every call of the functions that match, by chain of traced callers, in\n"
	"processes, a cgroup, or COMMAND and its descendants. A PATTERN is a glob for a\n"
	"program's functions, or LIBRARY:GLOB with a library's name or any file's path.\n"
	"Each call costs the target some microseconds.\n";

static const char examples[] =
	"  stacktap trace 'parse_*' -- ./compiler input.c\n"
	"  stacktap trace --timing 'db::Table::*' -p 1234 -d 10s -o calls.html\n"
	"  stacktap trace 'libssl:SSL_read*' 'libssl:SSL_write*' -p 1234\n";
/* clang-format on */

static int check_patterns(const string_list *patterns)
{
	if (!patterns->count)
		return log_error(-EINVAL, "no pattern given; see stacktap trace --help");
	vector_for_each(pattern, patterns) {
		const char *colon = names_separator(*pattern);

		if (!**pattern || colon == *pattern || (colon && !colon[1]))
			return log_error(-EINVAL, "a pattern is GLOB or LIBRARY:GLOB, not '%s'",
					 *pattern);
	}
	return 0;
}

static int check_usage(struct trace *trace)
{
	int err = check_patterns(&trace->options.patterns);

	err = err ?: capture_flags_check_labels(&trace->options.labels);
	err = err ?: child_check_usage(trace->command, trace->user);
	if (!err && !!trace->options.pids.count + !!trace->options.cgroup + !!trace->command != 1)
		return log_error(-EINVAL,
				 "give either -p PID, --cgroup PATH or a command after --");
	trace->has_default_path = !trace->paths.count && trace->format != FORMAT_BY_NAME;
	if (!err && trace->has_default_path)
		err = vector_push(&trace->paths, outputs_default_path(trace->format));
	vector_for_each(path, &trace->paths)
		err = err ?: outputs_add(&trace->outputs, *path, trace->format);
	return err;
}

static void stop(void *context)
{
	((struct run *)context)->stopped = true;
}

static int on_signal(void *context, short revents)
{
	struct run *run = context;

	(void)revents;
	run->stopped |= child_read_signals(run->child, run->signals.fd);
	return 0;
}

static int on_end(void *context, short revents)
{
	struct run *run = context;

	if (revents)
		close(take_fd(&run->end.fd));
	while (revents && run->end.fd < 0 && run->awaited.count)
		run->end.fd = (int)syscall(SYS_pidfd_open,
					   (pid_t)run->awaited.items[--run->awaited.count], 0);
	run->stopped |= !revents || run->end.fd < 0;
	return 0;
}

static int check_files(void *context, short revents)
{
	struct run *run = context;
	const char *path = tracer_wanted_file(run->controlled.tracer);

	(void)revents;
	if (path)
		log_warning("counting ends here, since %s is being opened for writing", path);
	else
		tracer_close_gone_files(run->controlled.tracer);
	run->stopped |= path != NULL;
	run->files.deadline = clock_ns(CLOCK_MONOTONIC) + TRACER_CHECK_INTERVAL;
	return 0;
}

static int on_ring(void *context, short revents)
{
	(void)revents;
	return tracer_receive(((struct run *)context)->controlled.tracer);
}

static int find_target(struct trace *trace, struct run *run)
{
	if (run->child) {
		trace->options.program = trace->program;
		return child_find_program(run->child, trace->program);
	}
	run->awaited = trace->options.pids;
	vector_for_each(pid, &trace->options.pids) {
		cleanup_close(&run->end.fd);
		run->end.fd = (int)syscall(SYS_pidfd_open, (pid_t)*pid, 0);
		if (run->end.fd < 0)
			return log_error(shortage_note(-errno),
					 "there is no process %u; check the number with ps", *pid);
	}
	return 0;
}

static int open_control(const struct trace *trace, struct run *run)
{
	struct control_options options = {
		.path = trace->control_path,
		.ops = &trace_control_ops,
		.subject = &run->controlled,
		.stop = stop,
		.context = run,
	};
	int err = 0;

	vector_for_each(pair, &trace->options.labels)
		err = err ?: label_list_set(&run->controlled.labels, *pair);
	return err ?: control_create(&options, &run->loop, &run->control);
}

/* Opens everything that can fail before any probe is set. */
static int prepare(struct trace *trace, struct run *run)
{
	int err = outputs_open_beside(&trace->outputs, run->ready_fd);

	if (!err && trace->has_default_path)
		atomic_file_keep_old(trace->outputs.items[0].file);
	if (err)
		return err;
	if (run->child)
		run->child->stdout_to_stderr = outputs_use_stdout(&trace->outputs);
	raise_file_limit();
	run->signals.fd = catch_signals();
	err = MIN(run->signals.fd, 0) ?: find_target(trace, run);
	err = err ?: loop_add(&run->loop, &run->signals) ?: loop_add(&run->loop, &run->end);
	if (!err && trace->control_path)
		err = open_control(trace, run);
	err = err ?: tracer_create(&trace->options, &run->controlled.tracer);
	if (err)
		return err;
	run->files.fd = tracer_writers_fd(run->controlled.tracer);
	run->ring.fd = tracer_ring_fd(run->controlled.tracer);
	return loop_add(&run->loop, &run->files) ?: loop_add(&run->loop, &run->ring);
}

static int count(const struct trace *trace, struct run *run)
{
	announce_ready(&run->ready_fd);
	if (trace->duration)
		run->end.deadline = clock_ns(CLOCK_MONOTONIC) + trace->duration;

	int err = run->child ? child_start(run->child) : 0;

	if (!run->child)
		log_progress("Counting calls; Ctrl-C stops");
	while (!err && !run->stopped)
		err = loop_turn(&run->loop);
	log_progress_end();
	loop_remove(&run->loop, &run->files);
	tracer_stop(run->controlled.tracer);
	wait_longer_for_stderr();
	return err;
}

static void print_summary(const struct trace_result *result, const output_list *outputs)
{
	log_plain("%" PRIu64 " call%s of %zu traced function%s in %.1fs.", result->calls,
		  result->calls == 1 ? "" : "s", result->functions.count,
		  result->functions.count == 1 ? "" : "s", to_seconds(result->profile->duration));
	if (result->truncated)
		log_warning("%" PRIu64 " calls were more than %d deep, and are under [truncated]",
			    result->truncated, TRACE_MAX_DEPTH);
	if (result->lost)
		log_warning(
			"%" PRIu64
			" calls are under [lost]; raise --max-stacks, unless more than %d threads ran",
			result->lost, TRACE_MAX_THREADS);
	if (result->without_paths)
		log_warning(
			"%" PRIu64
			" calls lack the labels of their program and cgroup, since new ones came too fast or were more than --max-stacks",
			result->without_paths);
	if (result->cut_short && result->has_times)
		log_warning("%" PRIu64
			    " calls were timed only up to a tail call that cannot be followed",
			    result->cut_short);
	vector_for_each(output, outputs)
		if (output->written && !atomic_file_is_stdout(output->file))
			log_plain("Wrote %s", output->path);
}

static int report(struct trace *trace, struct tracer *tracer)
{
	CLEANUP(trace_result_deinit) struct trace_result result;
	int err = tracer_read(tracer, &result);

	if (err)
		return err;
	err = outputs_write(&trace->outputs, &(struct capture_result){ .profile = result.profile });

	AUTO_FCLOSE FILE *stream = direct_stream_open(
		outputs_use_stdout(&trace->outputs) ? STDERR_FILENO : STDOUT_FILENO);
	int table = stream ? trace_table_write(stream, &result) : -ENOMEM;

	print_summary(&result, &trace->outputs);
	return err || !table ? err : log_error(table, "cannot write the table: %m");
}

static int run_trace(struct trace *trace)
{
	CLEANUP(child_deinit) struct child child = {};
	struct run run = {
		.child = trace->command ? &child : NULL,
		.signals = { -1, POLLIN, LOOP_NEVER, on_signal, &run },
		.end = { -1, POLLIN, LOOP_NEVER, on_end, &run },
		.files = { -1, POLLIN, 0, check_files, &run },
		.ring = { -1, POLLIN, LOOP_NEVER, on_ring, &run },
	};
	int err = claim_ready_fd(trace->ready_fd, &run.ready_fd);

	err = err ?: child_init(&child, trace->command, trace->user);
	err = err ?: prepare(trace, &run);
	err = err ?: count(trace, &run);
	err = err ?: report(trace, run.controlled.tracer);
	control_destroy(run.control, err);
	tracer_destroy(run.controlled.tracer);
	string_list_free(&run.controlled.labels);
	loop_deinit(&run.loop);
	cleanup_close(&run.end.fd);

	int status = child_finish(run.child, run.signals.fd, err);

	cleanup_close(&run.signals.fd);
	return status;
}

int trace_main(int argc, char **argv)
{
	struct trace trace = { .options.max_stacks = DEFAULT_TRACE_STACKS,
			       .format = FORMAT_BY_NAME,
			       .ready_fd = NO_READY_FD };
	const struct flag_group group = { flags, &trace };
	struct command_line line = { usage,
				     examples,
				     &group,
				     1,
				     .operands = &trace.options.patterns,
				     .takes_command = true };
	int result = flags_parse(&line, argc, argv);

	trace.command = line.command;
	result = result ?: check_usage(&trace);

	int status = result ? flags_exit_status(result) : run_trace(&trace);

	outputs_deinit(&trace.outputs);
	vector_deinit(&trace.options.patterns);
	flags_deinit(&group);
	return status;
}
