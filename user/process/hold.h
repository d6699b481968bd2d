/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Holding a job's file or folder without standing in the job's way.
 *
 * Any descriptor, even an O_PATH one, makes umount fail with EBUSY. So we swap it for a detached
 * bind: a private mount of just that file, which is in no namespace. The job's own mount is then
 * free to go, while the file system behind it lives on until we let go.
 *
 * A file system that writes back to a disk gets no bind. Its umount would return before the data
 * was written, and a job that went on to copy the disk's image would get a corrupt one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum hold {
	HOLD_LASTING,	/* the file system stays anyway, and nobody's umount is kept from working */
	HOLD_CONTAINER, /* on a mount that ends with its container, and is never unmounted */
	HOLD_DETACHED,	/* its mount can go, but we keep its file system in memory */
	HOLD_BUSY,	/* its mount cannot go; binds need CAP_SYS_ADMIN */
};

/*
 * Swaps the O_PATH descriptor *@fd, which was opened through process @pid, for a detached bind if
 * that is needed and possible. It never waits on a file system.
 */
enum hold hold_detach(int *fd, uint32_t pid);

/*
 * Whether such a hold, once its process has ended, may be all that keeps a mount or a file system.
 * @root is that process's root folder, or -1.
 */
bool hold_keeps_too_much(enum hold hold, int root);

/*
 * Whether the mount table of @pid, of this process or of init lists @device. It is always false
 * where stat() reports another device than the table does, as on btrfs.
 */
bool device_is_mounted(uint64_t device, uint32_t pid);

/* The last close of a deleted file or an unmounted file system can wait, so a worker does it. */
void hold_close(int fd, enum hold hold);

/* Ends that worker. Another starts when one is needed. */
void hold_stop_closer(void);
