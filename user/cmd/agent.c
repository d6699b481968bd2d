// SPDX-License-Identifier: BSD-2-Clause
#include <inttypes.h>

#include "base/log.h"
#include "base/os/guarded_stderr.h"
#include "base/os/safe_path.h"
#include "user/agent/watchdog.h"
#include "user/capture/target/preflight.h"
#include "user/cmd/agent_flags.h"
#include "user/cmd/commands.h"
#include "user/cmd/startup.h"
#include "user/control/control.h"

struct agent {
	const struct agent_flags *flags;
	int ready_fd;
	struct loop loop;
	struct loop_source signals;
	struct watchdog watchdog;
	struct push *push;
	struct windows *windows;
	struct recorder *recorder;
	struct control *control;
	struct http_server *http;
};

static void stop(void *context)
{
	windows_stop(((struct agent *)context)->windows);
}

static int on_signal(void *context, short revents)
{
	struct agent *agent = context;

	(void)revents;
	if (read_stop_signal(agent->signals.fd))
		stop(agent);
	return 0;
}

static void push_window(void *push, const struct capture_result *window)
{
	push_submit(push, window->profile);
}

static void describe_push(const struct push *push, enum push_protocol protocol, FILE *status)
{
	const char *name = push_protocol_name(protocol);
	struct push_counters counters;
	uint64_t dropped = 0;

	if (!push_counters(push, protocol, &counters))
		return;
	for (int drop = 0; drop < PUSH_DROPS; drop++)
		dropped += counters.dropped_samples[drop];
	fprintf(status, "%s_samples_sent: %" PRIu64 "\n", name, counters.sent_samples);
	fprintf(status, "%s_samples_waiting: %" PRIu64 "\n", name, counters.waiting_samples);
	fprintf(status, "%s_samples_dropped: %" PRIu64 "\n", name, dropped);
}

static void describe(void *context, FILE *status)
{
	const struct agent *agent = context;

	windows_describe(agent->windows, status);
	for (int protocol = 0; protocol < PUSH_PROTOCOLS; protocol++)
		describe_push(agent->push, protocol, status);
	fprintf(status, "messages_dropped: %" PRIu64 "\n", guarded_stderr_dropped());
}

static int watch_signals(struct agent *agent)
{
	agent->signals =
		(struct loop_source){ catch_signals(), POLLIN, LOOP_NEVER, on_signal, agent };
	return agent->signals.fd < 0 ? agent->signals.fd : loop_add(&agent->loop, &agent->signals);
}

static int open_outputs(struct agent *agent)
{
	struct windows_options options = agent->flags->windows;

	config_blame(&agent->flags->config, "@(push|otlp|spool)*");

	int err = push_create(&agent->flags->push, &agent->push);

	options.finished = push_window;
	options.context = agent->push;
	config_blame(&agent->flags->config, "@(output|marks)");
	return err ?: windows_create(&options, &agent->loop, &agent->windows);
}

static int open_control(struct agent *agent)
{
	struct control_options options = {
		.path = agent->flags->control_path,
		.ops = &recorder_control_ops,
		.subject = agent->recorder,
		.stop = stop,
		.describe = describe,
		.context = agent,
	};

	config_blame(&agent->flags->config, "control");
	return control_create(&options, &agent->loop, &agent->control);
}

/* The agent parses these as root, so it takes none that another user could have made. */
static bool is_own_window(const void *pattern, const char *name, const struct stat *status)
{
	return file_pattern_match(pattern, name, &(struct window_name){}) &&
	       S_ISREG(status->st_mode) &&
	       (status->st_uid == geteuid() || status->st_uid == sudo_uid());
}

static int open_http(struct agent *agent)
{
	const struct agent_flags *flags = agent->flags;
	struct metrics_sources sources = { agent->recorder, windows_counters(agent->windows),
					   agent->push };
	const struct store_options *store = flags->windows.store;
	struct http_options options = flags->http;

	if (!flags->listen)
		return 0;
	if (store && store->format == &pprof_format)
		options.archive =
			(struct http_archive){ *store->pattern.folder ? store->pattern.folder : ".",
					       { is_own_window, &store->pattern } };
	config_blame(&flags->config, "listen*");
	return http_server_create(&options, &sources, &agent->loop, &agent->http);
}

/* Opens everything that can fail before sampling starts. */
static int start(struct agent *agent)
{
	const struct agent_flags *flags = agent->flags;
	bool can_filter = flags->listen;

	config_blame(&flags->config, "ready-fd");

	int err = claim_ready_fd(flags->ready_fd, &agent->ready_fd);

	config_blame(&flags->config, "debug*");
	err = err ?: preflight_check_symbols(&flags->capture.options);
	raise_file_limit();
	err = err ?: open_outputs(agent);
	config_blame(&flags->config, "");
	err = err ?: watch_signals(agent);
	if (!err)
		err = recorder_create(&flags->capture.options, can_filter, &agent->loop,
				      &agent->recorder);
	err = err ?: open_control(agent);
	err = err ?: open_http(agent);
	config_blame(&flags->config, "");
	if (!err && agent_flags_want_windows(flags))
		err = windows_start(agent->windows, agent->recorder);
	err = err ?: recorder_sync(agent->recorder);
	err = err ?: watchdog_start(&agent->watchdog, &agent->loop);
	if (!err)
		announce_ready(&agent->ready_fd);
	return err;
}

static int run(const struct agent_flags *flags)
{
	struct agent agent = { .flags = flags, .signals.fd = -1 };
	int err = start(&agent);
	bool has_started = !err;

	while (!err && !windows_are_over(agent.windows))
		err = loop_turn(&agent.loop);
	err = err ?: windows_error(agent.windows);
	if (err)
		log_failure(err);

	http_server_destroy(agent.http);
	push_destroy(agent.push);
	control_destroy(agent.control, err);
	recorder_destroy(agent.recorder);
	windows_destroy(agent.windows);
	cleanup_close(&agent.signals.fd);
	loop_deinit(&agent.loop);

	/*
	 * Once the agent has started, do not wait for stderr: a failed service must exit to be
	 * restarted.
	 */
	if (err)
		repeat_dropped_error(!has_started);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int agent_main(int argc, char **argv)
{
	/* Install this before the first warning, and before the senders are forked. */
	if (guarded_stderr_install()) {
		log_failure(-ENOMEM);
		return EXIT_FAILURE;
	}

	CLEANUP(agent_flags_deinit) struct agent_flags flags;
	int result = agent_flags_parse(&flags, argc, argv);

	return result ? flags_exit_status(result) : run(&flags);
}
