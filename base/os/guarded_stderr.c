// SPDX-License-Identifier: BSD-2-Clause
/*
 * O_NONBLOCK would be simpler, but it belongs to the open file description, which we share with the
 * shell and with the profiled command. Opening /proc/self/fd/2 anew fails for a socket, and for
 * another user's pipe. So poll() asks for room, and a timer's signal ends the write() that blocks
 * all the same, because there was too little room or another writer took it.
 */
#include "base/os/guarded_stderr.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/os/alarm.h"
#include "base/util.h"

/* This lets a healthy reader catch up with a burst, and is too short for a ring buffer to fill. */
#define MIN_STALL_TIMEOUT (20 * NSEC_PER_MSEC)

/*
 * The counter is in memory that forked processes share. A confined worker has unmapped it, but
 * never touches it, because its stderr is /dev/null and drops nothing.
 */
static _Atomic uint64_t *dropped;

static pid_t announcer;
static uint64_t announced;

static uint64_t stall_timeout = MIN_STALL_TIMEOUT;
static bool is_stalled, is_line_cut;

static void interrupt(int signal)
{
	(void)signal;
}

static ssize_t write_briefly(const char *data, size_t size)
{
	struct alarm alarm;

	alarm_start(&alarm, MIN_STALL_TIMEOUT, interrupt);

	ssize_t length = write(STDERR_FILENO, data, size);

	length = length < 0 ? -errno : length;
	alarm_stop(&alarm);
	return length;
}

/* Returns whether all of it went out. */
static bool write_in_time(const char *data, size_t size)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC), deadline = now + (is_stalled ? 0 : stall_timeout);
	struct pollfd room = { .fd = STDERR_FILENO, .events = POLLOUT };
	size_t done = 0;

	do {
		int wait_ms = (int)howmany(deadline - now, NSEC_PER_MSEC);
		ssize_t length =
			poll(&room, 1, wait_ms) ? write_briefly(data + done, size - done) : 0;

		if (length < 0 && length != -EINTR && length != -EAGAIN)
			break;
		done += MAX(length, 0);
		now = clock_ns(CLOCK_MONOTONIC);
	} while (done < size && now < deadline);

	is_stalled = done < size;
	if (done)
		is_line_cut = is_stalled;
	return !is_stalled;
}

static bool announce_gap(void)
{
	uint64_t count = getpid() == announcer ? *dropped - announced : 0;
	char line[128];

	if (!count)
		return true;
	snprintf(line, sizeof(line),
		 "%sstacktap: warning: stderr was not being read; messages dropped: %" PRIu64 "\n",
		 is_line_cut ? "\n" : "", count);
	if (!write_in_time(line, strlen(line)))
		return false;
	announced += count;
	return true;
}

/* Text without a final newline is a progress display, which the next one replaces. */
static ssize_t write_or_drop(void *context, const char *data, size_t size)
{
	bool is_line = size && data[size - 1] == '\n';

	(void)context;
	if ((!is_line || announce_gap()) && write_in_time(data, size))
		return (ssize_t)size;
	*dropped += is_line;
	return 0;
}

int guarded_stderr_install(void)
{
	if (dropped)
		return 0;

	_Atomic uint64_t *counter = mmap(NULL, sizeof(*counter), PROT_READ | PROT_WRITE,
					 MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (counter == MAP_FAILED)
		return -ENOMEM;

	FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = write_or_drop });

	if (!stream) {
		munmap(counter, sizeof(*counter));
		return -ENOMEM;
	}
	setbuf(stream, NULL);
	dropped = counter;
	announcer = getpid();
	stderr = stream;
	return 0;
}

void guarded_stderr_set_stall_timeout(uint64_t new_stall_timeout)
{
	is_stalled &= new_stall_timeout <= stall_timeout;
	stall_timeout = new_stall_timeout;
}

uint64_t guarded_stderr_dropped(void)
{
	return dropped ? *dropped : 0;
}
