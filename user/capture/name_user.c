// SPDX-License-Identifier: BSD-2-Clause
/* Each file gets a worker of its own. If that fails it gets another, which is asked for less. */
#include <inttypes.h>

#include "base/cursor.h"
#include "base/log.h"
#include "base/text.h"
#include "base/worker.h"
#include "user/capture/name_batch.h"
#include "user/capture/name_report.h"

/* For one file. Its DWARF may run to a gigabyte, which takes seconds. */
#define PATIENCE	(2 * NSEC_PER_SEC)
#define MAX_TIME	(120 * NSEC_PER_SEC)
#define MAX_MEMORY	(4096 * MIB)
#define MAX_REPORT_SIZE (1024 * MIB)

/* A build machine can run thousands of programs that are gone at once. */
#define MAX_WARNINGS 10

typedef VECTOR(char) byte_list;

struct namer {
	struct files *files;
	struct symbolizer_options options;
	struct interner warned; /* paths */
};

/* Some JITs keep their code in such a file, to map it twice. */
static bool is_in_memory(const char *path)
{
	return starts_with(path, "/memfd:") || starts_with(path, "/dev/") ||
	       starts_with(path, "/SYSV");
}

static int run_job(struct name_job *job, byte_list *report)
{
	const struct download_source *download = &job->options.download;
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	uint64_t download_time =
		download->urls && download->deadline > now ? download->deadline - now : 0;
	struct worker worker = { .deadline = now + download_time + MAX_TIME,
				 .patience = download_time + PATIENCE };
	size_t size = 0;
	int err = worker_start(&worker, &(struct worker_job){ name_job_run,
							      job,
							      { job->file.path_fd, job->file.root },
							      MAX_MEMORY });

	err = err ?: worker_receive(&worker, &size, sizeof(size));
	if (!err && (size < sizeof(struct name_entry) || size > MAX_REPORT_SIZE))
		err = -EMSGSIZE;
	err = err ?: vector_reserve(report, size);
	err = err ?: worker_receive(&worker, report->items, size);
	report->count = err ? 0 : size;
	worker_stop(&worker);
	return err;
}

/* Runs the job, and takes the last entry off its report. */
static struct name_entry ask(struct name_job *job, byte_list *report)
{
	struct name_entry last = { ENTRY_DONE, .done.error = run_job(job, report) };

	if (report->items && report->count >= sizeof(last)) {
		report->count -= sizeof(last);
		memcpy(&last, report->items + report->count, sizeof(last));
	}
	return last;
}

static int name_by_address(const struct name_batch *batch, size_t index, const char *path,
			   uint64_t address, struct profile_source source, bool is_stripped)
{
	char name[NAME_MAX + 32];

	snprintf(name, sizeof(name), "%.*s+0x%" PRIx64, NAME_MAX,
		 *base_name(path) ? base_name(path) : "unnamed", address);
	source.name = source.system_name = name;
	return name_batch_give_up(batch, index, &source,
				  is_stripped ? UNNAMED_IN_STRIPPED_FILE : UNNAMED);
}

static int apply_frame(const struct name_batch *batch, const struct name_entry *entry,
		       struct cursor *strings, const char *path, bool is_stripped)
{
	struct profile_source source = { .line = entry->frame.line,
					 .start_line = entry->frame.start_line };

	source.name = cursor_string(strings);
	source.system_name = cursor_string(strings);
	source.file = cursor_string(strings);
	if (*source.name)
		return name_batch_name(batch, entry->frame.index, &source);
	return name_by_address(batch, entry->frame.index, path, entry->frame.code.function_start,
			       source, is_stripped);
}

static int apply_report(const struct name_batch *batch, const byte_list *report, const char *path,
			bool is_stripped)
{
	struct cursor cursor = cursor_over(report->items, report->count);
	struct name_entry entry;
	int mapping = -EBADMSG, err = 0;

	for (const void *next;
	     !err && cursor.left && (next = cursor_skip(&cursor, sizeof(entry)));) {
		memcpy(&entry, next, sizeof(entry));
		if (entry.kind == ENTRY_MAPPING) {
			struct profile_mapping range = { .start = entry.mapping.start,
							 .limit = entry.mapping.limit,
							 .offset = entry.mapping.offset };

			mapping = profile_add_mapping(batch->profile, range, path,
						      cursor_string(&cursor));
			err = MIN(mapping, 0);
		} else if (mapping >= 0 && entry.frame.index < batch->count) {
			name_batch_place(batch, entry.frame.index, mapping,
					 entry.frame.code.address);
			err = apply_frame(batch, &entry, &cursor, path, is_stripped);
		}
	}
	return err;
}

/* For code that no ELF header accounts for, the offset in the file has to serve as the address. */
static int name_the_rest(const struct name_batch *batch, const char *path)
{
	static const struct profile_source jit = { .name = "[jit]", .system_name = "[jit]" };
	static const struct profile_source no_source;
	static const struct profile_mapping whole_file = { .limit = FRAME_MAX_OFFSET + 1 };
	int mapping = -ENOENT, err = 0;

	for (size_t i = 0; !err && i < batch->count; i++) {
		uint64_t offset = frame_offset(batch->frames[i].key);

		if (batch->profile->locations.items[batch->frames[i].number].line_count)
			continue;
		if (mapping < 0)
			mapping = profile_add_mapping(batch->profile, whole_file, path, "");
		if (mapping < 0)
			return mapping;
		name_batch_place(batch, i, mapping, offset);
		if (is_in_memory(path))
			err = name_batch_name(batch, i, &jit);
		else
			err = name_by_address(batch, i, path, offset, no_source, false);
	}
	return err;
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
	case EPIPE:
		return "reading it failed";
	default:
		return strerror(-err);
	}
}

/* Asks for less, if need be, until something comes of it. */
static struct name_entry get_report(struct name_job *job, byte_list *report)
{
	struct name_entry last = ask(job, report);
	int err = last.done.error;

	if (job->options.detail != SYMBOLS_FULL ||
	    (err != -EPIPE && err != -ETIMEDOUT && err != -ENOMEM && err != -EMSGSIZE))
		return last;
	job->options.detail = SYMBOLS_NAMES;
	last = ask(job, report);
	last.done.fell_back = true;
	return last;
}

static void warn_once(struct namer *namer, const char *path, const struct name_entry *last)
{
	size_t known = interner_count(&namer->warned);

	if ((!last->done.error && !last->done.fell_back) || path[0] != '/' ||
	    (last->done.error && is_in_memory(path)) ||
	    interner_add(&namer->warned, path, strlen(path)) != (int)known || known >= MAX_WARNINGS)
		return;
	if (last->done.error)
		log_warning("no names for %s: %s", path, explain(last->done.error));
	else
		log_warning(
			"cannot read all debug data of %s, so it may lack lines and inlined calls",
			path);
}

static int name_file(struct namer *namer, const struct name_batch *batch)
{
	struct name_job job = { .frames = batch->frames,
				.count = batch->count,
				.options = namer->options };
	struct name_entry last = { ENTRY_DONE, .done.error = -ETIMEDOUT };
	uint32_t file = frame_file(batch->frames[0].key);
	AUTO_VECTOR byte_list report = {};

	files_get(namer->files, file, &job.file);
	job.options.search.path = job.file.path;
	job.options.search.root = job.file.root;
	if (!files_is_stalled(namer->files, file))
		last = get_report(&job, &report);
	if (last.done.error == -ETIMEDOUT)
		files_set_stalled(namer->files, file);
	warn_once(namer, job.file.path, &last);

	int err = apply_report(batch, &report, job.file.path, last.done.is_stripped);

	return err ?: name_the_rest(batch, job.file.path);
}

int name_user_frames(struct name_batch batch, struct files *files,
		     const struct capture_options *options)
{
	struct symbolizer_options symbols = {
		.detail = options->symbols,
		.search = { .folders = options->debug_folders.items,
			    .folder_count = options->debug_folders.count },
		.download = { options->debuginfod,
			      clock_ns(CLOCK_MONOTONIC) + options->debuginfod_timeout },
	};
	struct namer namer = { .files = files, .options = symbols };
	int err = 0;

	while (!err && batch.count) {
		struct name_batch one_file = batch;
		uint32_t file = frame_file(batch.frames[0].key);

		one_file.count = bisect(i, batch.count, frame_file(batch.frames[i].key) > file);
		err = name_file(&namer, &one_file);
		batch.frames += one_file.count;
		batch.count -= one_file.count;
	}
	if (interner_count(&namer.warned) > MAX_WARNINGS)
		log_warning("%zu more files could not be read in full",
			    interner_count(&namer.warned) - MAX_WARNINGS);
	interner_deinit(&namer.warned);
	if (symbols.download.urls && clock_ns(CLOCK_MONOTONIC) > symbols.download.deadline)
		log_warning(
			"the time for debuginfod ran out; raise --debuginfod-timeout if names are missing");
	return err;
}
