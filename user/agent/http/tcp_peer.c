// SPDX-License-Identifier: BSD-2-Clause
/* A local peer's socket has our addresses the other way round, and sock_diag(7) can look it up. */
#include "user/agent/http/tcp_peer.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include "base/util.h"
#include "user/agent/http/http_address.h"

/*
 * The index of "lo" in every network namespace. With it, the lookup also finds a socket that is
 * bound to that device.
 */
#define LOOPBACK_INDEX 1

struct request {
	struct nlmsghdr header;
	struct inet_diag_req_v2 body;
};

/* Attributes follow, which we let the kernel cut off. */
struct reply {
	struct nlmsghdr header;
	union {
		struct inet_diag_msg socket;
		struct nlmsgerr failure;
	};
};

static void copy_end(const union http_address *end, __be32 address[4], __be16 *port)
{
	if (end->any.sa_family == AF_INET) {
		address[0] = end->v4.sin_addr.s_addr;
		*port = end->v4.sin_port;
	} else {
		memcpy(address, &end->v6.sin6_addr, sizeof(end->v6.sin6_addr));
		*port = end->v6.sin6_port;
	}
}

/* The kernel finds the peer whether its socket is IPv4, or IPv6 with a mapped address. */
static int make_request(int connection, struct request *request)
{
	struct inet_diag_sockid *id = &request->body.id;
	union http_address ours = {}, theirs = {};

	if (getsockname(connection, &ours.any, &(socklen_t){ sizeof(ours) }) ||
	    getpeername(connection, &theirs.any, &(socklen_t){ sizeof(theirs) }))
		return -errno;
	*request = (struct request){
		.header = { .nlmsg_len = sizeof(*request),
			    .nlmsg_type = SOCK_DIAG_BY_FAMILY,
			    .nlmsg_flags = NLM_F_REQUEST },
		.body = { .sdiag_family = ours.any.sa_family,
			  .sdiag_protocol = IPPROTO_TCP,
			  .id.idiag_if = LOOPBACK_INDEX,
			  .id.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
	};
	copy_end(&theirs, id->idiag_src, &id->idiag_sport);
	copy_end(&ours, id->idiag_dst, &id->idiag_dport);
	return 0;
}

/* The kernel has answered when send() returns. Only root could forge an answer. */
static int ask_kernel(const struct request *request, struct reply *reply)
{
	AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

	if (fd < 0 || send(fd, request, sizeof(*request), 0) < 0 ||
	    recv(fd, reply, sizeof(*reply), MSG_DONTWAIT) < 0)
		return -errno;
	return reply->header.nlmsg_type == NLMSG_ERROR ? reply->failure.error ?: -EPROTO : 0;
}

int tcp_peer_uid(int connection, uid_t *uid)
{
	struct request request;
	struct reply reply = {};
	int err = make_request(connection, &request) ?: ask_kernel(&request, &reply);

	if (err)
		return err;

	/*
	 * A socket that its process has closed has no inode, and can show user 0 whoever made it.
	 * Where there is no socket at all, the kernel offers any that listens on the peer's port.
	 */
	if (!reply.socket.idiag_inode || reply.socket.idiag_state == TCP_LISTEN)
		return -ENOENT;
	*uid = reply.socket.idiag_uid;
	return 0;
}
