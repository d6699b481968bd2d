// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/naming/name_user.h"

#include <sys/mman.h>

#include "base/log.h"
#include "user/capture/config/memory_budget.h"
#include "user/process/files_unwanted.h"

/* For one file. Its DWARF may run to a gigabyte, which takes seconds. */
#define STALL_TIMEOUT (2 * NSEC_PER_SEC)
#define MAX_TIME      (120 * NSEC_PER_SEC)
#define MAX_MEMORY    (4096 * MIB)

/* A worker blocked for longer than a disk takes is left to wait, and the next file begun. */
#define MAX_HOLD_UP (50 * NSEC_PER_MSEC)

/* A build machine can run thousands of programs that are gone at once. */
#define MAX_WARNINGS   10
#define WARNING_PERIOD (600 * NSEC_PER_SEC)

/* Past this many, a path can get a second warning, and be counted again. */
#define MAX_WARNED_PATHS 4096

/* Or a server that hangs would make every slice late. */
#define DOWNLOAD_REST (600 * NSEC_PER_SEC)

/* Some 50,000 frames, where a minute of a busy machine has a few thousand. */
#define MAX_CACHE_SIZE (4 * MIB)

/* The names of a file that has lost its id are of no more use. */
#define MAX_FORGOTTEN_FILES 1024

int user_namer_init(struct user_namer *namer, struct files *files,
		    const struct capture_options *options, int epoll)
{
	bool *flags = mmap(NULL, MAX_NAME_TASKS, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			   -1, 0);

	*namer = (struct user_namer){ .files = files, .options = options };
	if (flags == MAP_FAILED)
		return -ENOMEM;
	namer->were_opened = flags;
	namer->download.urls = options->debuginfod;
	for (size_t i = 0; i < MAX_NAME_TASKS; i++) {
		namer->tasks[i].worker_call.epoll = epoll;
		namer->tasks[i].request.was_opened = &flags[i];
	}
	return 0;
}

static void end_task(struct name_task *task)
{
	worker_call_stop(&task->worker_call);
	vector_deinit(&task->worker_call.reply);
	vector_deinit(&task->wanted);
	task->file = 0;
}

void user_namer_deinit(struct user_namer *namer)
{
	for (size_t i = 0; i < MAX_NAME_TASKS; i++)
		end_task(&namer->tasks[i]);
	user_namer_sum_up(namer, true);
	if (namer->were_opened)
		munmap(namer->were_opened, MAX_NAME_TASKS);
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
	namer->downloads_resume = now + DOWNLOAD_REST;
}

static void check_download_cache(struct user_namer *namer, int err)
{
	char cache[PATH_MAX];

	if (err >= 0 || namer->has_warned_of_cache)
		return;
	namer->has_warned_of_cache = true;
	download_cache_path(cache);
	log_warning(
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

void user_namer_sum_up(struct user_namer *namer, bool is_last)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (!is_last && now - namer->period_began < WARNING_PERIOD)
		return;
	if (namer->unmentioned)
		log_warning("%zu more files could not be read in full", namer->unmentioned);
	namer->warnings = namer->unmentioned = 0;
	namer->period_began = now;
	hashmap_deinit(&namer->warned_devices);
}

static void warn_once(struct user_namer *namer, const struct file_ref *file, int err)
{
	const char *path = file->path;

	if (interner_count(&namer->warned) >= MAX_WARNED_PATHS)
		interner_deinit(&namer->warned);

	size_t known = interner_count(&namer->warned);

	if (path[0] != '/' || (err && is_in_memory(path)) ||
	    interner_add(&namer->warned, path, strlen(path)) != (int)known)
		return;
	namer->unread_files++;
	user_namer_sum_up(namer, false);
	if (err == -ETIMEDOUT && (hashmap_find(&namer->warned_devices, file->key.device) ||
				  hashmap_put(&namer->warned_devices, file->key.device, true)))
		return;
	if (namer->warnings++ >= MAX_WARNINGS)
		namer->unmentioned++;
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

/* Ends the task instead if its file is beyond reach. */
static void start_task(struct user_namer *namer, struct name_task *task)
{
	const struct capture_options *options = namer->options;
	const struct download_source *download = &task->download;
	struct name_request *request = &task->request;
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	uint64_t download_time =
		download->urls && download->deadline > now ? download->deadline - now : 0;

	files_get(namer->files, task->file, &request->file);
	if (!request->file.key.size || files_is_stalled(namer->files, task->file)) {
		warn_once(namer, &request->file, request->file.key.size ? -ETIMEDOUT : -ENOENT);
		end_task(task);
		return;
	}
	request->frames = task->wanted.items;
	request->count = task->wanted.count;
	request->options = (struct symbolizer_options){
		.detail = hashmap_find(&namer->reduced, task->file) ? SYMBOLS_NAMES :
								      options->symbols,
		.search = { .path = request->file.path,
			    .root = request->file.root,
			    .folders = options->debug_folders.items,
			    .folder_count = options->debug_folders.count,
			    .is_copy = request->file.is_copy,
			    .owner = request->file.owner,
			    .group = request->file.group },
		.download = *download,
	};
	*request->was_opened = false;
	task->worker_call.worker.deadline = now + download_time + MAX_TIME;
	task->worker_call.worker.stall_timeout = download_time + STALL_TIMEOUT;
	worker_call_start(
		&task->worker_call,
		&(struct worker_spec){ .main = name_request_run,
				       .context = request,
				       .keep = { request->file.path_fd, request->file.root },
				       .max_memory = memory_for_worker(MAX_MEMORY),
				       .broker = name_request_serve });
}

/* NULL while a worker is getting on with its file, or all tasks are taken. */
static struct name_task *next_task(struct user_namer *namer)
{
	struct name_task *unused = NULL;

	for (struct name_task *task = namer->tasks; task < namer->tasks + MAX_SLICE_TASKS; task++) {
		if (!task->file)
			unused = unused ?: task;
		else if (worker_blocked_for(&task->worker_call.worker) < MAX_HOLD_UP)
			return NULL;
	}
	return unused;
}

int user_namer_ask(struct user_namer *namer, struct name_batch *rest)
{
	for (struct name_task *task; rest->count && (task = next_task(namer));) {
		struct name_batch one = split_file(rest);

		for (size_t i = 0; i < one.count; i++)
			if (!name_cache_has(&namer->cache, one.frames[i].key) &&
			    vector_push(&task->wanted, one.frames[i].key))
				return -ENOMEM;
		if (task->wanted.count) {
			task->file = frame_file(one.frames[0].key);
			task->download = namer->download;
			start_task(namer, task);
		}
	}
	return 0;
}

static struct name_task *free_early_task(struct user_namer *namer)
{
	for (size_t i = MAX_SLICE_TASKS; i < MAX_NAME_TASKS; i++)
		if (!namer->tasks[i].file)
			return &namer->tasks[i];
	return NULL;
}

bool user_namer_has_room(struct user_namer *namer)
{
	return free_early_task(namer);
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
	struct name_task *task = free_early_task(namer);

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
	start_task(namer, task);
	return 0;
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

static bool may_have_asked_too_much(const struct name_request *request, int err)
{
	if (request->options.detail != SYMBOLS_FULL)
		return false;
	if (err == -ETIMEDOUT)
		return *request->was_opened;
	return err == -EPIPE || err == -ENOMEM || err == -EMSGSIZE;
}

/* Once the file has answered, a wait may be for any side file, so its device is not blamed. */
static void note_timeout(struct user_namer *namer, const struct name_task *task)
{
	if (worker_is_stalled(&task->worker_call.worker) && !*task->request.was_opened)
		files_set_stalled(namer->files, task->file);
	else
		files_give_up(namer->files, task->file);
}

static int conclude(struct user_namer *namer, struct name_task *task, int outcome)
{
	struct name_entry last = take_last_entry(&task->worker_call.reply, outcome);
	int failure = last.done.error, err = 0;

	check_download_time(namer, &task->download);
	check_download_cache(namer, last.done.cache_error);
	if (may_have_asked_too_much(&task->request, failure)) {
		err = hashmap_put(&namer->reduced, task->file, true);
		start_task(namer, task);
		return err;
	}
	if (failure == -ETIMEDOUT)
		note_timeout(namer, task);
	if (failure || last.done.fell_back || hashmap_find(&namer->reduced, task->file))
		warn_once(namer, &task->request.file, failure);

	/* Other failures can pass, so a later slice gets to try again. */
	if (!failure || failure == -ENOEXEC)
		err = name_cache_add(&namer->cache, &task->request, &task->worker_call.reply,
				     last.done.is_stripped);
	end_task(task);
	return err;
}

static int poll_task(struct user_namer *namer, struct name_task *task)
{
	int outcome = worker_call_poll(&task->worker_call);

	if (outcome != -EAGAIN)
		return conclude(namer, task, outcome);
	if (files_is_stalled(namer->files, task->file))
		warn_once(namer, &task->request.file, -ETIMEDOUT);
	else if (files_is_closed(namer->files, task->file) && task->request.file.path_fd >= 0)
		warn_once(namer, &task->request.file, -ECANCELED);
	else if (files_is_held(namer->files, task->file))
		return 0;
	end_task(task);
	return 0;
}

int user_namer_poll(struct user_namer *namer)
{
	int err = 0;

	for (size_t i = 0; !err && i < MAX_NAME_TASKS; i++)
		if (namer->tasks[i].file)
			err = poll_task(namer, &namer->tasks[i]);
	return err;
}

bool user_namer_is_busy(const struct user_namer *namer)
{
	for (size_t i = 0; i < MAX_SLICE_TASKS; i++)
		if (namer->tasks[i].file)
			return true;
	return false;
}

/* These have had their one chance to be read, and a later slice may have frames in them. */
static bool cannot_be_read_again(void *files, uint32_t file)
{
	vector_for_each(unwanted, files_unwanted(files))
		if (unwanted->id == file)
			return true;
	return files_is_closed(files, file);
}

/* Starting again costs one slice's naming, which is little beside what it took to fill. */
void user_namer_trim(struct user_namer *namer)
{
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
