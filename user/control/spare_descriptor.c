// SPDX-License-Identifier: BSD-2-Clause
#include "user/control/spare_descriptor.h"

#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/util.h"

static int reserve = -1;

static int take_descriptor(void)
{
	return eventfd(0, EFD_CLOEXEC);
}

void spare_descriptor_open(void)
{
	if (reserve < 0)
		reserve = take_descriptor();
}

static void answer_next(int listener, const char *answer)
{
	AUTO_CLOSE int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	char request[4 * KIB];

	if (client < 0)
		return;

	/* Closing a socket with unread data sends a reset, which can discard the answer. */
	recv(client, request, sizeof(request), 0);
	send(client, answer, strlen(answer), MSG_NOSIGNAL);
}

void spare_descriptor_refuse_client(int listener, const char *answer)
{
	AUTO_CLOSE int spare = take_descriptor();

	if (spare >= 0 || reserve < 0)
		return;
	close(take_fd(&reserve));
	answer_next(listener, answer);
	spare_descriptor_open();
}
