// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/event_probe.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/statfs.h>

#include "base/clock.h"
#include "base/elf_file.h"
#include "base/fs.h"
#include "base/util.h"
#include "user/capture/event_note.h"

#define MAX_MEMORY (256 * MIB)

/* The kernel has to get at every process that maps the file. */
#define PATIENCE (5 * NSEC_PER_SEC)
#define TIMEOUT	 (60 * NSEC_PER_SEC)

/* For all removals that are left at the end. One takes tens of milliseconds. */
#define LAST_WAIT (2 * NSEC_PER_SEC)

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

/* The link is never destroyed, as that would disable it for our parent too. */
static int attach(const struct bpf_program *program, int path_fd, struct event_probe *probe)
{
	AUTO_CLOSE int fd = reopen_regular(path_fd);
	struct probe_place place;
	struct elf_file *elf;

	if (fd < 0 || elf_file_open(fd, &elf))
		return -ENODATA;

	bool is_found = event_note_find(elf, &place);

	elf_file_close(elf);
	if (!is_found)
		return -ENODATA;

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
	*probe = (struct event_probe){ bpf_link__fd(link), no_lease ? -1 : take_fd(&fd) };
	return 0;
}

/* One that has made a link ends, to let go of it. */
static int serve(void *context, int socket)
{
	const struct prober *prober = context;
	struct event_probe probe = { -1, -1 };
	int result = -ENODATA, path_fd;

	while (result && !socket_receive(socket, &(char){ 0 }, 1, &path_fd)) {
		result = attach(prober->program, path_fd, &probe);
		close(path_fd);
		socket_send(socket, &result, sizeof(result), probe.link);
	}
	socket_send(socket, "", 1, probe.lease);
	return EXIT_SUCCESS;
}

static void prober_stop(struct prober *prober)
{
	if (prober->worker.pid)
		epoll_ctl(prober->epoll, EPOLL_CTL_DEL, prober->worker.socket, NULL);
	worker_stop(&prober->worker);
}

void prober_ask(struct prober *prober, int path_fd)
{
	struct worker_job job = {
		serve, prober, { bpf_program__fd(prober->program), -1 }, MAX_MEMORY
	};
	struct worker *worker = &prober->worker;

	if (!worker->pid) {
		if (worker_start(worker, &job))
			return;
		epoll_ctl(prober->epoll, EPOLL_CTL_ADD, worker->socket,
			  &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
	}
	worker->patience = PATIENCE;
	worker->deadline = clock_ns(CLOCK_MONOTONIC) + TIMEOUT;
	if (socket_send(worker->socket, "", 1, path_fd))
		prober_stop(prober);
}

int prober_poll(struct prober *prober, struct event_probe *probe)
{
	struct worker *worker = &prober->worker;
	int err = worker->pid ? worker_poll(worker) : -ECHILD, result;

	if (err == -EAGAIN)
		return err;
	err = err ?: socket_receive(worker->socket, &result, sizeof(result), &probe->link);
	if (!err && result)
		return result == -EAGAIN ? -EBUSY : result;
	if (!err && probe->link < 0)
		err = -EMFILE;
	if (!err)
		socket_receive(worker->socket, &(char){ 0 }, 1, &probe->lease);
	prober_stop(prober);
	return err;
}

bool probe_has_writer_waiting(const struct event_probe *probe)
{
	return probe->lease >= 0 && fcntl(probe->lease, F_GETLEASE) != F_RDLCK;
}

static void close_probe(struct event_probe *probe)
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
void prober_remove(struct prober *prober, struct event_probe probe)
{
	struct worker_job job = { close_last, &probe, { probe.link, probe.lease }, MAX_MEMORY };
	struct worker remover = { .deadline = clock_ns(CLOCK_MONOTONIC) + TIMEOUT,
				  .patience = TIMEOUT };
	int err = worker_start(&remover, &job);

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
