// SPDX-License-Identifier: BSD-2-Clause
#include "base/os/worker.h"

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
#include "base/os/sandbox.h"
#include "base/shortage.h"
#include "base/util.h"
#include "base/vector.h"

/* A silent worker is checked at most this often, and this often while we wait for it. */
#define MIN_CHECK_INTERVAL (10 * NSEC_PER_MSEC)
#define CHECK_INTERVAL_MS  100

/* A killed worker may need this long to free gigabytes of memory. */
#define EXIT_WAIT_MS 500
#define EXIT_STEP_MS 2

/* Each unreaped child takes a descriptor. Any beyond this limit stay zombies until we exit. */
#define MAX_UNREAPED 32

static struct worker_usage total;

/* The pids of the children that have not been reaped, for worker_cpu_time(). */
static struct hashmap running;

struct child {
	pid_t pid;
	int pidfd;
};

/* The children that have been killed and have yet to end. */
static VECTOR(struct child) unreaped;

/* The two ends of a socket, or -1. */
struct channel {
	int near, far;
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

	qsort(keep, count, sizeof(*keep), compare_ints);

	bool keeps_stderr =
		bsearch(&(int){ STDERR_FILENO }, keep, count, sizeof(*keep), compare_ints);

	for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO - keeps_stderr; fd++)
		dup2(null, fd);
	take_fd(&null);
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

/* If a memory cgroup runs out, the kernel is to kill a worker, and not us or a profiled job. */
static void offer_to_oom_killer(void)
{
	AUTO_CLOSE int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	(void)!write(fd, "1000", strlen("1000"));
}

static void set_up_child(const struct worker_spec *spec, int *keep, size_t count, pid_t parent)
{
	long long data_kib;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(EXIT_FAILURE);
	close_all_but(keep, count);
	unreaped.count = 0;
	offer_to_oom_killer();
	lower_limit(RLIMIT_CORE, 0);
	if (!read_field("/proc/self/status", "VmData:", 10, &data_kib))
		lower_limit(RLIMIT_DATA, data_kib * KIB + spec->max_memory);
	socket_watch_errno();
	errno = 0;
}

static _Noreturn void end_child(int status)
{
	shortage_note(-errno);
	_exit(status);
}

static _Noreturn void run(const struct worker_spec *spec, int socket, pid_t parent)
{
	int keep[] = { socket, spec->keep[0], spec->keep[1], spec->keep[2], spec->keep[3] };

	set_up_child(spec, keep, ARRAY_SIZE(keep), parent);
	end_child(spec->main(spec->context, socket));
}

static _Noreturn void run_confined(const struct worker_spec *spec, int socket, int to_broker,
				   pid_t parent)
{
	int keep[] = { socket, to_broker };

	set_up_child(spec, keep, ARRAY_SIZE(keep), parent);
	broker_connect(to_broker);
	if (shortage_note(sandbox_enter()))
		end_child(EXIT_FAILURE);
	errno = 0;
	end_child(spec->main(spec->context, socket));
}

static _Noreturn void run_broker(const struct worker_spec *spec, int to_worker, int orders,
				 pid_t parent)
{
	int keep[] = {
		to_worker, orders, spec->keep[0], spec->keep[1], spec->keep[2], spec->keep[3]
	};

	set_up_child(spec, keep, ARRAY_SIZE(keep), parent);
	end_child(broker_run(spec->broker, spec->context, to_worker, orders));
}

static int channel_open(struct channel *channel)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	*channel = (struct channel){ ends[0], ends[1] };
	return 0;
}

static void channel_close(struct channel *channel)
{
	cleanup_close(&channel->near);
	cleanup_close(&channel->far);
}

static void pass_priority(pid_t pid)
{
	uint64_t attributes[8]; /* a struct sched_attr */

	if (!syscall(SYS_sched_getattr, 0, attributes, sizeof(attributes), 0))
		syscall(SYS_sched_setattr, pid, attributes, 0);
}

/* Takes what fork() has just returned, and returns a pidfd or a negative errno. */
static int adopt(pid_t pid, const struct worker_spec *spec)
{
	if (pid < 0)
		return -errno;

	/* Other code may reap the child, and its pid can then be reused. A pidfd cannot. */
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (pidfd < 0) {
		int err = -errno;

		kill(pid, SIGKILL);
		return err;
	}
	if (spec->keeps_priority)
		pass_priority(pid);
	hashmap_put(&running, pid, 0);
	return pidfd;
}

static int start_broker(struct worker *worker, const struct worker_spec *spec, int to_worker)
{
	CLEANUP(channel_close) struct channel orders = { -1, -1 };
	pid_t parent = getpid();

	if (channel_open(&orders) || fcntl(orders.near, F_SETFL, O_NONBLOCK))
		return -errno;

	pid_t pid = fork();

	if (!pid)
		run_broker(spec, to_worker, orders.far, parent);
	worker->broker_pidfd = adopt(pid, spec);
	if (worker->broker_pidfd < 0)
		return worker->broker_pidfd;
	worker->broker_pid = pid;
	worker->orders = take_fd(&orders.near);
	return 0;
}

static int start(struct worker *worker, const struct worker_spec *spec)
{
	CLEANUP(channel_close) struct channel replies = { -1, -1 };
	CLEANUP(channel_close) struct channel requests = { -1, -1 };
	pid_t parent = getpid();

	if (channel_open(&replies) || (spec->broker && channel_open(&requests)))
		return -errno;

	pid_t pid = fork();

	if (!pid && spec->broker)
		run_confined(spec, replies.far, requests.near, parent);
	if (!pid)
		run(spec, replies.far, parent);
	worker->pidfd = adopt(pid, spec);
	if (worker->pidfd < 0)
		return worker->pidfd;
	worker->pid = pid;
	worker->broker_pid = 0;
	worker->socket = take_fd(&replies.near);
	worker->checked = worker->last_worked = worker->cpu_time = 0;

	int err = spec->broker ? start_broker(worker, spec, requests.far) : 0;

	if (err)
		worker_stop(worker);
	return err;
}

int worker_start(struct worker *worker, const struct worker_spec *spec)
{
	return shortage_note(shortage_share() ?: start(worker, spec));
}

static bool is_readable(int fd, int wait_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, wait_ms) > 0;
}

/* Adds its CPU time to *@cpu_time. */
static bool is_runnable(pid_t pid, uint64_t *cpu_time)
{
	char status[512];
	clockid_t clock;

	/* In this order, one that runs and then blocks between the two is not missed. */
	if (!pid || read_text(status, sizeof(status), "/proc/%d/stat", pid) ||
	    clock_getcpuclockid(pid, &clock))
		return false;
	*cpu_time += clock_ns(clock);
	return strstr(status, ") R ");
}

/* Tells a worker that is blocked from one that is only slow, or that a busy machine starves. */
static bool is_working(struct worker *worker)
{
	uint64_t before = worker->cpu_time;

	worker->cpu_time = 0;

	bool worker_can_run = is_runnable(worker->pid, &worker->cpu_time);
	bool broker_can_run = is_runnable(worker->broker_pid, &worker->cpu_time);

	return worker_can_run || broker_can_run || worker->cpu_time != before;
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

/* The descriptor comes with the first byte, and only that is sure to be there. */
int worker_receive_fd(struct worker *worker, void *data, size_t size, int *fd)
{
	*fd = -1;

	int err = wait_for_data(worker) ?: socket_receive(worker->socket, data, 1, fd);

	return err ?: worker_receive(worker, (char *)data + 1, size - 1);
}

static void forget(struct child child)
{
	hashmap_remove(&running, child.pid);
	close(child.pidfd);
}

/* Returns false if the process is still there. */
static bool reap(struct child child)
{
	struct rusage usage = {};

	if (!is_readable(child.pidfd, 0))
		return false;
	syscall(SYS_waitid, P_PIDFD, child.pidfd, &(siginfo_t){}, WEXITED | WNOHANG, &usage);
	forget(child);
	total.user_time += timeval_ns(usage.ru_utime);
	total.system_time += timeval_ns(usage.ru_stime);
	total.peak_rss = MAX(total.peak_rss, usage.ru_maxrss * KIB);
	return true;
}

static void reap_earlier(void)
{
	size_t kept = 0;

	vector_for_each(child, &unreaped)
		if (!reap(*child))
			unreaped.items[kept++] = *child;
	unreaped.count = kept;
}

static void kill_child(int pidfd, int socket)
{
	close(socket);
	syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, NULL, 0);
}

static void await_child(struct worker *worker, struct child child)
{
	for (int waited = 0; waited < EXIT_WAIT_MS; waited += EXIT_STEP_MS)
		if (is_readable(child.pidfd, EXIT_STEP_MS) || !is_working(worker))
			break;
	if (!reap(child) && (unreaped.count >= MAX_UNREAPED || vector_push(&unreaped, child)))
		forget(child);
}

void worker_stop(struct worker *worker)
{
	if (!worker->pid)
		return;
	kill_child(worker->pidfd, worker->socket);
	if (worker->broker_pid)
		kill_child(worker->broker_pidfd, worker->orders);
	reap_earlier();
	await_child(worker, (struct child){ worker->pid, worker->pidfd });
	if (worker->broker_pid)
		await_child(worker, (struct child){ worker->broker_pid, worker->broker_pidfd });
	worker->pid = worker->broker_pid = 0;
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
