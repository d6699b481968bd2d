// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/copier.h"

#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/clock.h"
#include "base/util.h"

/* For one file of some tens of megabytes, from a cold disk. */
#define STALL_TIMEOUT (2 * NSEC_PER_SEC)
#define MAX_TIME      (10 * NSEC_PER_SEC)

static int copy_file(void *context, int socket)
{
	const struct file_ref *file = context;
	int source = file_ref_open(file);

	if (source < 0)
		return EXIT_FAILURE;

	int copy = memfd_create("copy", MFD_CLOEXEC);
	off_t done = 0;

	while ((uint64_t)done < file->key.size)
		if (sendfile(copy, source, &done, file->key.size - done) <= 0)
			return EXIT_FAILURE;
	return !file_ref_is_intact(file, source) || socket_send(socket, "", 1, copy);
}

void copier_start(struct copier *copier, struct file_ref *file)
{
	struct worker_spec spec = {
		.main = copy_file, .context = file, .keep = { file->path_fd, -1 }, .max_memory = MIB
	};

	/* Checking a fingerprint would mean parsing the file, so its times have to do. */
	file->fingerprint = 0;
	copier->worker.deadline = clock_ns(CLOCK_MONOTONIC) + MAX_TIME;
	copier->worker.stall_timeout = STALL_TIMEOUT;
	worker_start_watched(&copier->worker, &spec, copier->epoll);
}

void copier_stop(struct copier *copier)
{
	worker_stop_watched(&copier->worker, copier->epoll);
}

int copier_poll(struct copier *copier)
{
	int err = copier->worker.pid ? worker_poll(&copier->worker) : -ECHILD, copy = -1;

	if (err == -EAGAIN)
		return err;
	err = err ?: socket_receive(copier->worker.socket, &(char){ 0 }, 1, &copy);
	copier_stop(copier);
	return err ?: copy < 0 ? -EMFILE : copy;
}
