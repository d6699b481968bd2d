// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/usdt/usdt_probe.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/statfs.h>

#include "base/clock.h"
#include "base/elf/elf_file.h"
#include "base/fs.h"
#include "base/util.h"
#include "user/capture/usdt/usdt_note.h"

#define MAX_MEMORY (256 * MIB)

/* The kernel has to get at every process that maps the file. */
#define STALL_TIMEOUT (5 * NSEC_PER_SEC)
#define TIMEOUT	      (60 * NSEC_PER_SEC)

/* For all removals that are left at the end. One takes tens of milliseconds. */
#define LAST_WAIT (2 * NSEC_PER_SEC)

enum {
	OPEN_NEXT_FILE = BROKER_FIRST_FREE_KIND, /* the one in the parent's next order */
	SET_PROBE, /* in that file, at the struct probe_place in ->data */
};

/* There, a lease is the server's to refuse, and even closing the file can wait for it. */
static bool is_remote(int fd)
{
	struct statfs system;

	if (fstatfs(fd, &system))
		return true;
	return system.f_type == FUSE_SUPER_MAGIC || system.f_type == NFS_SUPER_MAGIC ||
	       system.f_type == CIFS_SUPER_MAGIC || system.f_type == SMB2_SUPER_MAGIC;
}

/* Its breaking is found by polling, so the signal for that is one that does nothing. */
static int take_lease(int fd)
{
	if (is_remote(fd))
		return -EOPNOTSUPP;
	return fcntl(fd, F_SETSIG, SIGURG) || fcntl(fd, F_SETLEASE, F_RDLCK) ? -errno : 0;
}

/* Sends our parent the link and the lease. Destroying the link would disable it for them too. */
static int attach(const struct bpf_program *program, int fd, struct probe_place place)
{
	int no_lease = take_lease(fd);

	if (no_lease == -EAGAIN)
		return -ETXTBSY;

	struct fd_path path = fd_path(fd);
	struct bpf_uprobe_opts options = { .sz = sizeof(options),
					   .ref_ctr_offset = place.semaphore };
	const struct bpf_link *link =
		bpf_program__attach_uprobe_opts(program, -1, path.text, place.probe, &options);

	if (!link)
		return -errno;
	return socket_send(broker_orders(), "", 1, bpf_link__fd(link)) ?:
		       socket_send(broker_orders(), "", 1, no_lease ? -1 : fd);
}

/*
 * A probe in the wrong place corrupts every process that maps the file. So we take the place only
 * from a worker that has seen no other file, which could have taken it over. Whoever made this
 * one could have put any place in its note anyway.
 */
static int serve(void *context, struct broker_message *message)
{
	static unsigned int files_seen;
	static int fd = -1;
	const struct prober *prober = context;
	struct probe_place place;

	if (message->kind == SET_PROBE) {
		memcpy(&place, message->data, sizeof(place));
		if (files_seen++ != 1 || fd < 0)
			return -ERESTART;
		return attach(prober->program, fd, place) ?: BROKER_DONE;
	}

	AUTO_CLOSE int path_fd = -1;

	cleanup_close(&fd);
	fd = -1;
	if (socket_receive(broker_orders(), &(char){ 0 }, 1, &path_fd))
		return -EPIPE;
	files_seen++;
	fd = reopen_regular(path_fd);
	return fd < 0 ? -ENODATA : broker_copy(fd);
}

static int probe_next_file(void *prober)
{
	struct broker_message message = { .kind = OPEN_NEXT_FILE };
	AUTO_CLOSE int fd = broker_ask(serve, prober, &message);
	struct probe_place place;
	struct elf_file *elf;

	if (fd < 0 || elf_file_open(fd, &elf))
		return fd == -EPIPE ? fd : -ENODATA;

	bool is_found = usdt_note_find(elf, &place);

	elf_file_close(elf);
	if (!is_found)
		return -ENODATA;
	message.kind = SET_PROBE;
	memcpy(message.data, &place, sizeof(place));

	int result = broker_ask(serve, prober, &message);

	return result == BROKER_DONE ? 0 : result;
}

static int find_probes(void *prober, int socket)
{
	int result;

	do
		result = probe_next_file(prober);
	while (result != -EPIPE && !socket_send(socket, &result, sizeof(result), -1));
	return EXIT_FAILURE;
}

static void prober_stop(struct prober *prober)
{
	if (prober->worker.pid)
		epoll_ctl(prober->epoll, EPOLL_CTL_DEL, prober->worker.socket, NULL);
	worker_stop(&prober->worker);
	prober->answers = 0;
}

void prober_ask(struct prober *prober, int path_fd)
{
	struct worker_spec spec = {
		find_probes, prober, { bpf_program__fd(prober->program), -1 }, MAX_MEMORY, serve
	};
	struct worker *worker = &prober->worker;

	prober->path_fd = path_fd;
	if (!worker->pid) {
		if (worker_start(worker, &spec))
			return;
		epoll_ctl(prober->epoll, EPOLL_CTL_ADD, worker->socket,
			  &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
	}
	worker->stall_timeout = STALL_TIMEOUT;
	worker->deadline = clock_ns(CLOCK_MONOTONIC) + TIMEOUT;
	if (socket_send(worker->orders, "", 1, path_fd))
		prober_stop(prober);
}

int prober_poll(struct prober *prober, struct usdt_probe *probe)
{
	struct worker *worker = &prober->worker;
	int err = worker->pid ? worker_poll(worker) : -ECHILD, result;

	if (err == -EAGAIN)
		return err;
	if (!err && recv(worker->socket, &result, sizeof(result), MSG_DONTWAIT) != sizeof(result))
		err = -EPIPE;
	if (!err && result == -ERESTART && prober->answers) {
		prober_stop(prober);
		prober_ask(prober, prober->path_fd);
		return worker->pid ? -EAGAIN : -ECHILD;
	}
	prober->answers++;
	if (!err && result)
		return result == -EAGAIN || result > 0 ? -EBUSY : result;
	err = err ?: socket_receive(worker->orders, &(char){ 0 }, 1, &probe->link);
	if (!err && probe->link < 0)
		err = -EMFILE;
	if (!err)
		socket_receive(worker->orders, &(char){ 0 }, 1, &probe->lease);

	/* A broker that has made a link must end, to let go of it. */
	prober_stop(prober);
	return err;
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

/* Whoever closes the link last does the work, which takes tens of milliseconds at best. */
void prober_remove(struct prober *prober, struct usdt_probe probe)
{
	struct worker_spec spec = {
		close_last, &probe, { probe.link, probe.lease }, MAX_MEMORY, NULL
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

	prober_stop(prober);
	vector_for_each(remover, &prober->removers) {
		remover->deadline = deadline;
		worker_receive(remover, &(char){ 0 }, 1);
		worker_stop(remover);
	}
	vector_deinit(&prober->removers);
}
