// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/startup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/os/direct_stream.h"
#include "base/os/guarded_stderr.h"
#include "base/util.h"

/* Signals this close together count as one. timeout(1) sends two, and a key can repeat. */
#define MIN_REPEAT_GAP NSEC_PER_SEC

/* How long the closing messages wait for a slow stderr, without and after a stop signal. */
#define CLOSING_STALL_TIMEOUT (5 * NSEC_PER_SEC)
#define STOPPED_STALL_TIMEOUT NSEC_PER_SEC

static uint64_t first_stop;

int claim_ready_fd(uint64_t number, int *fd)
{
	*fd = -1;
	if (number == NO_READY_FD)
		return 0;

	int mode = fcntl((int)number, F_GETFL);

	if (mode < 0 || (mode & O_ACCMODE) == O_RDONLY)
		return log_error(-EBADF,
				 "--ready-fd: descriptor %" PRIu64
				 " is not open for writing; note that sudo closes those above 2",
				 number);
	*fd = (int)number;
	if (*fd > STDERR_FILENO)
		fcntl(*fd, F_SETFD, FD_CLOEXEC);
	return 0;
}

void announce_ready(int *fd)
{
	int ready = take_fd(fd);

	if (ready < 0)
		return;

	/* The reader may have closed its end, which is no reason to fail. */
	(void)!write(ready, "\n", 1);
	close(ready);

	/* Refill a standard descriptor. It is the lowest free number, so open() returns it. */
	if (ready <= STDERR_FILENO)
		open("/dev/null", O_WRONLY);
}

void raise_file_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

sigset_t stop_signals(void)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);

	/* SIGHUP stops the capture and saves the profile, unless nohup has set it to be ignored. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	return set;
}

int catch_signals(void)
{
	sigset_t caught = stop_signals();

	if (guarded_stderr_install())
		return -ENOMEM;
	sigaddset(&caught, SIGCHLD);

	sigset_t blocked = caught;

	sigaddset(&blocked, SIGPIPE);
	sigaddset(&blocked, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &blocked, NULL);

	int fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);

	return fd < 0 ? log_error(-errno, "cannot listen for signals: %m") : fd;
}

bool read_stop_signal(int signals)
{
	struct signalfd_siginfo signal;
	bool stop = false;

	while (read(signals, &signal, sizeof(signal)) == sizeof(signal))
		stop |= signal.ssi_signo != SIGCHLD;
	if (stop && !first_stop)
		first_stop = clock_ns(CLOCK_MONOTONIC);
	return stop;
}

bool stop_is_repeated(int signals)
{
	static bool is_listening, is_repeated;
	sigset_t interrupt;

	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	if (is_listening)
		return is_repeated |= sigtimedwait(&interrupt, NULL, &(struct timespec){}) > 0;

	/*
	 * Check the time before reading, so that a signal from within the gap is discarded even if
	 * we poll late.
	 */
	is_listening = first_stop && clock_ns(CLOCK_MONOTONIC) - first_stop >= MIN_REPEAT_GAP;
	read_stop_signal(signals);
	if (is_listening)
		log_progress("Naming frames; Ctrl-C writes the profile without the rest");
	return false;
}

void wait_longer_for_stderr(void)
{
	guarded_stderr_set_stall_timeout(first_stop ? STOPPED_STALL_TIMEOUT :
						      CLOSING_STALL_TIMEOUT);
}

void repeat_dropped_error(bool may_wait)
{
	const char *line = log_take_dropped_error();

	if (!line)
		return;

	AUTO_FCLOSE FILE *stream =
		may_wait && !first_stop ? direct_stream_open(STDERR_FILENO) : NULL;

	wait_longer_for_stderr();
	fputs(line, stream ?: stderr);
}
