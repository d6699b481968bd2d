// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/session.h"

#include "base/log.h"
#include "user/cmd/startup.h"
#include "user/cmd/summary.h"

/* What a source returns when the delay, or the duration, is over. */
#define TIME_IS_UP 1

static void stop(void *context)
{
	((struct session *)context)->stopped = true;
}

static int on_signal(void *context, short revents)
{
	struct session *session = context;

	(void)revents;
	session->stopped |= child_read_signals(session->child, session->signals);
	return 0;
}

static double share_done(const struct session *session, uint64_t elapsed, uint64_t samples)
{
	if (!session->duration && !session->max_samples)
		return -1;
	return MAX(percent(elapsed, session->duration), percent(samples, session->max_samples)) /
	       100;
}

/* The regular look at how things stand. */
static int on_clock(void *context, short revents)
{
	struct session *session = context;
	uint64_t now = clock_ns(CLOCK_MONOTONIC), elapsed = now - session->start;
	struct recorder_status status;

	(void)revents;
	if (elapsed >= session->length)
		return TIME_IS_UP;
	session->clock_source.deadline =
		now + MIN(CAPTURE_POLL_INTERVAL, session->length - elapsed);

	int err = recorder_status(session->recorder, &status);

	/* The BPF program stops at --max-samples of any language. */
	uint64_t samples = status.stats.samples + status.stats.other_languages;

	if (err || status.window_error)
		return err ?: status.window_error;
	if (session->sampling)
		summary_progress(&status, elapsed, share_done(session, elapsed, samples));
	else
		log_progress("Starting in %.1fs", to_seconds(session->delay - elapsed));
	if ((session->max_samples && samples >= session->max_samples) ||
	    (!session->child && recorder_target_ended(session->recorder)))
		stop(session);
	return 0;
}

/* Runs the loop for @length from ->start, or until something says to stop. */
static int serve(struct session *session, uint64_t length)
{
	int result = 0;

	session->length = length;
	session->clock_source.deadline = 0;
	while (!result && !session->stopped)
		result = loop_turn(&session->loop);
	log_progress_end();
	return MIN(result, 0);
}

static void on_result(void *context, int error, const struct capture_result *result)
{
	struct session *session = context;

	session->error = error;
	session->result = result ? result_hold(result) : NULL;
}

static int open_window(struct session *session)
{
	struct subscriber_options options = {
		.is_window = true, .takes_empty = true, .done = on_result, .context = session
	};

	return recorder_open(session->recorder, &options, &(struct subscriber *){ NULL });
}

static int start_child(struct session *session)
{
	return session->child ? child_start(session->child) : 0;
}

static int wait_out_delay(struct session *session)
{
	int err = start_child(session);

	session->start = clock_ns(CLOCK_MONOTONIC);
	return err ?: serve(session, session->delay);
}

static int sample(struct session *session)
{
	int err = checkpoint_start(&session->checkpoint, session->outputs, session->duration,
				   session->recorder, &session->loop);

	err = err ?: recorder_sync(session->recorder);
	if (err)
		return err;
	announce_ready(&session->ready_fd);
	session->sampling = true;
	session->start = clock_ns(CLOCK_MONOTONIC);

	/* Without a delay, sampling comes first, to see the command's first instruction. */
	if (!session->delay)
		err = start_child(session);
	return err ?: serve(session, session->duration ?: LOOP_NEVER);
}

static int save_marks(void *context, const struct profile *snapshot)
{
	return outputs_write_early(((struct session *)context)->marks, snapshot);
}

static bool is_interrupted(void *context)
{
	const struct session *session = context;

	return session->is_finishing && stop_is_repeated(session->signals);
}

static int prepare(struct session *session, struct capture_options *options)
{
	struct loop *loop = &session->loop;

	options->is_interrupted = is_interrupted;
	options->context = session;
	session->max_samples = options->max_samples;
	session->signal_source =
		(struct loop_source){ session->signals, POLLIN, LOOP_NEVER, on_signal, session };
	session->clock_source = (struct loop_source){ -1, 0, LOOP_NEVER, on_clock, session };
	raise_file_limit();

	int err = loop_add(loop, &session->signal_source);

	err = err ?: loop_add(loop, &session->clock_source);
	err = err ?: recorder_create(options, false, loop, &session->recorder);
	if (err || !session->control_path)
		return err;
	return control_create(&(struct control_options){ .path = session->control_path,
							 .ops = &recorder_control_ops,
							 .subject = session->recorder,
							 .stop = stop,
							 .save = session->marks ? save_marks : NULL,
							 .context = session },
			      loop, &session->control);
}

int session_run(struct session *session, struct capture_options *options)
{
	int err = prepare(session, options);

	if (!err && session->delay)
		err = wait_out_delay(session);
	err = err ?: open_window(session);
	if (!err && !session->stopped)
		err = sample(session);
	session->is_finishing = true;
	checkpoint_stop(&session->checkpoint);
	err = err ?: recorder_finish(session->recorder);
	wait_longer_for_stderr();

	/* Its marks could land on top of the final ones. */
	if (session->marks)
		control_drop_snapshots(session->control);
	return err ?: session->error;
}

void session_end(struct session *session, int error)
{
	checkpoint_end(&session->checkpoint);
	control_destroy(TAKE(session->control), error);
	result_release(TAKE(session->result));
	recorder_destroy(TAKE(session->recorder));
	loop_deinit(&session->loop);
}
