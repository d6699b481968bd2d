// SPDX-License-Identifier: BSD-2-Clause
/* This needs no libsystemd, which the static binary could not load. */
#include "user/agent/watchdog.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/util.h"

/* So that a message or two can be lost, or come late. */
#define MESSAGES_PER_TIMEOUT 4

static void notify(const char *message)
{
	const char *path = secure_getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (!path || strlen(path) > sizeof(address.sun_path))
		return;
	memcpy(address.sun_path, path, strlen(path));

	/* That stands for an abstract address. */
	if (path[0] == '@')
		address.sun_path[0] = '\0';

	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	sendto(fd, message, strlen(message), MSG_NOSIGNAL, (struct sockaddr *)&address,
	       offsetof(struct sockaddr_un, sun_path) + strlen(path));
}

static int on_timer(void *context, short revents)
{
	struct watchdog *watchdog = context;

	(void)revents;
	notify("WATCHDOG=1");
	watchdog->timer.deadline = clock_ns(CLOCK_MONOTONIC) + watchdog->interval;
	return 0;
}

int watchdog_start(struct watchdog *watchdog, struct loop *loop)
{
	uint64_t microseconds;

	notify("READY=1");
	if (parse_number(secure_getenv("WATCHDOG_USEC") ?: "", 1, INT64_MAX / 1000, &microseconds))
		return 0;
	watchdog->interval = microseconds * 1000 / MESSAGES_PER_TIMEOUT;
	watchdog->timer = (struct loop_source){ -1, 0, 0, on_timer, watchdog };
	return loop_add(loop, &watchdog->timer);
}
