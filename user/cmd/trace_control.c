// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/trace_control.h"

#include <inttypes.h>

#include "user/session/label_list.h"

static struct tracer *tracer_of(void *subject)
{
	return ((struct controlled_tracer *)subject)->tracer;
}

static int do_status(void *subject, FILE *out)
{
	CLEANUP(trace_result_deinit) struct trace_result result;
	struct tracer *tracer = tracer_of(subject);
	int err = tracer_read(tracer, &result);

	if (err)
		return err;
	fprintf(out, "collecting: %s\n", yes_no(!tracer_is_paused(tracer)));
	fprintf(out, "paused: %s\n", yes_no(tracer_is_paused(tracer)));
	fprintf(out, "has_data: %s\n", yes_no(profile_sample_count(result.profile)));
	fprintf(out, "timing: %s\n", yes_no(tracer_is_timing(tracer)));
	fprintf(out, "functions: %zu\n", result.functions.count);
	fprintf(out, "calls: %" PRIu64 "\n", result.calls);
	fprintf(out, "calls_truncated: %" PRIu64 "\n", result.truncated);
	fprintf(out, "calls_lost: %" PRIu64 "\n", result.lost);
	return 0;
}

static int do_pause(void *subject, bool paused)
{
	tracer_pause(tracer_of(subject), paused);
	return 0;
}

static int do_clear(void *subject)
{
	return tracer_clear(tracer_of(subject));
}

static int do_label(void *subject, const char *pair)
{
	struct controlled_tracer *controlled = subject;
	int err = label_list_set(&controlled->labels, pair);

	return err ?: tracer_set_labels(controlled->tracer, &controlled->labels);
}

static int do_timing(void *subject, bool on)
{
	tracer_set_timing(tracer_of(subject), on);
	return 0;
}

/* All names are known from the start, so there is nothing to wait for. */
static int do_snapshot(void *subject, subscriber_done *done, void *context,
		       struct subscriber **subscriber)
{
	CLEANUP(trace_result_deinit) struct trace_result result;
	int err = tracer_read(tracer_of(subject), &result);

	(void)subscriber;
	if (!err)
		done(context, 0, &(struct capture_result){ .profile = result.profile });
	return err;
}

const struct control_ops trace_control_ops = {
	.status = do_status,
	.pause = do_pause,
	.clear = do_clear,
	.label = do_label,
	.timing = do_timing,
	.snapshot = do_snapshot,
};
