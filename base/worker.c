// SPDX-License-Identifier: BSD-2-Clause
#include "base/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/hashmap.h"
#include "base/shortage.h"
#include "base/util.h"
#include "base/vector.h"

/* How often we look at a worker that says nothing: at most, and when waiting for it. */
#define MIN_CHECK_INTERVAL (10 * NSEC_PER_MSEC)
#define CHECK_INTERVAL_MS  100

/* Freeing gigabytes takes this long. */
#define EXIT_WAIT_MS 500
#define EXIT_STEP_MS 2

/* Each takes a descriptor. Any more stay zombies until we exit. */
#define MAX_UNREAPED 16

static struct worker_usage total;

/* Those that have not been stopped. One that does not fit counts only once it has been. */
static struct hashmap running;

/* The pidfds of workers that have been killed and have yet to end. */
static VECTOR(int) unreaped;

static bool is_worker;

union one_descriptor {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static int compare_ints(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

/* A stuck worker must not keep a pipe open, or a BPF program loaded. */
static void close_all_but(int *keep, size_t count)
{
	AUTO_CLOSE int null = open("/dev/null", O_RDWR);
	unsigned int next = STDERR_FILENO + 1;

	for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	take_fd(&null);
	qsort(keep, count, sizeof(*keep), compare_ints);
	for (size_t i = 0; i < count; i++) {
		if (keep[i] < (int)next)
			continue;
		syscall(SYS_close_range, next, keep[i] - 1, 0);
		next = keep[i] + 1;
	}
	syscall(SYS_close_range, next, UINT32_MAX, 0);
}

static void lower_limit(int resource, rlim_t value)
{
	struct rlimit limit;

	if (!getrlimit(resource, &limit) && value < limit.rlim_cur)
		setrlimit(resource, &(struct rlimit){ value, value });
}

/* A library that runs out of memory may give less, and say so nowhere but in errno. */
static void note_silent_shortage(void)
{
	shortage_note(-errno);
	errno = 0;
}

static _Noreturn void run(const struct worker_job *job, int socket, pid_t parent)
{
	int keep[] = { socket, job->keep[0], job->keep[1] };
	long long data_kib;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(EXIT_FAILURE);
	close_all_but(keep, ARRAY_SIZE(keep));
	unreaped.count = 0;
	lower_limit(RLIMIT_CORE, 0);
	if (!read_field("/proc/self/status", "VmData:", 10, &data_kib))
		lower_limit(RLIMIT_DATA, data_kib * KIB + job->max_memory);
	is_worker = true;
	errno = 0;

	int status = job->main(job->context, socket);

	note_silent_shortage();
	_exit(status);
}

static int start(struct worker *worker, const struct worker_job *job)
{
	pid_t parent = getpid();
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;

	AUTO_CLOSE int ours = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	pid_t pid = fork();

	if (!pid)
		run(job, theirs, parent);
	if (pid < 0)
		return -errno;

	/* Someone else may reap it, and then only a pidfd is sure not to name a stranger. */
	worker->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (worker->pidfd < 0) {
		int err = -errno;

		kill(pid, SIGKILL);
		return err;
	}
	hashmap_put(&running, pid, 0);
	worker->pid = pid;
	worker->socket = take_fd(&ours);
	worker->checked = worker->last_worked = worker->cpu_time = 0;
	return 0;
}

int worker_start(struct worker *worker, const struct worker_job *job)
{
	return shortage_note(shortage_share() ?: start(worker, job));
}

static bool is_readable(int fd, int wait_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, wait_ms) > 0;
}

/* Tells a worker that is blocked from one that is only slow, or that a busy machine starves. */
static bool is_working(struct worker *worker)
{
	char status[512];
	clockid_t clock;
	uint64_t before = worker->cpu_time;

	/* In this order, one that runs and then blocks between the two is not missed. */
	if (read_text(status, sizeof(status), "/proc/%d/stat", worker->pid) ||
	    clock_getcpuclockid(worker->pid, &clock))
		return false;
	worker->cpu_time = clock_ns(clock);
	return worker->cpu_time != before || strstr(status, ") R ");
}

int worker_poll(struct worker *worker)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (is_readable(worker->socket, 0)) {
		worker->checked = worker->last_worked = 0;
		return 0;
	}
	if (!worker->checked)
		worker->checked = worker->last_worked = now;
	if (now - worker->checked < MIN_CHECK_INTERVAL)
		return -EAGAIN;
	worker->checked = now;
	if (is_working(worker))
		worker->last_worked = now;
	return now > worker->deadline || worker_is_stalled(worker) ? -ETIMEDOUT : -EAGAIN;
}

static int wait_for_data(struct worker *worker)
{
	int err;

	while ((err = worker_poll(worker)) == -EAGAIN)
		is_readable(worker->socket, CHECK_INTERVAL_MS);
	return err;
}

int worker_receive(struct worker *worker, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		int err = wait_for_data(worker);
		ssize_t length = err ? 0 : read(worker->socket, (char *)data + done, size - done);

		if (length <= 0)
			return err ?: -EPIPE;
		done += length;
	}
	return 0;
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

	if (is_worker)
		note_silent_shortage();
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
	struct msghdr message = { .msg_iov = &all,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	ssize_t length = recvmsg(socket, &message, MSG_WAITALL | MSG_CMSG_CLOEXEC);

	*fd = -1;
	if (length > 0 && message.msg_flags & MSG_CTRUNC)
		shortage_note(-EMFILE);
	if (length > 0 && control.header.cmsg_len == CMSG_LEN(sizeof(*fd)))
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	return length == (ssize_t)size ? 0 : -EPIPE;
}

/* Returns false, and keeps @pidfd open, if its process is still there. */
static bool reap(int pidfd)
{
	struct rusage usage = {};

	if (!is_readable(pidfd, 0))
		return false;
	syscall(SYS_waitid, P_PIDFD, pidfd, &(siginfo_t){}, WEXITED | WNOHANG, &usage);
	close(pidfd);
	total.user_time += timeval_ns(usage.ru_utime);
	total.system_time += timeval_ns(usage.ru_stime);
	total.peak_rss = MAX(total.peak_rss, usage.ru_maxrss * KIB);
	return true;
}

static void reap_earlier(void)
{
	size_t kept = 0;

	vector_for_each(pidfd, &unreaped)
		if (!reap(*pidfd))
			unreaped.items[kept++] = *pidfd;
	unreaped.count = kept;
}

void worker_stop(struct worker *worker)
{
	if (!worker->pid)
		return;
	hashmap_remove(&running, worker->pid);
	close(worker->socket);
	syscall(SYS_pidfd_send_signal, worker->pidfd, SIGKILL, NULL, 0);
	for (int waited = 0; waited < EXIT_WAIT_MS; waited += EXIT_STEP_MS)
		if (is_readable(worker->pidfd, EXIT_STEP_MS) || !is_working(worker))
			break;
	reap_earlier();
	if (!reap(worker->pidfd) &&
	    (unreaped.count >= MAX_UNREAPED || vector_push(&unreaped, worker->pidfd)))
		close(worker->pidfd);
	worker->pid = 0;
}

struct worker_usage worker_usage(void)
{
	reap_earlier();
	return total;
}

uint64_t worker_cpu_time(void)
{
	struct worker_usage ended = worker_usage();
	uint64_t time = ended.user_time + ended.system_time;
	clockid_t clock;

	hashmap_for_each(entry, &running)
		time += clock_getcpuclockid((pid_t)entry->key, &clock) ? 0 : clock_ns(clock);
	return time;
}
