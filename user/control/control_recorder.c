// SPDX-License-Identifier: BSD-2-Clause
/* What `stacktap ctl` does to a recorder. */
#include <inttypes.h>

#include "user/control/control.h"

static void print_status(FILE *out, const struct recorder_status *status)
{
	fprintf(out, "collecting: %s\n", yes_no(status->collecting));
	fprintf(out, "paused: %s\n", yes_no(status->paused));
	fprintf(out, "has_data: %s\n", yes_no(status->has_data));
	fprintf(out, "sampled_seconds: %.3f\n", to_seconds(status->sampled_time));
	fprintf(out, "samples: %" PRIu64 "\n", status->stats.samples);
	for (int kind = 0; kind < RECORDED_KINDS; kind++)
		fprintf(out, "samples_%s: %" PRIu64 "\n", stack_status_name(kind),
			status->stats.stacks[kind]);
	fprintf(out, "samples_lost: %" PRIu64 "\n", total_lost(&status->stats));
	if (total_time(status->stats.times))
		fprintf(out, "whole_percent: %.1f\n", share_whole_by_time(status->stats.times));
	if (status->rate)
		fprintf(out, "rate_hz: %.3f\n", status->rate);
}

static int do_status(void *recorder, FILE *out)
{
	struct recorder_status status;
	int err = recorder_status(recorder, &status);

	if (!err)
		print_status(out, &status);
	return err;
}

static int do_pause(void *recorder, bool paused)
{
	return recorder_pause(recorder, paused);
}

static int do_clear(void *recorder)
{
	return recorder_clear(recorder);
}

static int do_label(void *recorder, const char *pair)
{
	return recorder_label(recorder, pair);
}

static int do_mark(void *recorder, const char *name, const char *metadata)
{
	return recorder_mark(recorder, name, metadata);
}

static int do_snapshot(void *recorder, subscriber_done *done, void *context,
		       struct subscriber **subscriber)
{
	int err = recorder_peek(recorder, done, context, subscriber);

	return err == -ENODATA ? recorder_recent(recorder, done, context, subscriber) : err;
}

const struct control_ops recorder_control_ops = {
	.status = do_status,
	.pause = do_pause,
	.clear = do_clear,
	.label = do_label,
	.mark = do_mark,
	.snapshot = do_snapshot,
	.cancel = recorder_cancel,
};
