// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/name_user.h"

#include "base/log.h"
#include "base/text.h"

/* For one file. Its DWARF may run to a gigabyte, which takes seconds. */
#define PATIENCE   (2 * NSEC_PER_SEC)
#define MAX_TIME   (120 * NSEC_PER_SEC)
#define MAX_MEMORY (4096 * MIB)

/* A build machine can run thousands of programs that are gone at once. */
#define MAX_WARNINGS 10

/* Some 50,000 frames, where a minute of a busy machine has a few thousand. */
#define MAX_CACHE_SIZE (4 * MIB)

void user_namer_init(struct user_namer *namer, struct files *files,
		     const struct capture_options *options)
{
	*namer = (struct user_namer){ .files = files, .options = options };
	namer->job.options.search.folders = options->debug_folders.items;
	namer->job.options.search.folder_count = options->debug_folders.count;
	namer->job.options.download.urls = options->debuginfod;
}

void user_namer_deinit(struct user_namer *namer)
{
	name_cache_deinit(&namer->cache);
	hashmap_deinit(&namer->reduced);
	vector_deinit(&namer->wanted);
	interner_deinit(&namer->warned);
}

void user_namer_begin(struct user_namer *namer)
{
	namer->job.options.download.deadline =
		clock_ns(CLOCK_MONOTONIC) + namer->options->debuginfod_timeout;
}

static const char *explain(int err)
{
	switch (-err) {
	case ESTALE:
		return "it was overwritten during the capture";
	case ETIMEDOUT:
		return "reading it stalled";
	case ENOENT:
		return "it was gone, or out of reach, before it could be opened";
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

static void warn_once(struct user_namer *namer, int err)
{
	const char *path = namer->job.file.path;
	size_t known = interner_count(&namer->warned);

	if (namer->is_silent || path[0] != '/' || (err && is_in_memory(path)) ||
	    interner_add(&namer->warned, path, strlen(path)) != (int)known || known >= MAX_WARNINGS)
		return;
	if (err)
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

static bool start_job(struct user_namer *namer, struct errand *errand)
{
	struct name_job *job = &namer->job;
	const struct download_source *download = &job->options.download;
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	uint64_t download_time =
		download->urls && download->deadline > now ? download->deadline - now : 0;
	bool is_reduced = hashmap_find(&namer->reduced, namer->file);

	files_get(namer->files, namer->file, &job->file);
	if (!job->file.key.size || files_is_stalled(namer->files, namer->file)) {
		warn_once(namer, job->file.key.size ? -ETIMEDOUT : -ENOENT);
		return false;
	}
	job->frames = namer->wanted.items;
	job->count = namer->wanted.count;
	job->options.detail = is_reduced ? SYMBOLS_NAMES : namer->options->symbols;
	job->options.search.path = job->file.path;
	job->options.search.root = job->file.root;
	errand->worker.deadline = now + download_time + MAX_TIME;
	errand->worker.patience = download_time + PATIENCE;
	errand_start(errand, &(struct worker_job){ .main = name_job_run,
						   .context = job,
						   .keep = { job->file.path_fd, job->file.root },
						   .max_memory = MAX_MEMORY });
	return true;
}

int user_namer_ask(struct user_namer *namer, struct name_batch *rest, struct errand *errand)
{
	while (rest->count) {
		struct name_batch one = split_file(rest);

		namer->file = frame_file(one.frames[0].key);
		namer->wanted.count = 0;
		for (size_t i = 0; i < one.count; i++)
			if (!name_cache_has(&namer->cache, one.frames[i].key) &&
			    vector_push(&namer->wanted, one.frames[i].key))
				return -ENOMEM;
		if (namer->wanted.count && start_job(namer, errand))
			return 1;
	}
	return 0;
}

static struct name_entry take_last_entry(byte_list *report, int err)
{
	struct name_entry last = { ENTRY_DONE, .done.error = err ?: -EMSGSIZE };

	if (report->items && report->count >= sizeof(last)) {
		report->count -= sizeof(last);
		memcpy(&last, report->items + report->count, sizeof(last));
	}
	return last;
}

static bool may_have_asked_too_much(const struct name_job *job, int err)
{
	return job->options.detail == SYMBOLS_FULL &&
	       (err == -EPIPE || err == -ETIMEDOUT || err == -ENOMEM || err == -EMSGSIZE);
}

int user_namer_conclude(struct user_namer *namer, struct errand *errand, int outcome)
{
	struct name_entry last = take_last_entry(&errand->reply, outcome);
	int err = last.done.error;

	if (may_have_asked_too_much(&namer->job, err))
		return hashmap_put(&namer->reduced, namer->file, true) ?: start_job(namer, errand);
	if (err == -ETIMEDOUT && worker_is_stalled(&errand->worker))
		files_set_stalled(namer->files, namer->file);
	else if (err == -ETIMEDOUT)
		files_give_up(namer->files, namer->file);
	if (err || last.done.fell_back || hashmap_find(&namer->reduced, namer->file))
		warn_once(namer, err);

	/* Other failures can pass, so a later slice gets to try again. */
	if (err && err != -ENOEXEC)
		return 0;
	return name_cache_add(&namer->cache, &namer->job, &errand->reply, last.done.is_stripped);
}

static void sum_up_warnings(struct user_namer *namer)
{
	const struct download_source *download = &namer->job.options.download;

	if (interner_count(&namer->warned) > MAX_WARNINGS) {
		log_warning("%zu more files could not be read in full",
			    interner_count(&namer->warned) - MAX_WARNINGS);
		interner_deinit(&namer->warned);
		namer->is_silent = true;
	}
	if (download->urls && !namer->download_warned &&
	    clock_ns(CLOCK_MONOTONIC) > download->deadline) {
		log_warning(
			"the time for debuginfod ran out; raise --debuginfod-timeout if names are missing");
		namer->download_warned = true;
	}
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
	sum_up_warnings(namer);

	/* Starting again costs one slice's naming, which is little beside what it took to fill. */
	if (name_cache_size(&namer->cache) > MAX_CACHE_SIZE) {
		name_cache_deinit(&namer->cache);
		hashmap_deinit(&namer->reduced);
	}
	return err;
}
