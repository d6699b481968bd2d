// SPDX-License-Identifier: BSD-2-Clause
/* jailed FOLDER: makes FOLDER its root, and works when it gets a line, in files from outside it. */
#include <err.h>
#include <unistd.h>

#include "work.h"

int main(int argc, char **argv)
{
	if (argc < 2 || chroot(argv[1]) || chdir("/"))
		err(1, "cannot change the root");
	puts("ready");
	fflush(stdout);
	getchar();
	burn(0.1);
	return 0;
}
