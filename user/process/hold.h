/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Holds a job's file or folder without making the job's umount fail.
 *
 * Any descriptor, even an O_PATH one, makes umount fail with EBUSY. So we swap it for a detached
 * bind: a private mount of just that file, which is in no namespace. The job can then unmount its
 * own mount, and the file system behind it lives on until we close the bind.
 *
 * A file system that writes back to a disk gets no bind. Its umount would return before the data
 * was written, and a job that went on to copy the disk's image would get a corrupt one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum hold {
	HOLD_LASTING,	/* on the machine's root file system, and keeps no mount busy */
	HOLD_CONTAINER, /* on a mount that ends with its container, and is never unmounted */
	HOLD_DETACHED,	/* its mount can be unmounted, but we keep the file system alive */
	HOLD_BUSY,	/* umount fails; there is no CAP_SYS_ADMIN, or it is a writable disk */
};

/*
 * Swaps the O_PATH descriptor *@fd, which was opened through process @pid, for a detached bind if
 * that is needed and possible. It never waits on a file system.
 */
enum hold hold_detach(int *fd, uint32_t pid);

/*
 * Copies a small regular file into a memfd at once, if it is on tmpfs or in the cache of a local
 * disk. A worker would keep the mount busy for milliseconds. Returns the memfd, or -1.
 */
int hold_copy_cached(int fd, uint32_t pid);

/*
 * Whether such a hold may be the only thing that keeps a mount or a file system alive, once its
 * process has ended. @root is that process's root folder, or -1.
 */
bool hold_keeps_too_much(enum hold hold, int root);

/*
 * Whether the mount table of @pid, of this process or of init lists @device. It is always false
 * where stat() reports another device than the table does, as on btrfs.
 */
bool device_is_mounted(uint64_t device, uint32_t pid);

/* Closes @fd. The last close of a deleted file or a bind can block, so a worker does those. */
void hold_close(int fd, enum hold hold);

/* Ends that worker. Another starts when one is needed. */
void hold_stop_closer(void);
