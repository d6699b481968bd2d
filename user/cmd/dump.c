// SPDX-License-Identifier: BSD-2-Clause
/*
 * A dump is a very short capture in --mode wall. The scan at its end copies the stack of each
 * thread that waits, and the clock samples each that runs, so no thread has to be stopped.
 */
#include "base/log.h"
#include "symbolize/symbolize.h"
#include "user/capture/collect/published.h"
#include "user/cmd/capture_flags.h"
#include "user/cmd/commands.h"
#include "user/cmd/startup.h"
#include "user/cmd/thread_dump.h"
#include "user/session/recorder.h"

/* A thread that runs for all of a look gets five samples. */
#define LOOK_TIME (5 * NSEC_PER_MSEC)
#define FREQUENCY 999

/* The first look meets the runtimes, and a thread can move just as its stack is copied. */
#define MAX_LOOKS 5

struct dump {
	struct capture_flags capture;
	int format;

	struct loop loop;
	struct recorder *recorder;
	struct subscriber *look; /* until its profile has come */
	struct loop_source timer;
	struct thread_dump threads;
	bool has_lost; /* the last look has lost samples, and so perhaps threads */
	int error;
};

/* clang-format off */
static const struct flag flags[] = {
	{ .help = "Output" },
	{ FLAG_CHOICE, 0, "format", "text|json", offsetof(struct dump, format), .help = "(text)" },
	{},
};

static const char usage[] =
	"Usage: stacktap dump [OPTIONS] [PID...]\n"
	"\n"
	"Prints the state and the stack of every thread of the target, in all languages,\n"
	"without stopping it. Threads with equal stacks are printed together.\n";

static const char examples[] =
	"  stacktap dump 1234\n"
	"  stacktap dump --systemd-unit gunicorn --user-only\n"
	"  stacktap dump --comm java --format json > threads.json\n";
/* clang-format on */

static int check_usage(struct dump *dump, const struct command_line *line)
{
	const struct flag *flag;
	int err = 0;

	vector_for_each(pid, line->operands)
		err = err ?: flags_set(line, flags_find(line, "pid", &flag), *pid, "--");
	if (err)
		return err;
	if (!capture_flags_have_target(&dump->capture))
		return log_error(-EINVAL, "dump needs a target, such as a PID or --cgroup PATH");
	return capture_flags_check(&dump->capture) ?: capture_flags_fit_memory(&dump->capture, 2);
}

static int end_look(void *context, short revents)
{
	struct dump *dump = context;

	(void)revents;
	dump->timer.deadline = LOOP_NEVER;
	recorder_close(dump->look);
	return 0;
}

static void on_profile(void *context, int error, const struct capture_result *result)
{
	struct dump *dump = context;

	dump->look = NULL;
	dump->error = error ?: thread_dump_add(&dump->threads, result->profile);
	dump->has_lost = result && result->stats.times[KIND_LOST] + result->stats.times[KIND_RARE];
}

static int look(struct dump *dump)
{
	struct subscriber_options options = { .done = on_profile, .context = dump };
	int err = recorder_open(dump->recorder, &options, &dump->look);

	err = err ?: recorder_sync(dump->recorder);
	dump->timer.deadline = clock_ns(CLOCK_MONOTONIC) + LOOK_TIME;
	while (!err && dump->look)
		err = loop_turn(&dump->loop);
	return err ?: dump->error;
}

static bool is_complete(const struct dump *dump)
{
	return dump->threads.by_tid.count && !dump->has_lost &&
	       thread_dump_is_whole(&dump->threads);
}

static int print(const struct dump *dump)
{
	if (!dump->threads.by_tid.count)
		return log_error(-ESRCH, "the target has no threads");
	if (dump->has_lost)
		log_warning(
			"some stacks found no room, so threads may be missing; dump fewer at once");

	int err = thread_dump_write(&dump->threads, dump->format, stdout);

	if (!err && (fflush(stdout) || ferror(stdout)))
		return log_error(-errno, "cannot write to stdout: %m");
	return err;
}

static int run(struct dump *dump)
{
	dump->timer = (struct loop_source){ -1, 0, LOOP_NEVER, end_look, dump };
	raise_file_limit();

	int err = loop_add(&dump->loop, &dump->timer);

	err = err ?: recorder_create(&dump->capture.options, false, &dump->loop, &dump->recorder);
	for (int i = 0; !err && i < MAX_LOOKS && !is_complete(dump); i++)
		err = look(dump);

	/* A slow reader of the output must not keep the target's files held. */
	recorder_destroy(dump->recorder);
	err = err ?: print(dump);
	if (err)
		log_failure(err);
	thread_dump_deinit(&dump->threads);
	loop_deinit(&dump->loop);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int dump_main(int argc, char **argv)
{
	struct dump dump = {};
	AUTO_VECTOR string_list pids = {};
	const struct flag_group groups[] = { { flags, &dump },
					     capture_flags_init_for_dump(&dump.capture) };
	struct command_line line = { usage, examples, groups, ARRAY_SIZE(groups),
				     .operands = &pids };
	struct capture_options *options = &dump.capture.options;

	options->mode = MODE_WALL;
	options->frequency = FREQUENCY;
	options->min_block = 0;
	options->symbols = SYMBOLS_NAMES;

	/* A dump shows no labels, and the verifier would take a while over their readers. */
	int result = vector_push(&dump.capture.drop_labels, PUBLISHED_LABELS) ?:
			     flags_parse(&line, argc, argv)		      ?:
			     check_usage(&dump, &line);
	int status = result ? flags_exit_status(result) : run(&dump);

	vector_deinit(&dump.capture.drop_labels);
	flags_deinit(&groups[1]);
	return status;
}
