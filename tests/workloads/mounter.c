// SPDX-License-Identifier: BSD-2-Clause
/*
 * mounter FOLDER PROGRAM SECONDS ROUNDS [chroot]: in each round, mounts a tmpfs on FOLDER, runs a
 * copy of PROGRAM from it, and unmounts it with the very next system call. Fails if that does.
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static void copy(const char *from, const char *to)
{
	int source = open(from, O_RDONLY), target = open(to, O_WRONLY | O_CREAT, 0755);

	if (sendfile(target, source, NULL, INT_MAX) <= 0 || close(source) || close(target))
		err(1, "cannot copy %s", from);
}

static void run(const char *root, const char *path, const char *seconds)
{
	int status;

	if (!fork()) {
		if (!root || (!chroot(root) && !chdir("/")))
			execl(path, path, seconds, NULL);
		err(1, "cannot run %s", path);
	}
	if (wait(&status) < 0 || status)
		exit(1);
}

int main(int argc, char **argv)
{
	const char *folder = argv[1], *root = argc > 5 ? folder : NULL;
	char path[PATH_MAX];

	for (int round = 0; round < argument(argc, argv, 4, 1); round++) {
		snprintf(path, sizeof(path), "%s/round%d", folder, round);
		if (mount("tmpfs", folder, "tmpfs", 0, NULL))
			err(1, "cannot mount");
		copy(argv[2], path);
		run(root, root ? path + strlen(root) : path, argv[3]);
		if (umount(folder))
			err(1, "cannot unmount in round %d", round);
	}
	return 0;
}
