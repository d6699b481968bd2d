// SPDX-License-Identifier: BSD-2-Clause
#include "base/os/broker.h"

#include <fcntl.h>

#include "base/os/socket.h"
#include "base/shortage.h"
#include "base/util.h"

/* The first is set only in a worker, and the second only in a broker. */
static int to_broker = -1, from_parent = -1;

void broker_connect(int socket)
{
	to_broker = socket;
}

int broker_copy(int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	return copy < 0 ? shortage_note(-errno) : copy;
}

int broker_orders(void)
{
	return from_parent;
}

int broker_notify(int fd)
{
	return socket_send(from_parent, "", 1, fd);
}

static int exchange(struct broker_message *message, int fd_to_send)
{
	AUTO_CLOSE int fd = -1;

	if (socket_send(to_broker, message, sizeof(*message), fd_to_send) ||
	    socket_receive(to_broker, message, sizeof(*message), &fd))
		return -EPIPE;
	if (message->result < 0)
		return message->result;
	return fd < 0 ? -EMFILE : take_fd(&fd);
}

int broker_ask(broker_fn *serve, void *context, struct broker_message *message)
{
	return to_broker < 0 ? serve(context, message) : exchange(message, -1);
}

int broker_fstat(int fd, struct stat *status)
{
	struct broker_message message = { .kind = BROKER_FSTAT };
	int result = exchange(&message, fd);

	*status = message.stat;
	return result == BROKER_DONE ? 0 : result;
}

int broker_statx(int fd, struct statx *status)
{
	struct broker_message message = { .kind = BROKER_STATX };
	int result = exchange(&message, fd);

	*status = message.statx;
	return result == BROKER_DONE ? 0 : result;
}

static int serve_status(struct broker_message *message, int fd)
{
	int failed = message->kind == BROKER_FSTAT ?
			     fstat(fd, &message->stat) :
			     statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
				   STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, &message->statx);

	return failed ? -errno : BROKER_DONE;
}

int broker_run(broker_fn *serve, void *context, int socket, int orders)
{
	struct broker_message message;
	int fd;

	from_parent = orders;
	while (!socket_receive(socket, &message, sizeof(message), &fd)) {
		AUTO_CLOSE int received = fd;

		message.text[sizeof(message.text) - 1] = '\0';

		AUTO_CLOSE int result = message.kind < BROKER_FIRST_FREE_KIND ?
						serve_status(&message, received) :
						serve(context, &message);

		message.result = result;
		if (socket_send(socket, &message, sizeof(message), result))
			break;
	}
	return EXIT_SUCCESS;
}
