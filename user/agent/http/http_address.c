// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/http/http_address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <strings.h>

#include "base/parse.h"
#include "base/util.h"

#define LOCALHOST "localhost"

static int parse_host(const char *text, size_t length, union http_address *address)
{
	char host[HTTP_ADDRESS_SIZE];

	if (length >= sizeof(host))
		return -EINVAL;
	snprintf(host, sizeof(host), "%.*s", (int)length, text);
	if (host[0] == '[' && host[length - 1] == ']') {
		host[length - 1] = '\0';
		address->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6 };
		return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1 ? 0 : -EINVAL;
	}

	address->v4 = (struct sockaddr_in){ AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	if (!strcasecmp(host, LOCALHOST))
		return 0;
	return inet_pton(AF_INET, host, &address->v4.sin_addr) == 1 ? 0 : -EINVAL;
}

static int parse_endpoint(const char *host, size_t length, const char *port,
			  union http_address *address)
{
	uint64_t number;

	if (parse_host(host, length, address) || parse_number(port, 0, UINT16_MAX, &number))
		return -EINVAL;
	if (address->any.sa_family == AF_INET)
		address->v4.sin_port = htons(number);
	else
		address->v6.sin6_port = htons(number);
	return 0;
}

int http_address_parse(const char *text, union http_address *address)
{
	const char *colon = strrchr(text, ':');

	if (!colon)
		return parse_endpoint(LOCALHOST, strlen(LOCALHOST), text, address);
	return parse_endpoint(text, colon - text, colon + 1, address);
}

bool http_host_is_literal(const char *header)
{
	union http_address address;

	return !parse_host(header, strlen(header), &address) ||
	       (strchr(header, ':') && !http_address_parse(header, &address));
}

void http_address_format(const union http_address *address, char text[HTTP_ADDRESS_SIZE])
{
	char host[INET6_ADDRSTRLEN] = "";

	if (address->any.sa_family == AF_INET) {
		inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host));
		snprintf(text, HTTP_ADDRESS_SIZE, "%s:%u", host, ntohs(address->v4.sin_port));
	} else {
		inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host));
		snprintf(text, HTTP_ADDRESS_SIZE, "[%s]:%u", host, ntohs(address->v6.sin6_port));
	}
}

bool http_address_is_loopback(const union http_address *address)
{
	if (address->any.sa_family == AF_INET)
		return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

int http_address_listen(union http_address *address)
{
	int family = address->any.sa_family;
	socklen_t size = family == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
	AUTO_CLOSE int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	/* A restart must not wait for the last run's connections to time out. */
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)))
		return -errno;

	/* [::] takes IPv4 too, whatever net.ipv6.bindv6only says. */
	if (family == AF_INET6 &&
	    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int)))
		return -errno;
	if (bind(fd, &address->any, size) || listen(fd, SOMAXCONN) ||
	    getsockname(fd, &address->any, &size))
		return -errno;
	return take_fd(&fd);
}
