// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/hold.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/os/capability.h"
#include "base/os/worker.h"
#include "base/text.h"
#include "base/util.h"
#include "user/process/file_ref.h"
#include "user/process/open_mapped.h"

#define INIT_PID 1

/* Copying this much takes about a millisecond, for which no samples are read. */
#define MAX_CACHED_COPY (1 * MIB)

struct mount_facts {
	bool is_root;	  /* it is the root of the process whose table was read */
	bool writes_back; /* to a disk, at the latest when it is unmounted */
	bool has_server, is_tmpfs, is_btrfs;
	bool follows_host; /* an umount in another namespace can propagate to it */
};

static struct worker closer;

static bool has_server(const char *type)
{
	static const char *const prefixes[] = { "fuse", "nfs", "cifs",	 "smb",	    "9p",
						"ceph", "afs", "lustre", "virtiofs" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(type, prefixes[i]))
			return true;
	return false;
}

static FILE *open_mountinfo(uint32_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/mountinfo", pid);
	return fopen(path, "re");
}

/* Returns false if @pid does not see that mount. statfs() would ask the file system's server. */
static bool describe_mount(uint32_t pid, uint64_t mount, struct mount_facts *facts)
{
	AUTO_FCLOSE FILE *table = open_mountinfo(pid);
	char point[8], type[16], access[3];
	AUTO_FREE char *line = NULL;
	size_t size;

	while (table && getline(&line, &size, table) > 0) {
		const char *tail = strstr(line, " - ");

		if (strtoull(line, NULL, 10) != mount || !tail ||
		    sscanf(line, "%*s %*s %*s %*s %7s", point) != 1 ||
		    sscanf(tail, " - %15s %*s %2s", type, access) != 2)
			continue;

		bool is_on_disk = strstr(tail, " /dev/") || !strcmp(type, "zfs");
		bool has_peers = strstr(line, " shared:") || strstr(line, " master:");

		/* A service's private /tmp has peers too, but lies on top of the host's. */
		*facts = (struct mount_facts){ .is_root = !strcmp(point, "/"),
					       .writes_back = is_on_disk && !strcmp(access, "rw"),
					       .has_server = has_server(type),
					       .is_tmpfs = !strcmp(type, "tmpfs"),
					       .is_btrfs = !strcmp(type, "btrfs"),
					       .follows_host =
						       has_peers && strcmp(point, "/tmp") != 0 };
		return true;
	}
	return false;
}

static bool is_mounted_for(uint32_t pid, const char *device)
{
	AUTO_FCLOSE FILE *table = open_mountinfo(pid);
	char listed[32];

	while (table && fscanf(table, "%*s %*s %31s%*[^\n]", listed) == 1)
		if (!strcmp(listed, device))
			return true;
	return false;
}

bool device_is_mounted(uint64_t device, uint32_t pid)
{
	char text[32];

	snprintf(text, sizeof(text), "%u:%u", major(device), minor(device));
	return is_mounted_for(pid, text) || is_mounted_for(getpid(), text) ||
	       is_mounted_for(INIT_PID, text);
}

static struct file_status status_of(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
	struct file_status status;

	file_status(fd, &status);
	return status;
}

/* Replaces *@fd with a detached bind. The job's umount would fail until this has returned. */
static int bind_here(int *fd)
{
	int bind = (int)syscall(SYS_open_tree, *fd, "",
				OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);

	if (bind < 0)
		return -errno;
	close(*fd);
	*fd = bind;
	return 0;
}

static int open_namespace(uint32_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/ns/mnt", pid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

/*
 * setns() changes our root and working folders. This checks beforehand that we will be able to
 * restore both, and that doing so cannot wait on a file server.
 */
static bool can_return(int home, int root, int cwd)
{
	static struct mount_facts facts;
	static uint64_t described;
	struct file_status status;

	if (home < 0 || root < 0 || file_status(cwd, &status))
		return false;
	if (status.mount != described)
		describe_mount(getpid(), described = status.mount, &facts);
	return !facts.has_server && capability_is_held(CAP_SYS_CHROOT) && !fchdir(cwd) &&
	       !unshare(CLONE_FS);
}

/*
 * A mount can be bound only from within its namespace. We go there ourselves, for a few system
 * calls: on a busy machine a worker would come too late for a process that lives for milliseconds.
 * Returns -EALREADY if @mount is that namespace's root.
 */
static int bind_there(int *fd, uint64_t mount, uint32_t pid)
{
	AUTO_CLOSE int home = open_namespace(getpid());
	AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
	AUTO_CLOSE int cwd = open("/proc/self/cwd", O_PATH | O_CLOEXEC);
	int there = can_return(home, root, cwd) ? open_namespace(pid) : -1, err = -EPERM;

	if (there >= 0 && !setns(there, CLONE_NEWNS)) {
		err = status_of("/").mount == mount ? -EALREADY : bind_here(fd);

		/* If we went on in another process's namespace, our output could land anywhere. */
		if (setns(home, CLONE_NEWNS) || fchdir(root) || chroot(".") || fchdir(cwd)) {
			log_error_line(-errno, "cannot return to our own mounts: %m");
			_exit(EXIT_FAILURE);
		}
	}
	hold_close(there, HOLD_DETACHED);
	return err;
}

static int bind_anywhere(int *fd, uint64_t mount, uint32_t pid)
{
	int err = bind_here(fd);

	return err == -EINVAL ? bind_there(fd, mount, pid) : err;
}

/* Major number 0 means no disk, except on btrfs and ZFS, which use it although they have disks. */
static bool surely_has_no_disk(const struct file_status *status)
{
	return !major(status->key.device) && !status->can_compress &&
	       access("/sys/module/zfs", F_OK);
}

static bool describe_outside(uint64_t mount, struct mount_facts *facts)
{
	return describe_mount(getpid(), mount, facts) || describe_mount(INIT_PID, mount, facts);
}

/* A process in a chroot does not list the mounts above it. */
static bool describe(uint32_t pid, uint64_t mount, struct mount_facts *facts)
{
	return describe_mount(pid, mount, facts) || describe_outside(mount, facts);
}

/* False in an ordinary container, whose processes can never gain CAP_SYS_ADMIN. */
static bool may_unmount(uint32_t pid)
{
	char path[32], line[256];

	snprintf(path, sizeof(path), "/proc/%u/status", pid);

	AUTO_FCLOSE FILE *status = fopen(path, "re");

	while (status && fgets(line, sizeof(line), status))
		if (starts_with(line, "CapBnd:"))
			return strtoull(line + strlen("CapBnd:"), NULL, 16) >> CAP_SYS_ADMIN & 1;
	return true;
}

/* Whether a mount that @pid sees can go only when that process's mount namespace ends. */
static bool ends_with_namespace(uint32_t pid, uint64_t mount, const struct mount_facts *facts)
{
	struct mount_facts outside;

	/* If the machine has the process's root mounted somewhere else, it is only in a chroot. */
	if (describe_outside(mount, &outside))
		return facts->is_root && outside.is_root;
	return facts->is_root || (!facts->follows_host && !may_unmount(pid));
}

enum hold hold_detach(int *fd, uint32_t pid)
{
	struct file_status status, own_root = status_of("/");
	struct mount_facts facts;

	if (file_status(*fd, &status) || status.mount == own_root.mount)
		return HOLD_LASTING;

	/* Avoid reading a mount table if possible, since a short process can end meanwhile. */
	bool is_lasting = status.key.device == own_root.key.device;
	bool may_bind = is_lasting || surely_has_no_disk(&status) ||
			(describe(pid, status.mount, &facts) && !facts.writes_back);
	int err = may_bind ? bind_anywhere(fd, status.mount, pid) : -EPERM;

	if (!err)
		return is_lasting ? HOLD_LASTING : HOLD_DETACHED;

	/* No table lists a memfd's mount. A memfd has no links, and cannot be unmounted. */
	if (err != -EALREADY && !describe(pid, status.mount, &facts))
		return status.links ? HOLD_BUSY : HOLD_DETACHED;

	/*
	 * A container's volume on a disk has to be written back when the host unmounts that disk.
	 */
	if (err != -EALREADY && ((!facts.is_root && facts.writes_back && !is_lasting) ||
				 !ends_with_namespace(pid, status.mount, &facts)))
		return HOLD_BUSY;
	return is_lasting ? HOLD_LASTING : HOLD_CONTAINER;
}

int hold_copy_cached(int fd, uint32_t pid)
{
	struct file_status before, after;
	struct mount_facts facts;

	if (file_status(fd, &before) || before.key.size > MAX_CACHED_COPY ||
	    !describe(pid, before.mount, &facts) || facts.has_server ||
	    !(facts.is_tmpfs || facts.is_btrfs || major(before.key.device)))
		return -1;

	ssize_t size = (ssize_t)before.key.size;
	AUTO_FREE char *data = malloc(size);
	AUTO_CLOSE int source = open(fd_path(fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	AUTO_CLOSE int copy = memfd_create("copy", MFD_CLOEXEC);

	/* tmpfs does not take RWF_NOWAIT on every kernel, and has no disk to wait for. */
	if (!data ||
	    preadv2(source, &(struct iovec){ data, size }, 1, 0, facts.is_tmpfs ? 0 : RWF_NOWAIT) !=
		    size ||
	    file_status(fd, &after) || after.modified != before.modified ||
	    write(copy, data, size) != size)
		return -1;
	return take_fd(&copy);
}

/*
 * Whether the container whose root folder is @root has ended. The kernel then detaches its mounts
 * from each other, so /proc is no longer a mount point. A container that never mounted /proc always
 * seems to have ended.
 */
static bool is_abandoned(int root)
{
	AUTO_CLOSE int proc = open_cached(root, "/proc");
	struct file_status above, below;

	return proc < 0 || file_status(root, &above) || file_status(proc, &below) ||
	       above.mount == below.mount;
}

bool hold_keeps_too_much(enum hold hold, int root)
{
	return hold == HOLD_CONTAINER ? root < 0 || is_abandoned(root) : hold != HOLD_LASTING;
}

/*
 * The worker must close last. So after each descriptor it waits for a byte, which says that the
 * sender has closed its own copy.
 */
static int close_each(void *context, int socket)
{
	char byte;

	(void)context;
	for (int fd; !socket_receive(socket, &byte, 1, &fd) && read(socket, &byte, 1) == 1;)
		close(fd);
	return EXIT_SUCCESS;
}

static int send_to_closer(int fd)
{
	struct worker_spec job = { .main = close_each, .keep = { -1, -1 }, .max_memory = MIB };

	if (!closer.pid &&
	    (worker_start(&closer, &job) || fcntl(closer.socket, F_SETFL, O_NONBLOCK)))
		return -ECHILD;
	return socket_send(closer.socket, "", 1, fd);
}

void hold_close(int fd, enum hold hold)
{
	struct file_status status;

	if (fd < 0)
		return;

	/* A linked file on a mounted file system closes at once, and frees a busy mount in time. */
	if ((hold == HOLD_LASTING || hold == HOLD_BUSY) && !file_status(fd, &status) &&
	    status.links) {
		close(fd);
		return;
	}

	int err = send_to_closer(fd);

	/* The worker has died, or its socket is full. Stopping it closes what is in the socket. */
	if (err) {
		hold_stop_closer();
		err = send_to_closer(fd);
	}
	close(fd);
	if (err || socket_send(closer.socket, "", 1, -1))
		hold_stop_closer();
}

void hold_stop_closer(void)
{
	worker_stop(&closer);
}
