// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/usdt/usdt_probe.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/statfs.h>

#include "base/clock.h"
#include "base/elf/elf_file.h"
#include "base/fs.h"
#include "base/util.h"
#include "symbolize/side_file.h"
#include "user/capture/usdt/probe_links.h"

#define MAX_MEMORY (256 * MIB)

/* Longer than usual: to set a probe, the kernel has to get at every process that maps the file. */
#define PROBE_STALL_TIMEOUT (5 * NSEC_PER_SEC)
#define TIMEOUT		    (60 * NSEC_PER_SEC)

/* Any file may follow any other in a worker, since its broker then sets no probe. */
#define SHARED_KEY 1

/* For all removals that are left at the end. One takes tens of milliseconds. */
#define LAST_WAIT (2 * NSEC_PER_SEC)

enum {
	OPEN_FILE = SIDE_FIRST_FREE_KIND,
	ADD_PLACE, /* the struct probe_place in ->data */
	SET_PROBES,
};

struct probe_reply {
	int64_t error;
	struct go_heap go_heap;
};

/* On a remote file system, the server can refuse a lease, and even closing the file can block. */
static bool is_remote(int fd)
{
	struct statfs system;

	if (fstatfs(fd, &system))
		return true;
	return system.f_type == FUSE_SUPER_MAGIC || system.f_type == NFS_SUPER_MAGIC ||
	       system.f_type == CIFS_SUPER_MAGIC || system.f_type == SMB2_SUPER_MAGIC;
}

/* We poll for a broken lease, so its signal is set to SIGURG, which is ignored by default. */
static int take_lease(int fd)
{
	if (is_remote(fd))
		return -EOPNOTSUPP;
	return fcntl(fd, F_SETSIG, SIGURG) || fcntl(fd, F_SETLEASE, F_RDLCK) ? -errno : 0;
}

/* Sends the link and the lease to the main process. */
static int attach(const struct worker_request *request, const struct probe_place *places,
		  size_t count)
{
	const struct probe_order *order = request->data;
	int no_lease = take_lease(request->opened);

	if (no_lease == -EAGAIN)
		return -ETXTBSY;

	int link = probe_links_create(order->search->program,
				      order->search->meanings < 0 ? -1 : request->fds[1],
				      request->opened, order->pid, places, count);

	return link < 0		   ? link :
	       broker_notify(link) ?:
				     broker_notify(no_lease ? -1 : request->opened);
}

/*
 * A probe in the wrong place corrupts every process that maps the file. So the broker accepts a
 * place only from a worker that has parsed no other file, which might have taken it over. The
 * author of this file gains nothing by a takeover, since its note can name any place anyway.
 */
static int serve(void *context, struct broker_message *message)
{
	static struct probe_place places[MAX_PROBE_PLACES];
	static size_t files_seen, count;
	struct worker_request *request = context;

	switch (message->kind) {
	case OPEN_FILE:
		files_seen++;
		if (request->opened < 0)
			request->opened = reopen_regular(request->fds[0]);
		return request->opened < 0 ? -ENODATA : broker_copy(request->opened);
	case ADD_PLACE:
		if (files_seen != 1)
			return -ERESTART;
		if (count == MAX_PROBE_PLACES)
			return -E2BIG;
		memcpy(&places[count++], message->data, sizeof(*places));
		return BROKER_DONE;
	case SET_PROBES:
		if (files_seen++ != 1 || request->opened < 0)
			return -ERESTART;
		return attach(request, places, count) ?: BROKER_DONE;
	default:
		return -ENOENT;
	}
}

static int tell_broker(struct broker_message *message)
{
	int result = broker_ask(NULL, NULL, message);

	return result == BROKER_DONE ? 0 : result;
}

static int probe_file(const struct probe_search *search, struct probe_findings *findings)
{
	AUTO_CLOSE int fd = broker_ask(NULL, NULL, &(struct broker_message){ .kind = OPEN_FILE });
	struct elf_file *elf;

	if (fd < 0 || elf_file_open(fd, &elf))
		return fd == -EPIPE ? fd : -ENODATA;

	int err = search->find(elf, findings);

	elf_file_close(elf);
	if (err || !findings->places.count)
		return err ?: -ENODATA;
	vector_for_each(place, &findings->places) {
		struct broker_message message = { .kind = ADD_PLACE };

		memcpy(message.data, place, sizeof(*place));
		err = err ?: tell_broker(&message);
	}
	return err ?: tell_broker(&(struct broker_message){ .kind = SET_PROBES });
}

static int work(struct worker_request *request, char_vector *bytes)
{
	struct probe_findings findings = {};
	struct probe_reply reply = {
		.error = probe_file(((struct probe_order *)request->data)->search, &findings)
	};

	reply.go_heap = findings.go_heap;
	vector_deinit(&findings.places);
	return reply.error == -EPIPE ? -EPIPE : vector_assign(bytes, (char *)&reply, sizeof(reply));
}

static const struct worker_type probe_worker = { work, serve, sizeof(struct probe_reply),
						 .max_idle = 1 };

void prober_ask(struct prober *prober, int path_fd, struct probe_order order)
{
	struct worker_request request = { .key = SHARED_KEY,
					  .data = &order,
					  .size = sizeof(order),
					  .fds = { path_fd, order.search->meanings },
					  .timeout = TIMEOUT,
					  .stall_timeout = PROBE_STALL_TIMEOUT,
					  .max_memory = MAX_MEMORY };

	prober->pool.type = &probe_worker;
	prober->pool.epoll = prober->epoll;
	prober->pool.broker_fd = bpf_program__fd(order.search->program);
	prober->order = order;
	prober->path_fd = path_fd;
	prober->is_retry = false;

	/* It cannot fail, since with one request at a time none is queued. */
	worker_pool_submit(&prober->pool, &request);
}

int prober_poll(struct prober *prober, struct usdt_probe *probe)
{
	struct worker_result answer;

	if (!worker_pool_take(&prober->pool, &answer))
		return -EAGAIN;

	CLEANUP(worker_result_deinit) struct worker_result result = answer;
	struct probe_reply reply = { .error = result.error ?: -EPIPE };

	if (result.reply.count == sizeof(reply))
		memcpy(&reply, result.reply.items, sizeof(reply));

	int err = (int)reply.error;

	prober->go_heap = reply.go_heap;

	/* A broker that may have made a link must end, to let go of it. */
	if (err != -ENODATA || result.notices)
		worker_pool_retire(&prober->pool);
	if (err == -ERESTART && !prober->is_retry) {
		prober_ask(prober, prober->path_fd, prober->order);
		prober->is_retry = true;
		return -EAGAIN;
	}
	if (err)
		return err == -EAGAIN || err > 0 ? -EBUSY : err;
	if (result.fds[0] < 0)
		return result.notices ? -EMFILE : -EPIPE;
	*probe = (struct usdt_probe){ take_fd(&result.fds[0]), take_fd(&result.fds[1]) };
	return 0;
}

const char *prober_explain(int error)
{
	if (error == -EACCES || error == -EPERM)
		return "this kernel wants CAP_SYS_ADMIN for uprobes, so run with sudo";
	if (error == -ETXTBSY)
		return "it is open for writing; close it";
	if (error == -ENOSPC)
		return "too many files have such probes; narrow the target";
	if (error == -E2BIG)
		return "it would take too many probes";
	if (error == -ENOEXEC)
		return "its probes have arguments of a form that stacktap cannot read";
	if (error == -ENOKEY)
		return "it lacks the symbols for that; use a build that is not stripped";
	return error == -ETIMEDOUT ? "its file system does not answer" : strerror(-error);
}

bool probe_has_writer_waiting(const struct usdt_probe *probe)
{
	return probe->lease >= 0 && fcntl(probe->lease, F_GETLEASE) != F_RDLCK;
}

static void close_probe(struct usdt_probe *probe)
{
	cleanup_close(&probe->link);
	cleanup_close(&probe->lease);
}

static int close_last(void *probe, int socket)
{
	ssize_t length = read(socket, &(char){ 0 }, 1);

	close_probe(probe);
	return length < 0;
}

/* The process that closes the link last waits tens of milliseconds or more, so a worker does. */
void prober_remove(struct prober *prober, struct usdt_probe probe)
{
	struct worker_spec spec = {
		close_last, &probe, { probe.link, probe.lease }, .max_memory = MAX_MEMORY
	};
	struct worker remover = { .deadline = clock_ns(CLOCK_MONOTONIC) + TIMEOUT,
				  .stall_timeout = TIMEOUT };
	int err = worker_start(&remover, &spec);

	close_probe(&probe);
	if (err || shutdown(remover.socket, SHUT_WR) || vector_push(&prober->removers, remover))
		worker_stop(&remover);
}

void prober_tidy(struct prober *prober)
{
	for (size_t i = prober->removers.count; i--;) {
		struct worker *remover = &prober->removers.items[i];

		if (worker_poll(remover) == -EAGAIN)
			continue;
		worker_stop(remover);
		*remover = prober->removers.items[--prober->removers.count];
	}
}

void prober_deinit(struct prober *prober)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + LAST_WAIT;

	worker_pool_deinit(&prober->pool);
	vector_for_each(remover, &prober->removers) {
		remover->deadline = deadline;
		worker_receive(remover, &(char){ 0 }, 1);
		worker_stop(remover);
	}
	vector_deinit(&prober->removers);
}
