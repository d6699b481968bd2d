// SPDX-License-Identifier: BSD-2-Clause
#include "user/trace/leases.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/util.h"

static int listen_for_writers(struct leases *leases)
{
	sigset_t heard;

	sigemptyset(&heard);
	sigaddset(&heard, SIGIO);
	sigprocmask(SIG_BLOCK, &heard, NULL);
	leases->signals = signalfd(-1, &heard, SFD_CLOEXEC | SFD_NONBLOCK);
	leases->is_listening = leases->signals >= 0;
	return leases->is_listening ? 0 : log_error(-errno, "cannot listen for signals: %m");
}

static int take_lease(const struct plan_file *file)
{
	AUTO_CLOSE int fd = file->probe_count ? reopen_regular(file->fd) : -1;

	return fd < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) ? -1 : take_fd(&fd);
}

static bool has_changed(const struct plan_file *file)
{
	struct stat status;

	return file->probe_count && !fstat(file->fd, &status) &&
	       (status.st_mtim.tv_sec != file->modified.tv_sec ||
		status.st_mtim.tv_nsec != file->modified.tv_nsec);
}

int leases_take(struct leases *leases, const struct plan *plan)
{
	int err = vector_reserve(&leases->fds, plan->files.count) ?: listen_for_writers(leases);

	vector_for_each(file, &plan->files) {
		err = err ?: vector_push(&leases->fds, take_lease(file));
		if (!err && has_changed(file))
			err = log_error(-ESTALE, "%s changed while it was read; try again",
					file->path);
	}
	return err;
}

int leases_find_wanted(const struct leases *leases)
{
	struct signalfd_siginfo signal;

	while (read(leases->signals, &signal, sizeof(signal)) > 0)
		continue;
	vector_for_each(fd, &leases->fds)
		if (*fd >= 0 && fcntl(*fd, F_GETLEASE) == F_UNLCK)
			return (int)(fd - leases->fds.items);
	return -1;
}

void leases_release(struct leases *leases)
{
	vector_for_each(fd, &leases->fds) {
		/* Closing is not enough while a snapshot's process has a copy. */
		if (*fd >= 0)
			fcntl(*fd, F_SETLEASE, F_UNLCK);
		cleanup_close(fd);
	}
	vector_deinit(&leases->fds);
	if (leases->is_listening)
		close(leases->signals);
	leases->is_listening = false;
}
