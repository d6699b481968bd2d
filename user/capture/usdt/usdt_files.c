// SPDX-License-Identifier: BSD-2-Clause
/*
 * A newly mapped file goes to the list of waiting files. The prober (usdt_probe.h) searches one of
 * those at a time, and the files that get a probe move to the list of probed files.
 *
 * The kernel does not report that a file has lost its last user. So each probed file remembers one
 * process that maps it. When that process no longer does, the file becomes "doubtful", and all
 * processes of the target are scanned, a few in each poll. If none of them maps the file, its probe
 * is removed.
 */
#include "user/capture/usdt/usdt_files.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/log.h"
#include "base/recent_set.h"
#include "base/shortage.h"
#include "user/capture/target/filter_guess.h"
#include "user/process/file_ref.h"
#include "user/process/hold.h"
#include "user/process/processes.h"

/* A probed file takes three descriptors, and a waiting file takes one. */
#define MAX_PROBED  128
#define MAX_WAITING 32

/* The most processes that can wait to have their mappings read. */
#define MAX_QUEUED 65536

/*
 * A file or task that has not been seen for this long may be forgotten, and is then searched again.
 */
#define MEMORY_TIME (240 * NSEC_PER_SEC)

/*
 * Limits on the first scan, which delays sampling, and on each later poll, which delays draining.
 */
#define PREPARE_TIME (20 * NSEC_PER_SEC)
#define POLL_TIME    (5 * NSEC_PER_MSEC)

/* A file that is open for writing is tried again later. The wait doubles from try to try. */
#define MIN_RETRY (100 * NSEC_PER_MSEC)
#define MAX_RETRY (60 * NSEC_PER_SEC)

/* How often a file that may be in a job's way is checked for a process that still maps it. */
#define CHECK_INTERVAL (500 * NSEC_PER_MSEC)

struct candidate {
	int fd; /* O_PATH */
	enum hold hold;
	struct file_status status;
	uint32_t user;	    /* a process that has had it mapped, or 0 to keep it for good */
	uint64_t last_used; /* when a process was last seen to map it */
	char name[NAME_MAX + 1];

	struct usdt_probe probe;
	bool is_seen;	  /* since the last sweep */
	bool is_doubtful; /* its probe goes, unless the current scan finds a user */
};

typedef VECTOR(struct candidate) candidate_list;

struct usdt_files {
	const struct filter *filter;
	struct usdt_watch watch;
	struct prober prober;
	candidate_list waiting; /* the prober is working on the first */
	candidate_list probed;
	struct recent_set looked_at; /* files that need not be searched again */

	id_list processes; /* whose mappings are to be read */
	struct recent_set tasks, in_this_scan;
	uint64_t rescan_at, retry; /* when to scan again, or 0; the last wait for that */
	uint64_t aged_at, last_check;
	int bell;
};

static uint64_t hash_file(const struct candidate *file)
{
	return XXH3_64bits(&file->status.key, sizeof(file->status.key));
}

static int enqueue(struct usdt_files *files, uint32_t pid)
{
	id_list *queue = &files->processes;

	if (queue->count == MAX_QUEUED || (queue->count && queue->items[queue->count - 1] == pid))
		return 0;
	eventfd_write(files->bell, 1);
	return vector_push(queue, pid);
}

static void ask_about_first(struct usdt_files *files)
{
	prober_ask(&files->prober, files->waiting.items[0].fd,
		   (struct probe_order){ .search = files->watch.search });
}

static struct candidate *find_inode(const candidate_list *list, const struct file_key *key)
{
	vector_for_each(file, list)
		if (file->status.key.inode == key->inode && file->status.key.device == key->device)
			return file;
	return NULL;
}

/* Takes over @fd. Returns -EAGAIN if too many are waiting. */
static int consider(struct usdt_files *files, int fd, const char *path, uint32_t user)
{
	AUTO_CLOSE int owned = fd;
	struct candidate file = { .user = user,
				  .last_used = clock_ns(CLOCK_MONOTONIC),
				  .is_seen = true };

	if (fd < 0 || file_status(fd, &file.status))
		return 0;

	struct candidate *known = find_inode(&files->probed, &file.status.key);

	if (known) {
		known->user = known->user ? user : 0;
		known->last_used = file.last_used;
		known->is_seen = true;
		known->is_doubtful = false;
		return 0;
	}
	if (files->waiting.count == MAX_WAITING)
		return -EAGAIN;
	if (find_inode(&files->waiting, &file.status.key) ||
	    recent_set_add(&files->looked_at, hash_file(&file)))
		return 0;
	snprintf(file.name, sizeof(file.name), "%s", path);
	if (vector_reserve(&files->waiting, 1))
		return -ENOMEM;

	/* The probe and the lease use this descriptor's mount, so it is detached first. */
	file.hold = hold_detach(&owned, user ?: (uint32_t)getpid());
	file.fd = take_fd(&owned);
	files->waiting.items[files->waiting.count++] = file;
	if (files->waiting.count == 1)
		ask_about_first(files);
	return 0;
}

static int tell_of_mapping(const struct usdt_files *files, uint32_t pid,
			   const struct mapping *mapping)
{
	const struct usdt_watch *watch = &files->watch;

	return watch->on_mapping ? watch->on_mapping(watch->context, pid, mapping) : 0;
}

static int consider_mapping(struct usdt_files *files, uint32_t pid, const struct mapping *mapping)
{
	struct found_file found = open_mapped(&(struct mapped_file){ *mapping, .tid = pid });

	cleanup_close(&found.root);
	return consider(files, found.fd, mapping->backing->path, pid);
}

int usdt_files_mapped(struct usdt_files *files, uint32_t pid, const struct mapping *mapping)
{
	if (!mapping->backing->inode || !filter_guess(files->filter, pid))
		return 0;

	int err = tell_of_mapping(files, pid, mapping) ?: consider_mapping(files, pid, mapping);

	return err == -EAGAIN ? enqueue(files, pid) : err;
}

int usdt_files_sampled(struct usdt_files *files, const struct task_identity *task)
{
	const uint64_t identity[] = { task->pid, task->exec_count, task->cgroup_id,
				      XXH3_64bits(task->process,
						  strnlen(task->process, COMM_SIZE)) };

	if (!task->exe_file ||
	    recent_set_add(&files->tasks, XXH3_64bits(identity, sizeof(identity))))
		return 0;
	return enqueue(files, task->pid);
}

/* Most processes map the same few files, so a scan opens each only once. */
static int scan_process(struct usdt_files *files, uint32_t pid)
{
	CLEANUP(mapping_set_deinit) mapping_set mappings = {};

	mapping_set_read(&mappings, pid);
	vector_for_each(mapping, &mappings) {
		const struct backing *backing = mapping->backing;
		uint64_t hash = XXH3_64bits_withSeed(backing->path, strlen(backing->path),
						     backing->inode ^ backing->device << 32);

		if (backing->inode && tell_of_mapping(files, pid, mapping))
			return -ENOMEM;
		if (!backing->inode || recent_set_has(&files->in_this_scan, hash))
			continue;

		int err = consider_mapping(files, pid, mapping);

		if (err)
			return err == -EAGAIN ? enqueue(files, pid) : err;
		recent_set_add(&files->in_this_scan, hash);
	}
	return 0;
}

/* Marks a process in the queue that is not yet known to be the target's. No pid has this bit. */
#define UNCHECKED (1U << 31)

int usdt_files_rescan(struct usdt_files *files)
{
	AUTO_VECTOR id_list pids = {};
	int err = list_processes(&pids);

	vector_for_each(pid, &pids)
		err = err ?: enqueue(files, *pid | UNCHECKED);
	return err;
}

static int scan_some(struct usdt_files *files)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + POLL_TIME;
	id_list *queue = &files->processes;
	int err = 0;

	while (!err && queue->count && files->waiting.count < MAX_WAITING / 2 &&
	       clock_ns(CLOCK_MONOTONIC) < deadline) {
		uint32_t entry = queue->items[--queue->count], pid = entry & ~UNCHECKED;

		if (entry == pid || filter_guess(files->filter, pid))
			err = scan_process(files, pid);
	}
	if (!queue->count)
		recent_set_deinit(&files->in_this_scan);
	if (!queue->count || files->waiting.count >= MAX_WAITING / 2)
		eventfd_read(files->bell, &(eventfd_t){ 0 });
	else
		eventfd_write(files->bell, 1);
	return err;
}

static void look_again_later(struct usdt_files *files)
{
	if (files->rescan_at)
		return;
	files->retry = MIN(MAX(2 * files->retry, MIN_RETRY), MAX_RETRY);
	files->rescan_at = clock_ns(CLOCK_MONOTONIC) + files->retry;
}

static void take_answer(struct usdt_files *files)
{
	struct candidate file = files->waiting.items[0];
	int err = prober_poll(&files->prober, &file.probe);

	if (err == -EAGAIN)
		return;
	vector_move(files->waiting.items, &files->waiting.count, sizeof(file), 0, 1, NULL, 0);
	if (files->prober.go_heap.cycle_words && files->watch.on_go_heap)
		files->watch.on_go_heap(files->watch.context, &file.status.key,
					&files->prober.go_heap);
	if (!err && (files->probed.count == MAX_PROBED || vector_push(&files->probed, file))) {
		prober_remove(&files->prober, file.probe);
		err = -ENOSPC;
	}
	if (err)
		hold_close(file.fd, file.hold);
	if (err == -ETXTBSY) {
		recent_set_remove(&files->looked_at, hash_file(&file));
		look_again_later(files);
	}

	bool is_quiet = err == -ENODATA || (err == -ETXTBSY && files->retry < NSEC_PER_SEC);

	if (err && !is_quiet)
		log_warning_once("cannot listen for %s in %s: %s", files->watch.search->subject,
				 file.name, prober_explain(err));
	if (files->waiting.count)
		ask_about_first(files);
}

static void let_go(struct usdt_files *files, struct candidate *file)
{
	recent_set_remove(&files->looked_at, hash_file(file));
	hold_close(file->fd, file->hold);
	prober_remove(&files->prober, file->probe);
	*file = files->probed.items[--files->probed.count];
}

/* Catches the writes that no lease reports: there may be none, or the write is under an overlay. */
static bool is_rewritten(const struct candidate *file)
{
	struct file_status now;

	return file_status(file->fd, &now) || now.modified != file->status.modified ||
	       now.key.size != file->status.key.size;
}

static void let_go_of_stale(struct usdt_files *files)
{
	for (size_t i = files->probed.count; i--;) {
		struct candidate *file = &files->probed.items[i];
		bool is_changing = probe_has_writer_waiting(&file->probe) || is_rewritten(file);

		if (is_changing) {
			files->rescan_at = files->retry = 0;
			look_again_later(files);
		}
		if (is_changing || (file->is_doubtful && !files->processes.count))
			let_go(files, file);
	}
	prober_tidy(&files->prober);
}

/*
 * A probe keeps a deleted file's space in use, a mount busy, or an unmounted file system alive.
 * Returns whether @file's may be doing so for no process.
 */
static bool may_be_in_the_way(const struct candidate *file, bool is_due, uint64_t now)
{
	struct file_status status;

	if (!file_status(file->fd, &status) && !status.links)
		return !file->user || is_due || process_is_gone(file->user);
	if (!is_due || !file->user || now - file->last_used < CHECK_INTERVAL)
		return false;
	return file->hold == HOLD_BUSY ||
	       (file->hold == HOLD_DETACHED && !device_is_mounted(status.key.device, file->user));
}

/* Such probes cannot wait for a sweep. They are removed unless a scan finds a user. */
static int doubt_those_in_the_way(struct usdt_files *files)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	bool is_due = now - files->last_check >= CHECK_INTERVAL, has_doubts = false;
	int err = 0;

	files->last_check = is_due ? now : files->last_check;
	vector_for_each(file, &files->probed) {
		if (err || file->is_doubtful || !may_be_in_the_way(file, is_due, now))
			continue;
		file->user = file->user ?: (uint32_t)getpid();
		file->is_doubtful = true;
		recent_set_deinit(&files->in_this_scan);
		err = scan_process(files, file->user);
		has_doubts |= file->is_doubtful;
	}
	return err || !has_doubts ? err : usdt_files_rescan(files);
}

bool usdt_files_has(const struct usdt_files *files, const struct file_key *key)
{
	return find_inode(&files->probed, key);
}

int usdt_files_poll(struct usdt_files *files)
{
	if (files->waiting.count)
		take_answer(files);

	int err = doubt_those_in_the_way(files) ?: scan_some(files);

	let_go_of_stale(files);
	if (err || !files->rescan_at || clock_ns(CLOCK_MONOTONIC) < files->rescan_at)
		return err;
	files->rescan_at = 0;
	return usdt_files_rescan(files);
}

static void forget_the_unused(struct usdt_files *files)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (now - files->aged_at < MEMORY_TIME)
		return;
	files->aged_at = now;
	recent_set_age(&files->looked_at);
	recent_set_age(&files->tasks);
}

/* perf reports neither dlclose() nor a child's inherited mappings, so a sweep reads /proc. */
int usdt_files_sweep(struct usdt_files *files)
{
	bool has_doubts = false;
	int err = 0;

	forget_the_unused(files);
	recent_set_deinit(&files->in_this_scan);
	vector_for_each(file, &files->probed) {
		if (!err && !file->is_seen && file->user)
			err = scan_process(files, file->user);
		file->is_doubtful = !file->is_seen && file->user;
		has_doubts |= file->is_doubtful;
	}
	vector_for_each(file, &files->probed)
		file->is_seen = false;
	return err || !has_doubts ? err : usdt_files_rescan(files);
}

static int finish_work(struct usdt_files *files, uint64_t deadline)
{
	int err = 0;

	while (!err && (files->waiting.count || files->processes.count) &&
	       clock_ns(CLOCK_MONOTONIC) < deadline) {
		worker_pool_wait(&files->prober.pool);
		err = usdt_files_poll(files);
	}
	return err;
}

int usdt_files_prepare(struct usdt_files *files, const string_list *paths)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + PREPARE_TIME;
	AUTO_CLOSE int root = open_root(getpid());

	vector_for_each(path, paths)
		if (consider(files, open_cached(root, *path), *path, 0) == -ENOMEM ||
		    finish_work(files, deadline))
			return -ENOMEM;
	return usdt_files_rescan(files) ?: finish_work(files, deadline);
}

struct usdt_files *usdt_files_create(const struct filter *filter, const struct usdt_watch *watch,
				     int epoll)
{
	struct usdt_files *files = malloc(sizeof(*files));

	if (!files)
		return NULL;
	*files = (struct usdt_files){ .filter = filter,
				      .watch = *watch,
				      .prober = { .epoll = epoll },
				      .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
	if (files->bell < 0)
		shortage_note(-errno);
	if (epoll_ctl(epoll, EPOLL_CTL_ADD, files->bell,
		      &(struct epoll_event){ .events = EPOLLIN }))
		usdt_files_destroy(TAKE(files));
	return files;
}

void usdt_files_destroy(struct usdt_files *files)
{
	if (!files)
		return;
	vector_for_each(file, &files->waiting)
		hold_close(file->fd, file->hold);
	while (files->probed.count)
		let_go(files, files->probed.items);
	prober_deinit(&files->prober);
	vector_deinit(&files->waiting);
	vector_deinit(&files->probed);
	vector_deinit(&files->processes);
	recent_set_deinit(&files->looked_at);
	recent_set_deinit(&files->tasks);
	recent_set_deinit(&files->in_this_scan);
	epoll_ctl(files->prober.epoll, EPOLL_CTL_DEL, files->bell, NULL);
	cleanup_close(&files->bell);
	free(files);
}
