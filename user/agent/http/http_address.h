/* SPDX-License-Identifier: BSD-2-Clause */
/* Parses and binds the address of --listen. No host name is looked up, and nothing is logged. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#define HTTP_ADDRESS_SIZE (INET6_ADDRSTRLEN + sizeof("[]:65535"))

union http_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/*
 * Takes "IPV4:PORT", "[IPV6]:PORT", "localhost:PORT" or "PORT". The last two mean 127.0.0.1.
 * Returns 0 or -EINVAL.
 */
int http_address_parse(const char *text, union http_address *address);
void http_address_format(const union http_address *address, char text[HTTP_ADDRESS_SIZE]);
bool http_address_is_loopback(const union http_address *address);

/* Returns a socket or a negative errno. Port 0 is replaced by the one that the kernel chose. */
int http_address_listen(union http_address *address);

/* Whether a Host header holds an address or "localhost", and so nothing that DNS can redirect. */
bool http_host_is_literal(const char *header);
