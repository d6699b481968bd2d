// SPDX-License-Identifier: BSD-2-Clause
/* Preloaded, this stands for a name server that never answers. Nothing reaches the network. */
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
		struct addrinfo **found)
{
	(void)service, (void)hints, (void)found;
	fprintf(stderr, "looking up %s\n", name);
	for (;;)
		pause();
}
