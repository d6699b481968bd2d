// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/jit/jit_files.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "base/fs.h"
#include "base/text.h"
#include "base/util.h"
#include "user/process/file_ref.h"
#include "user/process/open_mapped.h"

/* Programs, libraries and their roots get three quarters, and sockets and output need some. */
#define SHARE_OF_FDS 8

/* A mount's id is not given out again while we hold something in it, other than by a bind. */
static uint64_t root_key(uint32_t mount, uint64_t inode)
{
	return (uint64_t)mount << 32 | (uint32_t)inode;
}

void jit_holder_init(struct jit_holder *holder, struct processes *processes)
{
	AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
	struct file_status status;
	struct rlimit limit = {};

	file_status(root, &status);
	getrlimit(RLIMIT_NOFILE, &limit);
	*holder = (struct jit_holder){ .processes = processes,
				       .own_root = root_key(status.mount, status.key.inode),
				       .spare_fds = limit.rlim_cur / SHARE_OF_FDS };
}

void jit_holder_deinit(struct jit_holder *holder)
{
	hashmap_deinit(&holder->roots);
}

static bool can_spare(struct jit_holder *holder, size_t fds)
{
	if (holder->spare_fds >= fds)
		return true;
	log_warning_once(
		"too many processes have JIT code, so some is left as [jit]; raise the limit on open files");
	return false;
}

/* Fails if the process has gone, even if another has its pid by now. */
static int open_own_root(const struct process_facts *process, uint32_t tid)
{
	AUTO_CLOSE int fd = open_root(tid);
	struct file_status status;

	if (fd < 0 || file_status(fd, &status) || status.mount != process->root_mount)
		return -ENOENT;
	return take_fd(&fd);
}

/* Closes *@fd if it would keep its mount busy. */
static enum hold detach_or_close(int *fd, uint32_t pid)
{
	enum hold hold = hold_detach(fd, pid);

	if (hold == HOLD_BUSY)
		hold_close(take_fd(fd), hold);
	return hold;
}

/* /tmp is often a mount of its own, which comes off the root when the namespace ends. */
static int add_root(struct jit_holder *holder, const struct process_facts *process, uint64_t key,
		    struct jit_files *files)
{
	uint32_t pid = process->tid;
	AUTO_CLOSE int fd = open_own_root(process, pid);

	if (fd < 0)
		fd = open_own_root(process, pid = process->pid);
	if (fd < 0 || !can_spare(holder, 2))
		return 0;

	struct jit_root *root = files->root = malloc(sizeof(*root));

	if (!root)
		return -ENOMEM;
	*root = (struct jit_root){ key, .holders = 1, .tmp = open_cached(fd, "/tmp") };
	root->fd = take_fd(&fd);
	root->tmp_hold = detach_or_close(&root->tmp, pid);
	root->hold = detach_or_close(&root->fd, pid);
	holder->spare_fds -= 2;

	/* Once a mount is free to go, the next process with this key may have another there. */
	if (root->fd < 0 || root->hold == HOLD_DETACHED || root->tmp_hold == HOLD_DETACHED)
		return 0;
	return hashmap_put_pointer(&holder->roots, key, root);
}

static int find_root(struct jit_holder *holder, const struct process_facts *process,
		     struct jit_files *files)
{
	uint64_t key = root_key(process->root_mount, process->root_inode);

	files->is_in_our_root = key == holder->own_root;
	if (files->is_in_our_root)
		return 0;
	files->root = hashmap_get_pointer(&holder->roots, key);
	if (!files->root)
		return add_root(holder, process, key, files);
	files->root->holders++;
	return 0;
}

/* A JIT maps its dump as if it were code, for the very purpose of being seen to. */
static int find_dump(struct jit_holder *holder, const struct process_facts *process,
		     struct jit_files *files)
{
	CLEANUP(mapping_set_deinit) mapping_set mappings = {};
	int err = processes_copy(holder->processes, process->pid, process->tid, &mappings);
	char name[32];

	snprintf(name, sizeof(name), "jit-%u.dump", process->inner_pid);
	vector_for_each(mapping, &mappings) {
		if (!starts_with(base_name(mapping->backing->path), name) || !can_spare(holder, 1))
			continue;

		struct found_file found = open_mapped(&(struct mapped_file){
			*mapping, process->tid, { process->pid }, .may_have_grown = true });

		cleanup_close(&found.root);
		files->has_dump = found.fd >= 0;
		files->dump_hold = detach_or_close(&found.fd, found.pid);
		files->dump = found.fd;
		files->dump_mapping = *mapping;
		mapping->backing->references += files->has_dump;
		holder->spare_fds -= files->has_dump;
		break;
	}
	return err;
}

int jit_files_find(struct jit_holder *holder, const struct process_facts *process,
		   struct jit_files *files)
{
	int err = files->root ? 0 : find_root(holder, process, files);

	return err || files->has_dump ? err : find_dump(holder, process, files);
}

void jit_files_release(struct jit_holder *holder, struct jit_files *files)
{
	struct jit_root *root = files->root;

	if (files->has_dump) {
		hold_close(files->dump, files->dump_hold);
		backing_release(files->dump_mapping.backing);
		holder->spare_fds++;
	}
	if (root && !--root->holders) {
		if (hashmap_get_pointer(&holder->roots, root->key) == root)
			hashmap_remove(&holder->roots, root->key);
		hold_close(root->fd, root->hold);
		hold_close(root->tmp, root->tmp_hold);
		holder->spare_fds += 2;
		free(root);
	}
	*files = (struct jit_files){};
}

static bool keeps_too_much(int fd, enum hold hold, const struct jit_root *root)
{
	return fd >= 0 && hold_keeps_too_much(hold, root ? root->fd : -1);
}

bool jit_files_are_in_the_way(const struct jit_files *files)
{
	const struct jit_root *root = files->root;
	struct file_status dump;

	if (files->has_dump && (keeps_too_much(files->dump, files->dump_hold, root) ||
				(!file_status(files->dump, &dump) && !dump.links)))
		return true;
	return root && (keeps_too_much(root->fd, root->hold, root) ||
			keeps_too_much(root->tmp, root->tmp_hold, root));
}

void jit_files_locate(const struct jit_files *files, struct jit_whereabouts *where,
		      int fds[JIT_FDS])
{
	const struct jit_copy *map = &files->copies[JIT_PERF_MAP], *dump = &files->copies[JIT_DUMP];
	const struct jit_root *root = files->root;

	where->is_in_our_root = files->is_in_our_root;
	where->has_copy[JIT_PERF_MAP] = map->size;
	where->has_copy[JIT_DUMP] = dump->size;
	fds[JIT_FD_ROOT] = root ? root->fd : -1;
	fds[JIT_FD_MAP] = map->size ? map->fd : root ? MAX(root->tmp, -1) : -1;
	fds[JIT_FD_DUMP] = dump->size ? dump->fd : files->has_dump ? files->dump : -1;
	if (files->has_dump) {
		where->dump_inode = files->dump_mapping.backing->inode;
		snprintf(where->dump_path, sizeof(where->dump_path), "%s",
			 files->dump_mapping.backing->path);
	}
}

static int find_unheld_dump(const struct jit_files *files, uint32_t pid)
{
	struct found_file found = open_mapped(
		&(struct mapped_file){ files->dump_mapping, pid, .may_have_grown = true });

	cleanup_close(&found.root);
	return found.fd;
}

int jit_find_live_map(const struct jit_files *files, uint32_t pid, const struct jit_author *author)
{
	AUTO_CLOSE int root = files->is_in_our_root ? -1 : open_root(pid);
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%u.map", author->pid);
	return root < 0 && !files->is_in_our_root ? -ENOENT : open_cached(root, path);
}

int jit_files_find_unheld(const struct jit_files *files, enum jit_source source, uint32_t pid,
			  const struct jit_author *author)
{
	if (source == JIT_DUMP)
		return files->has_dump && files->dump < 0 ? find_unheld_dump(files, pid) : -ENOENT;
	return files->root && files->root->tmp_hold == HOLD_BUSY ?
		       jit_find_live_map(files, pid, author) :
		       -ENOENT;
}
