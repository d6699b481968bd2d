// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/session.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "base/log.h"
#include "user/cmd/summary.h"

#define NEVER UINT64_MAX

static sigset_t stop_signals(void)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);

	/* A dropped connection saves the profile, unless nohup has asked that we go on. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	return set;
}

int session_catch_signals(void)
{
	sigset_t heard = stop_signals();

	sigaddset(&heard, SIGCHLD);

	sigset_t blocked = heard;

	sigaddset(&blocked, SIGPIPE);
	sigaddset(&blocked, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &blocked, NULL);

	int fd = signalfd(-1, &heard, SFD_CLOEXEC | SFD_NONBLOCK);

	return fd < 0 ? log_error(-errno, "cannot listen for signals: %m") : fd;
}

/* Returns whether a signal, or the end of the child, says to stop. */
static bool read_signals(struct session *session)
{
	struct signalfd_siginfo signal;
	bool stop = false;

	while (read(session->signals, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo != SIGCHLD)
			stop = true;
		else if (session->child)
			child_reap(session->child, false);
	}
	return stop || (session->child && session->child->started && !session->child->pid);
}

static double share_done(const struct session *session, uint64_t elapsed, uint64_t samples)
{
	if (!session->duration && !session->max_samples)
		return -1;
	return MAX(percent(elapsed, session->duration), percent(samples, session->max_samples)) /
	       100;
}

/* The regular look at how things stand. Returns 1 to stop. */
static int check(struct session *session, bool sampling, uint64_t elapsed)
{
	struct capture_stats stats;
	int err = capture_progress(session->capture, &stats);

	if (err)
		return err;
	if (sampling)
		summary_progress(&stats, elapsed, share_done(session, elapsed, stats.samples));
	else
		log_progress("Starting in %.1fs", to_seconds(session->delay - elapsed));
	return (session->max_samples && stats.samples >= session->max_samples) ||
	       (!session->child && capture_target_ended(session->capture));
}

/* Serves the capture for @length, from @start. Returns 1 if something stopped it sooner. */
static int serve(struct session *session, bool sampling, uint64_t start, uint64_t length)
{
	struct pollfd watched[] = { { .fd = session->signals, .events = POLLIN },
				    { .fd = capture_fd(session->capture), .events = POLLIN } };
	uint64_t next_check = 0;

	for (uint64_t elapsed; (elapsed = clock_ns(CLOCK_MONOTONIC) - start) < length;) {
		int result = 0;

		if (elapsed >= next_check) {
			next_check = elapsed + CAPTURE_POLL_INTERVAL;
			result = check(session, sampling, elapsed);
		}
		if (result)
			return result;
		poll(watched, ARRAY_SIZE(watched),
		     (int)howmany(MIN(next_check, length) - elapsed, NSEC_PER_MSEC));
		if (watched[0].revents && read_signals(session))
			return 1;
		result = capture_poll(session->capture);
		if (result)
			return result;
	}
	return 0;
}

static int start_sampling(struct session *session)
{
	int err = capture_resume(session->capture);
	AUTO_CLOSE int ready = take_fd(&session->ready_fd);

	/* Whoever asked may have stopped listening, which is no reason to stop. */
	if (!err && ready >= 0)
		(void)!write(ready, "\n", 1);

	/* Keep a standard descriptor's number taken. */
	if (ready >= 0 && ready <= STDERR_FILENO) {
		AUTO_CLOSE int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

		dup2(null, take_fd(&ready));
	}
	return err;
}

static int start_child(struct session *session)
{
	return session->child ? child_start(session->child) : 0;
}

int session_run(struct session *session)
{
	int result = 0;

	/* Without a delay, sampling comes first, so that it sees the command's first instruction.
	 */
	if (session->delay)
		result = start_child(session);
	if (!result)
		result = serve(session, false, clock_ns(CLOCK_MONOTONIC), session->delay);
	if (!result)
		result = start_sampling(session);

	uint64_t start = clock_ns(CLOCK_MONOTONIC);

	if (!result && !session->delay)
		result = start_child(session);
	if (!result)
		result = serve(session, true, start, session->duration ?: NEVER);
	log_progress_end();
	return MIN(result, 0);
}

void session_wait_for_child(struct session *session)
{
	sigset_t stop = stop_signals();

	read_signals(session);
	if (!session->child->pid)
		return;
	log_plain("Waiting for %s to end.", session->child->argv[0]);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	child_reap(session->child, true);
}
