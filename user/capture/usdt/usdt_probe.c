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
#include "user/capture/usdt/usdt_note.h"

#define MAX_MEMORY (256 * MIB)

/* Longer than usual: to set a probe, the kernel has to get at every process that maps the file. */
#define PROBE_STALL_TIMEOUT (5 * NSEC_PER_SEC)
#define TIMEOUT		    (60 * NSEC_PER_SEC)

/* Any file may follow any other in a worker, since its broker then sets no probe. */
#define SHARED_KEY 1

/* For all removals that are left at the end. One takes tens of milliseconds. */
#define LAST_WAIT (2 * NSEC_PER_SEC)

enum {
	OPEN_FILE = BROKER_FIRST_FREE_KIND,
	SET_PROBE, /* at the struct probe_place in ->data */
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

/*
 * Sends the link and the lease to the main process. The link is not destroyed here, because that
 * would disable the probe for every holder.
 */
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
	return broker_notify(bpf_link__fd(link)) ?: broker_notify(no_lease ? -1 : fd);
}

/*
 * A probe in the wrong place corrupts every process that maps the file. So the broker accepts a
 * place only from a worker that has parsed no other file, which might have taken it over. The
 * author of this file gains nothing by a takeover, since its note can name any place anyway.
 */
static int serve(void *context, struct broker_message *message)
{
	static unsigned int files_seen;
	struct worker_request *request = context;
	const struct bpf_program *const *program = request->data;
	struct probe_place place;

	if (message->kind == SET_PROBE) {
		memcpy(&place, message->data, sizeof(place));
		if (files_seen++ != 1 || request->opened < 0)
			return -ERESTART;
		return attach(*program, request->opened, place) ?: BROKER_DONE;
	}
	files_seen++;
	if (request->opened < 0)
		request->opened = reopen_regular(request->fds[0]);
	return request->opened < 0 ? -ENODATA : broker_copy(request->opened);
}

static int probe_file(void)
{
	struct broker_message message = { .kind = OPEN_FILE };
	AUTO_CLOSE int fd = broker_ask(NULL, NULL, &message);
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

	int result = broker_ask(NULL, NULL, &message);

	return result == BROKER_DONE ? 0 : result;
}

/* The reply is 0 or a negative errno. */
static int work(struct worker_request *request, char_vector *reply)
{
	int result = probe_file();

	(void)request;
	return result == -EPIPE ? result : vector_assign(reply, (char *)&result, sizeof(result));
}

static const struct worker_type probe_worker = { work, serve, sizeof(int), .max_idle = 1 };

void prober_ask(struct prober *prober, int path_fd)
{
	struct worker_request request = { .key = SHARED_KEY,
					  .data = &prober->program,
					  .size = sizeof(void *),
					  .fds = { path_fd },
					  .timeout = TIMEOUT,
					  .stall_timeout = PROBE_STALL_TIMEOUT,
					  .max_memory = MAX_MEMORY };

	prober->pool.type = &probe_worker;
	prober->pool.epoll = prober->epoll;
	prober->pool.broker_fd = bpf_program__fd(prober->program);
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
	int err = result.error ?: -EPIPE;

	if (result.reply.count == sizeof(err))
		memcpy(&err, result.reply.items, sizeof(err));

	/* A broker that has made a link must end, to let go of it. */
	if (result.notices || err == -ERESTART)
		worker_pool_retire(&prober->pool);
	if (err == -ERESTART && !prober->is_retry) {
		prober_ask(prober, prober->path_fd);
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

	worker_pool_deinit(&prober->pool);
	vector_for_each(remover, &prober->removers) {
		remover->deadline = deadline;
		worker_receive(remover, &(char){ 0 }, 1);
		worker_stop(remover);
	}
	vector_deinit(&prober->removers);
}
