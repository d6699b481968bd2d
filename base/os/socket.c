// SPDX-License-Identifier: BSD-2-Clause
#include "base/os/socket.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

#include "base/shortage.h"

union one_descriptor {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static bool watches_errno;

void socket_watch_errno(void)
{
	watches_errno = true;
}

int socket_send(int socket, const void *data, size_t size, int fd)
{
	union one_descriptor control = { .header = { .cmsg_len = CMSG_LEN(sizeof(fd)),
						     .cmsg_level = SOL_SOCKET,
						     .cmsg_type = SCM_RIGHTS } };
	struct iovec rest = { (void *)data, size };
	struct msghdr message = { .msg_iov = &rest,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = fd < 0 ? 0 : sizeof(control) };

	if (watches_errno) {
		shortage_note(-errno);
		errno = 0;
	}
	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	while (rest.iov_len) {
		ssize_t length = sendmsg(socket, &message, MSG_NOSIGNAL);

		if (length < 0)
			return -errno;
		rest = (struct iovec){ (char *)rest.iov_base + length, rest.iov_len - length };
		message.msg_controllen = 0;
	}
	return 0;
}

int socket_receive(int socket, void *data, size_t size, int *fd)
{
	union one_descriptor control = {};
	struct iovec all = { data, size };

	/* With its padding, there would be room for a second descriptor. */
	struct msghdr message = { .msg_iov = &all,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = CMSG_LEN(sizeof(*fd)) };
	ssize_t length = recvmsg(socket, &message, MSG_WAITALL | MSG_CMSG_CLOEXEC);

	*fd = -1;
	if (length > 0 && message.msg_flags & MSG_CTRUNC)
		shortage_note(-EMFILE);
	if (length > 0 && control.header.cmsg_len == CMSG_LEN(sizeof(*fd)))
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	return length == (ssize_t)size ? 0 : -EPIPE;
}
