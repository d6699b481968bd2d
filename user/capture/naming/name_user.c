// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/naming/name_user.h"

#include <sys/stat.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/log.h"
#include "base/text.h"
#include "user/capture/config/memory_budget.h"
#include "user/process/unwanted_files.h"

/* These limits are for one file. Its DWARF may run to a gigabyte, which takes seconds to read. */
#define MAX_TIME   (120 * NSEC_PER_SEC)
#define MAX_MEMORY (4096 * MIB)

/* Warnings are limited, since a build machine can run thousands of programs that we cannot read. */
#define MAX_WARNINGS   10
#define WARNING_PERIOD (600 * NSEC_PER_SEC)

/* Past this many, a path can get a second warning, and be counted again. */
#define MAX_WARNED_PATHS 4096

/* Skip debuginfod after a timeout, so that a hung server does not delay every slice. */
#define DOWNLOAD_BACKOFF (600 * NSEC_PER_SEC)

/* This holds about 50,000 frames. A minute of a busy machine has a few thousand. */
#define MAX_CACHE_SIZE (4 * MIB)

/* The cache is emptied when this many file ids have expired, since their names are dead weight. */
#define MAX_FORGOTTEN_FILES 1024

void user_namer_init(struct user_namer *namer, struct files *files,
		     const struct capture_options *options, int epoll)
{
	*namer = (struct user_namer){ .files = files,
				      .options = options,
				      .pool = { .type = &name_worker, .epoll = epoll },
				      .download.urls = options->debuginfod };
}

static void end_task(struct name_task *task)
{
	vector_deinit(&task->wanted);
	task->file = 0;
}

void user_namer_deinit(struct user_namer *namer)
{
	worker_pool_deinit(&namer->pool);
	for (size_t i = 0; i < MAX_NAME_TASKS; i++)
		end_task(&namer->tasks[i]);
	user_namer_flush_warnings(namer, true);
	name_cache_deinit(&namer->cache);
	hashmap_deinit(&namer->reduced);
	hashmap_deinit(&namer->warned_devices);
	interner_deinit(&namer->warned);
}

static void allow_downloads(const struct user_namer *namer, struct download_source *download)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (now >= namer->downloads_resume)
		download->deadline = now + namer->options->debuginfod_timeout;
}

void user_namer_begin(struct user_namer *namer)
{
	allow_downloads(namer, &namer->download);
}

static void check_download_time(struct user_namer *namer, const struct download_source *download)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (!download->urls || now <= download->deadline ||
	    namer->downloads_resume > download->deadline)
		return;
	if (!namer->downloads_resume)
		log_warning(
			"the time for debuginfod ran out; raise --debuginfod-timeout if names are missing");
	namer->downloads_resume = now + DOWNLOAD_BACKOFF;
}

static void check_download_cache(int err)
{
	char cache[PATH_MAX];

	if (err >= 0)
		return;
	download_cache_path(cache);
	log_warning_once(
		"cannot write to debuginfod's cache, %s: %s; set DEBUGINFOD_CACHE_PATH to a folder of this user's",
		cache, strerror(-err));
}

static const char *explain(int err)
{
	switch (-err) {
	case ESTALE:
		return "it was overwritten during the capture";
	case ETIMEDOUT:
		return "reading it stalled (said once for each file system)";
	case ENOENT:
		return "it was gone, or out of reach, before it could be opened";
	case ECANCELED:
		return "deleted programs were piling up faster than they could be read";
	case ENOEXEC:
		return "it is not a valid ELF file";
	case ECHILD:
		return "no process could be started to read it";
	case EPIPE:
		return "reading it failed";
	default:
		return strerror(-err);
	}
}

void user_namer_flush_warnings(struct user_namer *namer, bool is_last)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (!is_last && now - namer->period_began < WARNING_PERIOD)
		return;
	if (namer->suppressed)
		log_warning("%zu more files could not be read in full", namer->suppressed);
	namer->warnings = namer->suppressed = 0;
	namer->period_began = now;
	hashmap_deinit(&namer->warned_devices);
}

static void count_unread_file(struct user_namer *namer, const struct file_ref *file, int err)
{
	const char *path = file->path;

	/* Such a file is sound, but only the runtime that has loaded it can name its code. */
	if (err == -ENOEXEC && ends_with(path, ".dll"))
		return;
	if (interner_count(&namer->warned) >= MAX_WARNED_PATHS)
		interner_deinit(&namer->warned);

	size_t known = interner_count(&namer->warned);

	if (path[0] != '/' || (err && is_in_memory(path)) ||
	    interner_add(&namer->warned, path, strlen(path)) != (int)known)
		return;
	namer->unread_files++;
	user_namer_flush_warnings(namer, false);
	if (err == -ETIMEDOUT && (hashmap_find(&namer->warned_devices, file->key.device) ||
				  hashmap_put(&namer->warned_devices, file->key.device, true)))
		return;
	if (namer->warnings++ >= MAX_WARNINGS)
		namer->suppressed++;
	else if (err)
		log_warning("no names for %s: %s", path, explain(err));
	else
		log_warning(
			"cannot read all debug data of %s, so it may lack lines and inlined calls",
			path);
}

/* Takes the frames of the first file off @batch. */
static struct name_batch split_file(struct name_batch *batch)
{
	struct name_batch first = *batch;
	uint32_t file = frame_file(batch->frames[0].key);

	first.count = bisect(i, batch->count, frame_file(batch->frames[i].key) > file);
	batch->frames += first.count;
	batch->count -= first.count;
	return first;
}

/*
 * A file that takes a worker over can give wrong names to the later files of that worker. So files
 * share a worker only if one user could have written them all: they have the same owner, group,
 * file system and root folder, and nobody but the owner may write to them.
 */
static uint64_t worker_key(const struct file_ref *file)
{
	struct file_status status, root = {};

	if (file->path_fd < 0 || file_status(file->path_fd, &status) ||
	    status.mode & (S_IWGRP | S_IWOTH) ||
	    (file->root >= 0 && file_status(file->root, &root)))
		return WORKER_ALONE;

	const uint64_t identity[] = { status.owner,    status.group,   status.key.device,
				      root.key.device, root.key.inode, root.mount };

	return XXH3_64bits(identity, sizeof(identity));
}

/* The pool must have room. If the file is out of reach, this ends the task instead. */
static int start_task(struct user_namer *namer, struct name_task *task, bool is_urgent)
{
	const struct capture_options *options = namer->options;
	const struct download_source *download = &task->download;
	struct name_request *request = &task->request;
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	uint64_t download_time =
		download->urls && download->deadline > now ? download->deadline - now : 0;
	enum symbol_detail detail =
		hashmap_find(&namer->reduced, task->file) ? SYMBOLS_NAMES : options->symbols;

	files_get_to_read(namer->files, task->file,
			  detail == SYMBOLS_FULL ? COPY_WHOLE : COPY_SYMBOLS, &request->file);
	if (!request->file.key.size || files_is_stalled(namer->files, task->file)) {
		count_unread_file(namer, &request->file,
				  request->file.key.size ? -ETIMEDOUT : -ENOENT);
		end_task(task);
		return 0;
	}
	request->frames = task->wanted.items;
	request->count = task->wanted.count;
	request->options = (struct symbolizer_options){
		.detail = detail,
		.search = { .path = request->file.path,
			    .root = request->file.root,
			    .folders = options->debug_folders.items,
			    .folder_count = options->debug_folders.count,
			    .is_copy = request->file.is_copy,
			    .owner = request->file.owner,
			    .group = request->file.group },
		.download = *download,
	};

	size_t frames_size = request->count * sizeof(*request->frames);
	AUTO_FREE char *data = malloc(sizeof(*request) + frames_size);

	if (!data)
		return -ENOMEM;
	memcpy(mempcpy(data, request, sizeof(*request)), request->frames, frames_size);

	struct worker_request order = { .id = task - namer->tasks,
					.key = worker_key(&request->file),
					.data = data,
					.size = sizeof(*request) + frames_size,
					.fds = { request->file.path_fd, request->file.root,
						 request->file.debug_copy },
					.timeout = download_time + MAX_TIME,
					.stall_timeout = download_time + DEFAULT_STALL_TIMEOUT,
					.max_memory = memory_for_worker(MAX_MEMORY),
					.is_urgent = is_urgent };

	return worker_pool_submit(&namer->pool, &order);
}

static struct name_task *free_task(struct user_namer *namer, bool is_early)
{
	size_t end = is_early ? MAX_NAME_TASKS : MAX_SLICE_TASKS;

	for (size_t i = is_early ? MAX_SLICE_TASKS : 0; i < end; i++)
		if (!namer->tasks[i].file)
			return worker_pool_has_room(&namer->pool, is_early) ? &namer->tasks[i] :
									      NULL;
	return NULL;
}

int user_namer_ask(struct user_namer *namer, struct name_batch *rest)
{
	for (struct name_task *task; rest->count && (task = free_task(namer, false));) {
		struct name_batch one = split_file(rest);

		for (size_t i = 0; i < one.count; i++)
			if (!name_cache_has(&namer->cache, one.frames[i].key) &&
			    vector_push(&task->wanted, one.frames[i].key))
				return -ENOMEM;
		if (task->wanted.count) {
			task->file = frame_file(one.frames[0].key);
			task->download = namer->download;
			if (start_task(namer, task, false))
				return -ENOMEM;
		}
	}
	return 0;
}

bool user_namer_has_room(struct user_namer *namer)
{
	return free_task(namer, true);
}

bool user_namer_is_reading(const struct user_namer *namer, uint32_t file)
{
	for (size_t i = 0; i < MAX_NAME_TASKS; i++)
		if (namer->tasks[i].file == file)
			return true;
	return false;
}

static int compare_frames(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

int user_namer_ask_early(struct user_namer *namer, frame_list *frames, bool in_a_hurry)
{
	struct name_task *task = free_task(namer, true);

	vector_sort(frames, compare_frames);
	vector_for_each(frame, frames)
		if ((frame == frames->items || *frame != frame[-1]) &&
		    !name_cache_has(&namer->cache, *frame) && vector_push(&task->wanted, *frame))
			return -ENOMEM;
	if (!task->wanted.count)
		return 0;
	task->file = frame_file(task->wanted.items[0]);
	task->download = namer->download;
	allow_downloads(namer, &task->download);
	if (in_a_hurry && namer->options->symbols == SYMBOLS_FULL &&
	    hashmap_put(&namer->reduced, task->file, true))
		return -ENOMEM;
	return start_task(namer, task, true);
}

static struct name_entry take_last_entry(char_vector *report, int err)
{
	struct name_entry last = { ENTRY_DONE, .done.error = err ?: -EMSGSIZE };

	if (report->items && report->count >= sizeof(last)) {
		report->count -= sizeof(last);
		memcpy(&last, report->items + report->count, sizeof(last));
	}
	return last;
}

static bool may_have_asked_too_much(const struct name_request *request, int err, bool was_read)
{
	if (request->options.detail != SYMBOLS_FULL)
		return false;
	if (err == -ETIMEDOUT)
		return was_read;
	return err == -EPIPE || err == -ENOMEM || err == -EMSGSIZE;
}

static int handle_result(struct user_namer *namer, struct worker_result *result)
{
	struct name_task *task = &namer->tasks[result->id];
	struct name_entry last = take_last_entry(&result->reply, result->error);
	int failure = last.done.error, err = 0;
	bool was_read = result->notices;

	/* After a failure, libdw may not have let go of all its memory and files. */
	if (!result->error && (failure == -ENOMEM || last.done.fell_back))
		worker_pool_retire(&namer->pool);
	check_download_time(namer, &task->download);
	check_download_cache(last.done.cache_error);
	if (may_have_asked_too_much(&task->request, failure, was_read))
		return hashmap_put(&namer->reduced, task->file, true) ?:
									start_task(namer, task, true);

	/* Once the file has been read from, a stall may be in a debug file on another device. */
	if (result->is_stalled && !was_read)
		files_set_stalled(namer->files, task->file);
	else if (failure == -ETIMEDOUT)
		files_give_up(namer->files, task->file);
	if (failure || last.done.fell_back || hashmap_find(&namer->reduced, task->file))
		count_unread_file(namer, &task->request.file, failure);

	/* Other failures may be temporary. They are not cached, so a later slice tries again. */
	if (!failure || failure == -ENOEXEC)
		err = name_cache_add(&namer->cache, &task->request, &result->reply,
				     last.done.is_stripped);
	end_task(task);

	/* No more requests may come until the next slice. */
	if (result->id >= MAX_SLICE_TASKS && !user_namer_is_busy(namer))
		worker_pool_trim(&namer->pool, 0);
	return err;
}

static void drop_if_file_is_gone(struct user_namer *namer, struct name_task *task)
{
	if (files_is_stalled(namer->files, task->file))
		count_unread_file(namer, &task->request.file, -ETIMEDOUT);
	else if (files_is_closed(namer->files, task->file) && task->request.file.path_fd >= 0)
		count_unread_file(namer, &task->request.file, -ECANCELED);
	else if (files_is_held(namer->files, task->file))
		return;
	worker_pool_cancel(&namer->pool, task - namer->tasks);
	end_task(task);
}

int user_namer_poll(struct user_namer *namer)
{
	struct worker_result result;
	int err = 0;

	while (!err && worker_pool_take(&namer->pool, &result)) {
		err = handle_result(namer, &result);
		worker_result_deinit(&result);
	}
	for (size_t i = 0; i < MAX_NAME_TASKS; i++)
		if (namer->tasks[i].file)
			drop_if_file_is_gone(namer, &namer->tasks[i]);
	return err;
}

bool user_namer_is_busy(const struct user_namer *namer)
{
	for (size_t i = 0; i < MAX_SLICE_TASKS; i++)
		if (namer->tasks[i].file)
			return true;
	return false;
}

/* The names of a closed file stay in the cache, since a later slice may have frames in it. */
static bool cannot_be_read_again(void *files, uint32_t file)
{
	vector_for_each(unwanted, files_unwanted(files))
		if (unwanted->id == file)
			return true;
	return files_is_closed(files, file);
}

/* A full cache is emptied, not aged: that costs only one slice's naming, and is rare. */
void user_namer_trim(struct user_namer *namer, bool is_last)
{
	worker_pool_trim(&namer->pool, is_last ? UINT64_MAX : namer->last_trimmed);
	namer->last_trimmed = clock_ns(CLOCK_MONOTONIC);
	if (name_cache_size(&namer->cache) <= memory_limit(MEMORY_NAME_CACHE, MAX_CACHE_SIZE) &&
	    files_forgotten(namer->files) - namer->forgotten <= MAX_FORGOTTEN_FILES)
		return;
	if (name_cache_filter(&namer->cache, cannot_be_read_again, namer->files))
		return;
	hashmap_deinit(&namer->reduced);
	namer->forgotten = files_forgotten(namer->files);
}

int user_namer_apply(struct user_namer *namer, struct name_batch batch, unnamed_list *stripped)
{
	int err = 0;

	while (!err && batch.count) {
		struct name_batch one = split_file(&batch);
		struct file_ref file;

		files_get(namer->files, frame_file(one.frames[0].key), &file);
		err = name_cache_apply(&namer->cache, &one, file.path, stripped);
	}
	return err;
}
