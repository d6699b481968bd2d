// SPDX-License-Identifier: BSD-2-Clause
#include "user/trace/traced_files.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "user/process/file_ref.h"
#include "user/process/open_mapped.h"
#include "user/process/processes.h"

static int listen_for_writers(struct traced_files *files)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGIO);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	files->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	files->is_listening = files->signals >= 0;
	return files->is_listening ? 0 : log_error(-errno, "cannot listen for signals: %m");
}

static int take_lease(const struct plan_file *file)
{
	AUTO_CLOSE int fd = file->probe_count ? reopen_regular(file->fd) : -1;

	return fd < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) ? -1 : take_fd(&fd);
}

static bool is_rewritten(const struct plan_file *file)
{
	struct file_status status;

	return file->probe_count && !file_status(file->fd, &status) &&
	       status.modified != timespec_ns(file->modified);
}

static int hold_file(struct traced_files *files, struct plan_file *file)
{
	struct traced_file *traced = &files->list.items[files->list.count++];
	uint32_t pid = files->pid ?: (uint32_t)getpid();
	struct stat status = {};

	/* The probes and the lease are made through this descriptor, so it is detached first. */
	*traced = (struct traced_file){ file, hold_detach(&file->fd, pid), .user = files->pid };
	traced->lease = take_lease(file);
	if (fstat(file->fd, &status))
		return 0;
	traced->was_linked = status.st_nlink;
	traced->was_mounted =
		traced->hold == HOLD_DETACHED && device_is_mounted(status.st_dev, pid);
	if (is_rewritten(file))
		return log_error(-ESTALE, "%s changed while it was read; try again", file->path);
	return 0;
}

int traced_files_hold(struct traced_files *files, struct plan *plan, uint32_t pid)
{
	int err = vector_reserve(&files->list, plan->files.count) ?: listen_for_writers(files);

	files->pid = pid;
	vector_for_each(file, &plan->files)
		err = err ?: hold_file(files, file);
	return err;
}

const char *traced_files_find_wanted(const struct traced_files *files)
{
	struct signalfd_siginfo signal;

	while (read(files->signals, &signal, sizeof(signal)) > 0)
		continue;
	vector_for_each(traced, &files->list)
		if (traced->lease < 0 ? is_rewritten(traced->file) :
					fcntl(traced->lease, F_GETLEASE) == F_UNLCK)
			return traced->file->path;
	return NULL;
}

/* The kernel grants a write lease only while nobody else has the file open. */
static bool is_open_elsewhere(int lease)
{
	if (lease < 0)
		return false;
	if (fcntl(lease, F_SETLEASE, F_WRLCK))
		return errno == EAGAIN;
	fcntl(lease, F_SETLEASE, F_RDLCK);
	return false;
}

/* On btrfs and overlayfs, /proc and stat() can differ on the device, so the name may stand in. */
static bool is_mapped_by(uint32_t pid, const struct plan_file *file, const struct file_key *key)
{
	CLEANUP(mapping_set_deinit) mapping_set mappings = {};

	mapping_set_read(&mappings, pid);
	vector_for_each(mapping, &mappings) {
		const struct backing *backing = mapping->backing;

		if (same_inode(backing->inode, key->inode) &&
		    (backing->device == key->device ||
		     starts_with(base_name(backing->path), base_name(file->path))))
			return true;
	}
	return false;
}

/* A lease does not see a library that is mapped through an overlay, so /proc is asked as well. */
static bool is_in_use(const struct traced_files *files, struct traced_file *traced,
		      const struct file_key *key)
{
	if (is_open_elsewhere(traced->lease) ||
	    (traced->user && is_mapped_by(traced->user, traced->file, key)))
		return true;
	if (files->pid)
		return false;

	AUTO_VECTOR id_list pids = {};

	if (list_processes(&pids) || !pids.count)
		return true;
	traced->user = 0;
	vector_for_each(pid, &pids)
		if (!traced->user && is_mapped_by(*pid, traced->file, key))
			traced->user = *pid;
	return traced->user;
}

static void close_file(struct traced_file *traced)
{
	/* Closing would not end the lease while a forked process has a copy of the descriptor. */
	if (traced->lease >= 0)
		fcntl(traced->lease, F_SETLEASE, F_UNLCK);
	cleanup_close(&traced->lease);
	traced->lease = -1;
	hold_close(take_fd(&traced->file->fd), traced->hold);
}

void traced_files_close_gone(struct traced_files *files, struct uprobes *uprobes)
{
	struct file_status status;

	vector_for_each(traced, &files->list) {
		if (traced->file->fd < 0 || file_status(traced->file->fd, &status))
			continue;

		bool is_gone =
			(traced->was_linked && !status.links) ||
			(traced->was_mounted && !device_is_mounted(status.key.device, files->pid));

		if (is_gone && !is_in_use(files, traced, &status.key)) {
			uprobes_detach(uprobes, traced->file);
			close_file(traced);
		}
	}
}

void traced_files_close(struct traced_files *files, struct uprobes *uprobes)
{
	uprobes_detach(uprobes, NULL);
	vector_for_each(traced, &files->list)
		close_file(traced);
	vector_deinit(&files->list);
	if (files->is_listening)
		close(files->signals);
	files->is_listening = false;
}
