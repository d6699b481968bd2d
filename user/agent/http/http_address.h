/* SPDX-License-Identifier: BSD-2-Clause */
/* Addresses to listen on. No name is ever looked up, and failures are not reported. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#define HTTP_ADDRESS_SIZE (INET6_ADDRSTRLEN + sizeof("[]:65535"))

union http_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* "PORT" and "localhost:PORT", which mean 127.0.0.1, "IPV4:PORT" or "[IPV6]:PORT". Or -EINVAL. */
int http_address_parse(const char *text, union http_address *address);
void http_address_format(const union http_address *address, char text[HTTP_ADDRESS_SIZE]);
bool http_address_is_loopback(const union http_address *address);

/* Returns a socket or a negative errno. Port 0 is replaced by the one that the kernel chose. */
int http_address_listen(union http_address *address);

/* Whether a Host header holds an address or "localhost", and so nothing that DNS can redirect. */
bool http_host_is_literal(const char *header);
