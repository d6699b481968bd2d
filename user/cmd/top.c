// SPDX-License-Identifier: BSD-2-Clause
#include "base/log.h"
#include "symbolize/symbolize.h"
#include "user/cmd/capture_flags.h"
#include "user/cmd/commands.h"
#include "user/cmd/startup.h"
#include "user/cmd/top_session.h"
#include "user/profile/format/format.h"

/* Every refresh ends a slice, which has a cost of its own. */
#define MIN_INTERVAL (100 * NSEC_PER_MSEC)

struct top {
	struct capture_flags capture;
	struct top_options options;
	uint64_t ready_fd;
};

#define FIELD(field) offsetof(struct top, field)

/* clang-format off */
static const struct flag flags[] = {
	{ .help = "Showing" },
	{ FLAG_DURATION, 0, "interval", "TIME", FIELD(options.interval), 1, 0,
	  "between refreshes, at least 100ms (0.5s; 1s as text)" },
	{ FLAG_DURATION, 'd', "duration", "TIME", FIELD(options.duration), 1, 0, "quit after this long" },
	{ FLAG_STRING, 'o', "output", "PATH", FIELD(options.path),
	  .help = "write the profile there at the end, and at s" },
	{ FLAG_NUMBER, 0, "ready-fd", "N", FIELD(ready_fd), 1, INT32_MAX,
	  "write a newline there once sampling is on" },

	{ .help = "As plain text, when stdout is no terminal" },
	{ FLAG_NUMBER, 'n', "limit", "N", FIELD(options.limit), 0, UINT32_MAX,
	  "rows in each table; 0 is all (20)" },
	{ FLAG_STRING, 0, "by", "KEY", FIELD(options.group_by),
	  .help = "group by a label: process, cgroup..." },
	{},
};

static const char usage[] =
	"Usage: stacktap top [OPTIONS]\n"
	"\n"
	"Shows live which functions, processes, cgroups and threads use the CPU. Enter\n"
	"opens a row, / searches, a sums up all samples, ? lists the keys and q quits.\n";

static const char examples[] =
	"  stacktap top\n"
	"  stacktap top --systemd-unit postgresql -F 499 -o postgresql.html\n"
	"  stacktap top -d 1m --interval 10s --by process > top.log\n";
/* clang-format on */

static int check_usage(struct top *top, const struct command_line *line)
{
	if (line->command)
		return log_error(-EINVAL, "top runs no command; use stacktap record -- COMMAND");
	if (top->options.interval && top->options.interval < MIN_INTERVAL)
		return log_error(-EINVAL, "--interval must be at least 100ms");
	if (top->options.path && format_choose(top->options.path, &(const struct format *){ NULL }))
		return -EINVAL;

	/* top holds the open slice, a slice that is being named, their sum, and a view of it. */
	return capture_flags_check(&top->capture) ?: capture_flags_fit_memory(&top->capture, 4);
}

static int run(struct top *top)
{
	int err = claim_ready_fd(top->ready_fd, &top->options.ready_fd);

	raise_file_limit();
	err = err ?: top_run(&top->capture.options, &top->options);
	if (err)
		log_failure(err);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int top_main(int argc, char **argv)
{
	struct top top = { .options = { .limit = 20 }, .ready_fd = NO_READY_FD };
	const struct flag_group groups[] = { { flags, &top }, capture_flags_init(&top.capture) };
	struct command_line line = { usage, examples, groups, .group_count = ARRAY_SIZE(groups) };

	top.capture.options.symbols = SYMBOLS_NAMES;

	int result = flags_parse(&line, argc, argv) ?: check_usage(&top, &line);
	int status = result ? flags_exit_status(result) : run(&top);

	flags_deinit(&groups[0]);
	flags_deinit(&groups[1]);
	return status;
}
