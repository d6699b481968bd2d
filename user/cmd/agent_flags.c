// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/agent_flags.h"

#include <sys/utsname.h>

#include "base/log.h"
#include "symbolize/symbolize.h"
#include "user/cmd/startup.h"
#include "user/control/control_socket.h"

#define AGENT_FREQUENCY	 19
#define DEFAULT_INTERVAL (60 * NSEC_PER_SEC)

/* The agent holds the open slice, a slice that is being named, their sum, and the last window. */
#define PROFILES_AT_ONCE 4

#define FIELD(field) offsetof(struct agent_flags, field)

/* clang-format off */
static const struct flag table[] = {
	{ .help = "Windows" },
	{ FLAG_DURATION, 0, "interval", "TIME", FIELD(windows.interval), 1, 0,
	  "from the start of one to the next (60s)" },
	{ FLAG_DURATION, 'd', "duration", "TIME", FIELD(windows.duration), 1, 0,
	  "sample only this part of each interval" },
	{ FLAG_NUMBER, 0, "count", "N", FIELD(windows.count), 1, INT64_MAX, "stop after this many" },
	{ FLAG_SWITCH, 0, "timeline", NULL, FIELD(capture.options.timeline),
	  .help = "keep each sample's time" },

	{ .help = "Files" },
	{ FLAG_STRING, 'o', "output", "PATTERN", FIELD(output),
	  .help = "a path with {time}, %d or %05d, and perhaps {host}" },
	{ FLAG_STRING, 0, "marks", "PATTERN", FIELD(marks), .help = "the same, for marks as CSV" },
	{ FLAG_NUMBER, 0, "keep", "N", FIELD(store.retention.files), 1, INT64_MAX,
	  "remove all but the newest N" },
	{ FLAG_DURATION, 0, "keep-for", "TIME", FIELD(store.retention.age), 1, 0,
	  "remove those that are older" },
	{ FLAG_SIZE, 0, "max-size", "SIZE", FIELD(store.retention.bytes), KIB, MIB * MIB * KIB,
	  "remove the oldest while all take more" },

	{ .help = "Running" },
	{ FLAG_STRING, 0, "max-cpu", "PERCENT", FIELD(max_cpu),
	  .help = "of the whole machine; past it, sample more slowly" },
	{ FLAG_STRING, 0, "config", "FILE", FIELD(config_path),
	  .help = "lines of long-option = value; flags win" },
	{ FLAG_STRING, 0, "control", "SOCKET", FIELD(control_path),
	  .help = "for stacktap ctl (" CONTROL_DEFAULT_PATH ")" },
	{ FLAG_NUMBER, 0, "ready-fd", "N", FIELD(ready_fd), 1, INT32_MAX,
	  "write a newline there once it has started" },

	{ .help = "HTTP" },
	{ FLAG_STRING, 0, "listen", "[ADDR:]PORT", FIELD(listen),
	  .help = "serve profiles and metrics; a bare port is on loopback" },
	{ FLAG_STRING, 0, "listen-token-file", "FILE", FIELD(http.token_file),
	  .help = "clients must show the token that is in there" },
	{ FLAG_SWITCH, 0, "listen-no-token", NULL, FIELD(http.is_public),
	  .help = "serve profiles to anybody, not only to root" },
	{},
};

static const char usage[] =
	"Usage: stacktap agent [OPTIONS]\n"
	"\n"
	"Profiles until it is stopped, and makes a pprof profile of each window of time.\n"
	"The labels pid and tid are dropped, unless --keep-label names them.\n";

static const char examples[] =
	"  stacktap agent -o '/var/lib/stacktap/{time}.pb.gz' --keep-for 7d --max-size 1G\n"
	"  stacktap agent --interval 5m -d 30s -F 99 -o 'cpu-%05d.pb.gz' --keep 288\n"
	"  stacktap agent --interval 15s --push http://localhost:4040 --label env=test\n"
	"  stacktap agent --listen 6060\n"
	"  stacktap agent --config /etc/stacktap/agent.conf\n";
/* clang-format on */

static void add_group(struct agent_flags *flags, struct flag_group group)
{
	flags->groups[flags->line.group_count++] = group;
}

static void init(struct agent_flags *flags)
{
	struct capture_options *options = &flags->capture.options;

	*flags = (struct agent_flags){
		.windows.interval = DEFAULT_INTERVAL,
		.store.format = &pprof_format,
		.marks_store.format = &marks_format,
		.control_path = CONTROL_DEFAULT_PATH,
		.ready_fd = NO_READY_FD,
		.line = { .usage = usage, .examples = examples, .groups = flags->groups },
	};
	add_group(flags, (struct flag_group){ table, flags });
	add_group(flags, push_flags_init(&flags->push));
	add_group(flags, capture_flags_init(&flags->capture));

	options->frequency = AGENT_FREQUENCY;
	options->runs_long = true;
	options->symbols = SYMBOLS_NAMES;
	options->task_labels &= ~(1U << LABEL_PID | 1U << LABEL_TID);
}

static void free_lists(struct agent_flags *flags)
{
	for (size_t i = 0; i < flags->line.group_count; i++)
		flags_deinit(&flags->groups[i]);
}

static int parse_max_cpu(struct agent_flags *flags)
{
	const char *text = flags->max_cpu;
	char *end;

	if (!text)
		return 0;

	double share = strtod(text, &end);

	if (end != text + strspn(text, "0123456789.") || (*end && strcmp(end, "%") != 0) ||
	    share <= 0 || share > 100)
		return log_error(
			-EINVAL,
			"--max-cpu takes a percentage above 0 and up to 100, such as 0.5, not '%s'",
			text);
	if (flags->capture.options.mode != MODE_CPU)
		return log_error(
			-EINVAL,
			"--max-cpu is for --mode cpu, since no clock's rate bounds the cost of the others; leave out one of them");
	flags->capture.options.max_cpu = share;
	flags->capture.options.cpu_round = flags->windows.interval;
	return 0;
}

static int check_sampling(void *context)
{
	struct agent_flags *flags = context;

	return capture_flags_check(&flags->capture) ?: parse_max_cpu(flags);
}

/* Checks the file by itself first, so that a bad line is found even while a flag overrides it. */
static int read_config(struct agent_flags *flags)
{
	CLEANUP(free_lists) struct agent_flags alone;

	init(&alone);

	int err = config_load(&flags->config, flags->config_path);

	err = err ?: config_apply(&flags->config, &alone.line, check_sampling, &alone);
	return err ?: config_apply(&flags->config, &flags->line, NULL, NULL);
}

static int check_schedule(struct agent_flags *flags)
{
	struct windows_options *windows = &flags->windows;

	if (windows->interval < MIN_WINDOW || (windows->duration && windows->duration < MIN_WINDOW))
		return log_error(-EINVAL, "--%s must be at least %gs",
				 windows->interval < MIN_WINDOW ? "interval" : "duration",
				 to_seconds(MIN_WINDOW));
	if (windows->duration > windows->interval)
		return log_error(
			-EINVAL,
			"--duration is the part of each --interval (%gs) to sample, and cannot be longer",
			to_seconds(windows->interval));
	windows->duration = windows->duration ?: windows->interval;
	return 0;
}

static int check_pattern(const struct agent_flags *flags, const char *flag, const char *text,
			 struct file_pattern *pattern)
{
	struct utsname host = {};

	uname(&host);

	int err = file_pattern_parse(pattern, flag, text, host.nodename);

	if (!err && !pattern->has_sequence && flags->windows.interval < NSEC_PER_SEC)
		return log_error(
			-EINVAL,
			"%s: {time} counts seconds, and the --interval is shorter; add %%d", flag);
	return err;
}

static int check_retention(struct agent_flags *flags)
{
	const struct retention *limits = &flags->store.retention;

	if (!flags->output && !flags->marks && (limits->files || limits->age || limits->bytes))
		return log_error(-EINVAL, "--keep, --keep-for and --max-size need -o PATTERN");
	return 0;
}

static int check_output(struct agent_flags *flags)
{
	if (!flags->output)
		return 0;
	if (!format_suits(flags->store.format, flags->output))
		return log_error(
			-EINVAL,
			"--output: windows are pprof, so end it in .pb.gz; stacktap report converts them");
	flags->windows.store = &flags->store;
	return check_pattern(flags, "--output", flags->output, &flags->store.pattern);
}

static int check_marks(struct agent_flags *flags)
{
	if (!flags->marks)
		return 0;
	if (flags->output && !strcmp(flags->marks, flags->output))
		return log_error(-EINVAL, "--marks and --output have one pattern; change either");
	if (!format_suits(flags->marks_store.format, flags->marks))
		return log_error(-EINVAL, "--marks: marks are CSV, so end it in .csv");
	flags->marks_store.retention = flags->store.retention;
	flags->capture.options.wants_events = true;
	flags->windows.marks = &flags->marks_store;
	return check_pattern(flags, "--marks", flags->marks, &flags->marks_store.pattern);
}

bool agent_flags_want_windows(const struct agent_flags *flags)
{
	return flags->output || flags->marks || push_is_wanted(&flags->push);
}

static int check_purpose(struct agent_flags *flags)
{
	if (agent_flags_want_windows(flags))
		return 0;
	if (!flags->listen)
		return log_error(
			-EINVAL,
			"the profiles have nowhere to go; give -o PATTERN, --push URL, --otlp URL or --listen PORT");
	if (flags->windows.count || flags->windows.duration < flags->windows.interval)
		return log_error(
			-EINVAL,
			"--count and --duration are about windows, which need -o PATTERN, --push URL or --otlp URL");
	return 0;
}

static int check_memory(struct agent_flags *flags)
{
	return capture_flags_fit_memory(&flags->capture, PROFILES_AT_ONCE);
}

static int check_push(struct agent_flags *flags)
{
	return push_flags_check(&flags->push);
}

static int check_http(struct agent_flags *flags)
{
	struct http_options *options = &flags->http;

	if (options->token_file && options->is_public)
		return log_error(-EINVAL,
				 "give --listen-token-file or --listen-no-token, not both");
	if (!flags->listen && (options->token_file || options->is_public))
		return log_error(-EINVAL, "--listen-%s needs --listen",
				 options->is_public ? "no-token" : "token-file");
	if (!flags->listen)
		return 0;
	if (http_address_parse(flags->listen, &options->address))
		return log_error(-EINVAL, "--listen takes PORT, IPV4:PORT or [IPV6]:PORT, not '%s'",
				 flags->listen);
	if (!http_address_is_loopback(&options->address) && !options->token_file &&
	    !options->is_public)
		return log_error(
			-EINVAL,
			"--listen %s would show profiles to the network; give --listen-token-file FILE, or --listen-no-token",
			flags->listen);
	return 0;
}

/* Each check lists its options, so that an error can name their lines in the config file. */
static const struct {
	int (*run)(struct agent_flags *flags);
	const char *options;
} checks[] = {
	{ check_schedule, "@(interval|duration)" },
	{ check_retention, "@(keep|keep-for|max-size)" },
	{ check_output, "output" },
	{ check_marks, "marks" },
	{ check_memory, "max-memory" },
	{ check_push, "@(push|otlp)*" },
	{ check_http, "listen*" },
	{ check_purpose, "@(count|duration)" },
};

int agent_flags_parse(struct agent_flags *flags, int argc, char **argv)
{
	init(flags);

	int result = flags_parse(&flags->line, argc, argv);

	if (!result && flags->line.command)
		return log_error(-EINVAL, "agent runs no command; use stacktap record for that");
	if (!result && flags->config_path)
		result = read_config(flags);
	result = result ?: check_sampling(flags);
	for (size_t i = 0; !result && i < ARRAY_SIZE(checks); i++) {
		config_blame(&flags->config, checks[i].options);
		result = checks[i].run(flags);
	}
	config_blame(&flags->config, "");
	return result;
}

void agent_flags_deinit(struct agent_flags *flags)
{
	free_lists(flags);
	config_deinit(&flags->config);
}
