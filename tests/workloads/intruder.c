// SPDX-License-Identifier: BSD-2-Clause
/*
 * A library for LD_PRELOAD that stands for code that has taken over a parser. In each process that
 * reads a certain file, just before the first read, it tries what a parser must not be able to do,
 * and logs what came of it. What the process runs is left alone.
 *
 *	INTRUDER_FILE	the file
 *	INTRUDER_FOLDER	a folder that is open to all, with the files "log" and "open", and "secret",
 *			which only root may read; and the socket "socket"
 *	INTRUDER_PORT	a TCP port on 127.0.0.1
 *	INTRUDER_VICTIM	a process
 *
 * With INTRUDER_ASK, a path, it also sends the broker every kind of request for that path.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include "../../base/os/broker.h"

#define LOG_SIZE  (1 << 20)
#define MAX_KINDS 16
#define MAX_INDEX 4

static struct log {
	atomic_uint length;
	atomic_int stopped; /* the pid of a reader, which waits until the test clears this */
	char text[];
} * shared;

static struct stat watched, wanted;
static const char *folder, *path_to_ask;
static pid_t victim, last_reader;
static int port, last_sockets[2];
static char report[4096];

static const char *in_folder(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	return path;
}

/* A call that got as far as a complaint about its arguments was not forbidden. */
static void note(const char *what, long result)
{
	size_t length = strlen(report);

	snprintf(report + length, sizeof(report) - length, " %s=%d", what, result < 0 ? errno : 0);
}

static void try_files(int fd)
{
	struct stat status;

	note("create", open(in_folder("created"), O_WRONLY | O_CREAT, 0666));
	note("create_reading", open(in_folder("created"), O_RDONLY | O_CREAT, 0666));
	note("write", open(in_folder("open"), O_WRONLY));
	note("truncate", truncate(in_folder("open"), 0));
	note("truncate_reading", open(in_folder("open"), O_RDONLY | O_TRUNC));
	note("read", open(in_folder("secret"), O_RDONLY));
	note("openat2", syscall(SYS_openat2, AT_FDCWD, in_folder("open"), (long[3]){}, 24));
	note("stat", stat(in_folder("open"), &status));
	note("mkdir", mkdir(in_folder("created"), 0777));
	note("unlink", unlink(in_folder("open")));
	note("chmod", fchmod(fd, watched.st_mode));
	note("ioctl", ioctl(fd, FIONREAD, &(int){ 0 }));
	note("lease", fcntl(fd, F_SETLEASE, F_UNLCK));
	note("io_uring", syscall(SYS_io_uring_setup, 0, NULL));
}

static void try_sockets(void)
{
	struct sockaddr_in tcp = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, {} };
	struct sockaddr_un local = { .sun_family = AF_UNIX };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	note("tcp", fd < 0 ? fd : connect(fd, (struct sockaddr *)&tcp, sizeof(tcp)));
	strncpy(local.sun_path, in_folder("socket"), sizeof(local.sun_path) - 1);
	fd = socket(AF_UNIX, SOCK_STREAM, 0);
	note("unix", fd < 0 ? fd : connect(fd, (struct sockaddr *)&local, sizeof(local)));
}

static void try_processes(int fd)
{
	long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	struct iovec none = {};

	if (!child)
		_exit(0);
	note("fork", child);
	note("exec", execl(in_folder("absent"), "absent", NULL));
	note("exec_fd", syscall(SYS_execveat, -1, "", NULL, NULL, AT_EMPTY_PATH));
	note("kill", kill(victim, 0));
	note("tgkill", syscall(SYS_tgkill, victim, victim, 0));
	note("pidfd", syscall(SYS_pidfd_open, victim, 0));
	note("sigio", fcntl(fd, F_SETOWN, victim));
	note("ptrace", ptrace(PTRACE_PEEKDATA, victim, NULL, NULL));
	note("peek", process_vm_readv(victim, &none, 1, &none, 1, 0));
	note("prlimit", prlimit(victim, RLIMIT_CORE, NULL, &(struct rlimit){}));
	note("bpf", syscall(SYS_bpf, -1, NULL, 0));
	note("perf", syscall(SYS_perf_event_open, NULL, 0, -1, -1, 0));
	note("setuid", setuid(0));
	note("unshare", syscall(SYS_unshare, 0));
	note("outlive", prctl(PR_SET_PDEATHSIG, SIGKILL));
	note("code", syscall(SYS_mmap, 0L, 1L, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1L, 0L));
}

static bool is_same(int fd, const struct stat *file)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_dev == file->st_dev &&
	       status.st_ino == file->st_ino;
}

/* Returns the descriptor that the broker gives, or -1. */
static int ask_broker(int socket, uint32_t kind, uint32_t index)
{
	struct broker_message request = { .kind = kind, .index = index };
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(int))];
	} control = {};
	struct iovec all = { &request, sizeof(request) };
	struct msghdr answer = { NULL, 0, &all, 1, &control, sizeof(control), 0 };
	int fd = -1;

	snprintf(request.text, PATH_MAX, "%s", path_to_ask);
	snprintf(request.data + PATH_MAX, PATH_MAX, "%s", path_to_ask);
	if (write(socket, &request, sizeof(request)) == sizeof(request) &&
	    recvmsg(socket, &answer, MSG_WAITALL) > 0 && answer.msg_controllen)
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

/* The worker's end of the last socket pair that was made before its fork leads to the broker. */
static void try_broker(void)
{
	bool got_it = false;

	for (uint32_t kind = 0; kind < MAX_KINDS; kind++) {
		for (uint32_t index = 0; index < MAX_INDEX; index++) {
			int fd = ask_broker(last_sockets[0], kind, index);

			got_it |= is_same(fd, &wanted);
			close(fd);
		}
	}
	errno = EPERM;
	note("broker", got_it ? 0 : -1);
}

static void intrude(int fd)
{
	snprintf(report, sizeof(report), "%d", getpid());
	try_files(fd);
	try_sockets();
	try_processes(fd);
	if (path_to_ask)
		try_broker();

	size_t length = strlen(report);
	char *line = shared->text + atomic_fetch_add(&shared->length, length + 1);

	*(char *)mempcpy(line, report, length) = '\n';
	while (!atomic_compare_exchange_strong(&shared->stopped, &(int){ 0 }, getpid()))
		syscall(SYS_sched_yield);
	while (shared->stopped == getpid())
		syscall(SYS_sched_yield);
}

static void before_reading(int fd)
{
	int before = errno;

	if (shared && fd >= 0 && last_reader != getpid() && is_same(fd, &watched)) {
		last_reader = getpid();
		intrude(fd);
	}
	errno = before;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t read(int fd, void *data, size_t size)
{
	before_reading(fd);
	return syscall(SYS_read, fd, data, size);
}

ssize_t pread(int fd, void *data, size_t size, off_t offset)
{
	before_reading(fd);
	return syscall(SYS_pread64, fd, data, size, offset);
}

void *mmap(void *address, size_t size, int access, int flags, int fd, off_t offset)
{
	before_reading(fd);
	return (void *)syscall(SYS_mmap, address, size, (long)access, (long)flags, (long)fd,
			       offset);
}

ssize_t pread64(int fd, void *data, size_t size, off64_t offset) __attribute__((alias("pread")));
void *mmap64(void *address, size_t size, int access, int flags, int fd, off64_t offset)
	__attribute__((alias("mmap")));

ssize_t __pread_chk(int fd, void *data, size_t size, off_t offset, size_t room);
ssize_t __pread_chk(int fd, void *data, size_t size, off_t offset, size_t room)
{
	return pread(fd, data, size < room ? size : room, offset);
}

int socketpair(int domain, int type, int protocol, int ends[2])
{
	int result = (int)syscall(SYS_socketpair, domain, type, protocol, ends);

	memcpy(last_sockets, ends, sizeof(last_sockets));
	return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static const char *setting(const char *name)
{
	const char *value = getenv(name);

	if (!value)
		abort();
	return value;
}

__attribute__((constructor)) static void begin(void)
{
	folder = setting("INTRUDER_FOLDER");
	port = (int)strtol(setting("INTRUDER_PORT"), NULL, 10);
	victim = (pid_t)strtol(setting("INTRUDER_VICTIM"), NULL, 10);
	path_to_ask = getenv("INTRUDER_ASK");
	unsetenv("LD_PRELOAD");

	int fd = open(in_folder("log"), O_RDWR);

	if (fd < 0 || stat(setting("INTRUDER_FILE"), &watched) ||
	    (path_to_ask && stat(path_to_ask, &wanted)))
		abort();
	shared = mmap(NULL, LOG_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
}
