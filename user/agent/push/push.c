// SPDX-License-Identifier: BSD-2-Clause
/*
 * A window reaches a server through three steps:
 *
 * - A packer (packer.c), forked for each window and server, converts the labels, splits the profile
 *   into requests and encodes them.
 * - The spool (spool.c) keeps each request as a file, which survives an outage or a restart.
 * - The sender (sender.c), one long-lived process for each server, posts the requests and removes
 *   them.
 *
 * The agent itself only forks, so a large window, a stalled disk or a slow network cannot hold it
 * up. The three kinds of process count samples in shared memory (shared_counters.h).
 */
#include "user/agent/push/push.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/os/capability.h"
#include "base/os/worker.h"
#include "user/agent/push/packer.h"
#include "user/agent/push/sender.h"

/* These limits only stop a runaway process. A packer needs room for a second copy of the window. */
#define MAX_SENDER_MEMORY (512 * MIB)
#define MAX_PACKER_MEMORY (4096 * MIB)

/* How long a starting sender, or the last packer, may wait on a disk without using the CPU. */
#define STALL_TIMEOUT (30 * NSEC_PER_SEC)

/* One slow answer can leave a window or two waiting. */
#define RISES_BEFORE_WARNING 3

static const struct protocol *const protocols[PUSH_PROTOCOLS] = {
	[PUSH_PYROSCOPE] = &pyroscope_protocol,
	[PUSH_OTLP] = &otlp_protocol,
};

/*
 * Everything that belongs to one server. ->shared_counters is NULL if that protocol is not in use.
 */
struct destination {
	const struct push_options *options;
	const struct protocol *protocol;
	struct shared_counters *shared_counters;
	struct spool spool;
	struct worker sender, packers[MAX_PACKERS];

	/* The bytes that waited at the last window, and how many in a row have found more. */
	int64_t backlog;
	int rises;
};

struct push {
	struct push_options options;
	struct destination destinations[PUSH_PROTOCOLS];
	bool is_finished;
};

#define for_each_destination(destination, push)                                  \
	for (struct destination *destination = (push)->destinations;             \
	     destination < (push)->destinations + PUSH_PROTOCOLS; destination++) \
		if (destination->shared_counters)

struct task {
	const struct destination *destination;
	const struct profile *window; /* NULL for the sender */
	size_t slot;
	int log_fd;
};

bool push_is_wanted(const struct push_options *options)
{
	return options->servers[PUSH_PYROSCOPE].url || options->servers[PUSH_OTLP].url;
}

static int task_main(void *context, int socket)
{
	/*
	 * A terminal or systemd signals the whole group, but the last window is still to be sent.
	 */
	static const int ignored[] = { SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ };
	const struct task *task = context;
	const struct destination *destination = task->destination;

	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		signal(ignored[i], SIG_IGN);
	dup2(task->log_fd, STDERR_FILENO);

	/* It parses a server's answers, and needs no privilege but to read its files. */
	capabilities_confine(true);
	prctl(PR_SET_NAME, task->window ? "stacktap-pack" : "stacktap-send");
	if (!task->window) {
		sender_run(destination->options, destination->protocol, &destination->spool,
			   socket);
		return EXIT_SUCCESS;
	}

	/* After the fork, the window is this process's own. */
	packer_run((struct profile *)task->window, destination->protocol,
		   destination->options->batch, &destination->spool,
		   &destination->shared_counters->unspooled[task->slot]);
	return EXIT_SUCCESS;
}

static int start(struct worker *worker, struct task task)
{
	AUTO_CLOSE int log_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	struct worker_spec spec = { .main = task_main,
				    .context = &task,
				    .keep = { task.destination->spool.folder, log_fd },
				    .max_memory =
					    task.window ? MAX_PACKER_MEMORY : MAX_SENDER_MEMORY };

	task.log_fd = log_fd;
	worker->deadline = UINT64_MAX;
	worker->stall_timeout = STALL_TIMEOUT;
	return worker_start(worker, &spec);
}

static bool has_ended_by(const struct worker *worker, uint64_t deadline)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	int wait = deadline > now ? (int)howmany(deadline - now, NSEC_PER_MSEC) : 0;

	return !worker->pid || poll(&(struct pollfd){ worker->pidfd, POLLIN, 0 }, 1, wait) > 0;
}

static int start_first_sender(struct destination *destination)
{
	const char *flag = push_protocol_flag(destination->shared_counters->protocol);
	struct problem problem;
	int err = start(&destination->sender, (struct task){ .destination = destination });

	err = err ?: worker_receive(&destination->sender, &problem, sizeof(problem));
	if (err)
		return log_error(err, "%s: cannot start the sender: %m", flag);
	return problem.text[0] ? log_error(-EINVAL, "%s: %s", flag, problem.text) : 0;
}

static int open_destination(struct destination *destination, const struct push_options *options,
			    enum push_protocol protocol)
{
	destination->options = options;
	destination->protocol = protocols[protocol];
	destination->shared_counters = shared_counters_create(protocol);
	if (!destination->shared_counters)
		return -ENOMEM;
	return spool_open(&destination->spool, options, destination->shared_counters) ?:
		       start_first_sender(destination);
}

int push_create(const struct push_options *options, struct push **push)
{
	*push = NULL;
	if (!push_is_wanted(options))
		return 0;

	struct push *new = calloc(1, sizeof(*new));
	int err = 0;

	if (!new)
		return -ENOMEM;
	new->options = *options;
	for (int protocol = 0; !err && protocol < PUSH_PROTOCOLS; protocol++)
		if (options->servers[protocol].url)
			err = open_destination(&new->destinations[protocol], &new->options,
					       protocol);
	if (err) {
		new->is_finished = true;
		push_destroy(new);
		return err;
	}
	*push = new;
	return 0;
}

/* If the new sender cannot be started, the next window tries again. */
static void restart_dead_sender(struct destination *destination)
{
	if (!has_ended_by(&destination->sender, 0))
		return;
	shared_counters_warn(destination->shared_counters, TOPIC_SENDER,
			     "the sender has died; starting another");
	worker_stop(&destination->sender);
	start(&destination->sender, (struct task){ .destination = destination });
}

static void stop_packer(struct destination *destination, size_t slot, const char *cause)
{
	worker_stop(&destination->packers[slot]);

	uint64_t left = atomic_exchange(&destination->shared_counters->unspooled[slot], 0);

	if (left) {
		shared_counters_drop(destination->shared_counters, PUSH_DROP_UNWRITTEN, left,
				     cause);
		sem_post(&destination->shared_counters->wakeup);
	}
}

/* Returns a free slot, or -1. */
static int reap_packers(struct destination *destination)
{
	int vacant = -1;

	for (int slot = 0; slot < MAX_PACKERS; slot++) {
		if (has_ended_by(&destination->packers[slot], 0)) {
			stop_packer(destination, slot,
				    "the process that writes to the spool has died");
			vacant = slot;
		}
	}
	return vacant;
}

/* A server that fails has its own warning. This one is for a server that is merely too slow. */
static void watch_backlog(struct destination *destination)
{
	struct shared_counters *shared_counters = destination->shared_counters;
	int64_t backlog = shared_counters->spooled_bytes;
	bool has_risen = backlog > destination->backlog && !shared_counters->is_failing;

	destination->rises = has_risen ? destination->rises + 1 : 0;
	destination->backlog = backlog;
	if (destination->rises >= RISES_BEFORE_WARNING)
		shared_counters_warn(
			shared_counters, TOPIC_BACKLOG,
			"windows come faster than the server takes them, and %" PRId64
			" KiB wait in the spool; raise --interval, or see --drop-label",
			backlog / (int64_t)KIB);
}

static void submit(struct destination *destination, const struct profile *window, uint64_t samples)
{
	int slot = reap_packers(destination);

	restart_dead_sender(destination);
	watch_backlog(destination);
	if (!samples)
		return;
	if (slot < 0) {
		shared_counters_drop(destination->shared_counters, PUSH_DROP_UNWRITTEN, samples,
				     "the spool's disk does not keep up");
		return;
	}
	destination->shared_counters->unspooled[slot] = samples;
	if (start(&destination->packers[slot],
		  (struct task){ .destination = destination, .window = window, .slot = slot }))
		stop_packer(destination, slot,
			    "cannot start a process; see the limits on their number");
}

void push_submit(struct push *push, const struct profile *profile)
{
	uint64_t samples = push ? count_samples(profile) : 0;

	if (push)
		for_each_destination(destination, push) submit(destination, profile, samples);
}

/* The sender can remove an entry before its packer has counted it. */
static uint64_t at_least_zero(int64_t count)
{
	return MAX(count, 0);
}

bool push_counters(const struct push *push, enum push_protocol protocol,
		   struct push_counters *counters)
{
	const struct shared_counters *shared_counters =
		push ? push->destinations[protocol].shared_counters : NULL;

	*counters = (struct push_counters){};
	if (!shared_counters)
		return false;

	/* Read in the order in which samples move, so as not to miss those that move meanwhile. */
	for (size_t slot = 0; slot < MAX_PACKERS; slot++)
		counters->waiting_samples += shared_counters->unspooled[slot];
	counters->waiting_samples += at_least_zero(shared_counters->spooled_samples);
	counters->waiting_bytes = at_least_zero(shared_counters->spooled_bytes);
	counters->sent_samples = shared_counters->sent;
	for (size_t drop = 0; drop < PUSH_DROPS; drop++)
		counters->dropped_samples[drop] = shared_counters->dropped[drop];
	counters->requests = shared_counters->requests;
	counters->failed_requests = shared_counters->failed_requests;
	return true;
}

/*
 * A packer writes nothing to its socket, so worker_receive() returns when it has ended or stalled.
 */
static void wait_for_packers(struct destination *destination)
{
	for (size_t slot = 0; slot < MAX_PACKERS; slot++)
		if (destination->packers[slot].pid &&
		    worker_receive(&destination->packers[slot], &(char){ 0 }, 1) == -ETIMEDOUT)
			break;
	for (size_t slot = 0; slot < MAX_PACKERS; slot++)
		stop_packer(destination, slot, "they had not reached the spool at the end");
}

static void report_leftovers(const struct push *push, const struct destination *destination)
{
	struct push_counters counters;
	uint64_t dropped = 0;

	push_counters(push, destination - push->destinations, &counters);
	for (size_t drop = 0; drop < PUSH_DROPS; drop++)
		dropped += counters.dropped_samples[drop];
	if (dropped || counters.waiting_samples)
		log_warning("%s: %" PRIu64 " samples were sent, %" PRIu64
			    " were dropped, and %" PRIu64 " wait in %s for the next start",
			    push_protocol_flag(destination->shared_counters->protocol),
			    counters.sent_samples, dropped, counters.waiting_samples,
			    push->options.spool);
}

void push_finish(struct push *push)
{
	if (!push || push->is_finished)
		return;
	push->is_finished = true;
	for_each_destination(destination, push)
	{
		wait_for_packers(destination);
		restart_dead_sender(destination);
		destination->shared_counters->finishing = true;
		sem_post(&destination->shared_counters->wakeup);
	}

	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + push->options.grace;

	for_each_destination(destination, push)
	{
		has_ended_by(&destination->sender, deadline);
		worker_stop(&destination->sender);
		report_leftovers(push, destination);
	}
}

void push_destroy(struct push *push)
{
	if (!push)
		return;
	push_finish(push);
	for_each_destination(destination, push)
	{
		worker_stop(&destination->sender);
		spool_close(&destination->spool);
		shared_counters_destroy(destination->shared_counters);
	}
	free(push);
}
