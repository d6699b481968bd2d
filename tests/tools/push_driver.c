// SPDX-License-Identifier: BSD-2-Clause
/*
 * Pushes profiles from files, without root. It takes the agent's flags for that, and some more.
 * Each line of input is a file to submit, or is empty. Each is answered with the counters as JSON,
 * and so are the start, and the end of the input once the grace time is over.
 */
#include <jansson.h>

#include "base/log.h"
#include "user/cmd/push_flags.h"
#include "user/profile/format/input.h"

#define TIME(field) FLAG_DURATION, 0, #field, "TIME", offsetof(struct push_options, field), 0, 0, ""

static const struct flag tuning[] = {
	{ TIME(timeout) },
	{ TIME(backoff) },
	{ TIME(grace) },
	{ FLAG_SIZE, 0, "rate", "SIZE", offsetof(struct push_options, rate), 1, 1024 * MIB, "" },
	{ FLAG_NUMBER, 0, "batch", "N", offsetof(struct push_options, batch), 1, INT32_MAX, "" },
	{},
};

static json_t *describe(const struct push_counters *counters)
{
	json_t *dropped = json_object();

	for (int drop = 0; drop < PUSH_DROPS; drop++)
		if (counters->dropped_samples[drop])
			json_object_set_new(
				dropped, push_drop_name(drop),
				json_integer((json_int_t)counters->dropped_samples[drop]));
	return json_pack("{sIsosIsIsIsI}", "sent", counters->sent_samples, "dropped", dropped,
			 "requests", counters->requests, "failed", counters->failed_requests,
			 "waiting", counters->waiting_samples, "bytes", counters->waiting_bytes);
}

static void print_counters(const struct push *push)
{
	json_t *all = json_object();
	struct push_counters counters;

	for (int protocol = 0; protocol < PUSH_PROTOCOLS; protocol++)
		if (push_counters(push, protocol, &counters))
			json_object_set_new(all, push_protocol_name(protocol), describe(&counters));
	json_dumpf(all, stdout, 0);
	json_decref(all);
	putchar('\n');
	fflush(stdout);
}

static int submit(struct push *push, const char *path)
{
	AUTO_PROFILE struct profile *profile = NULL;
	struct read_error error = {};
	int err = profile_load(path, &profile, &error);

	if (err)
		return log_error(err, "%s: %s", path, error.text);
	push_submit(push, profile);
	return 0;
}

static int serve(struct push *push)
{
	AUTO_FREE char *line = NULL;
	size_t size = 0;
	int err = 0;

	print_counters(push);
	while (!err && getline(&line, &size, stdin) > 0) {
		line[strcspn(line, "\n")] = '\0';
		err = *line ? submit(push, line) : 0;
		print_counters(push);
	}
	push_finish(push);
	print_counters(push);
	return err;
}

int main(int argc, char **argv)
{
	struct push_options options;
	const struct flag_group groups[] = { push_flags_init(&options), { tuning, &options } };
	struct command_line line = { "", "", groups, .group_count = ARRAY_SIZE(groups) };
	struct push *push = NULL;

	if (flags_parse(&line, argc, argv) || push_flags_check(&options))
		return 2;

	int err = push_create(&options, &push);

	err = err ?: serve(push);
	push_destroy(push);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}
