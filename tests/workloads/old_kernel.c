// SPDX-License-Identifier: BSD-2-Clause
/* To be preloaded: a kernel of a release that can freeze, with no memfds and no O_TMPFILE. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *name)
{
	*name = (struct utsname){ .sysname = "Linux", .release = "6.2.16", .version = "#1 SMP" };
	return 0;
}

int memfd_create(const char *name, unsigned int flags)
{
	(void)flags;
	fprintf(stderr, "no memfd for %s\n", name);
	errno = ENOSYS;
	return -1;
}

int openat(int fd, const char *file, int oflag, ...)
{
	va_list rest;

	if ((oflag & O_TMPFILE) == O_TMPFILE) {
		fputs("no O_TMPFILE\n", stderr);
		errno = EOPNOTSUPP;
		return -1;
	}
	va_start(rest, oflag);

	mode_t mode = oflag & O_CREAT ? va_arg(rest, mode_t) : 0;

	va_end(rest);
	return (int)syscall(SYS_openat, fd, file, oflag, mode);
}
