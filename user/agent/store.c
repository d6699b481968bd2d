// SPDX-License-Identifier: BSD-2-Clause
/*
 * A disk can stall, so all file work runs in a forked async task, one task at a time. A task writes
 * the first window of the queue and then prunes the archive. It works on its own copy of the store,
 * and sends back a struct outcome, from which the parent updates its counters and history.
 */
#include "user/agent/store.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/os/safe_path.h"
#include "user/history/index.h"
#include "user/session/async_task.h"

/* Limits memory, since each queued window is a whole profile. */
#define MAX_WAITING 16

/* A busy disk can take minutes to sync. After that, a new task may find a dead mount replaced. */
#define WRITE_TIMEOUT (300 * NSEC_PER_SEC)

/* Shorter than the time for which a service manager waits before it sends SIGKILL. */
#define SHUTDOWN_TIMEOUT (20 * NSEC_PER_SEC)

struct task {
	const struct capture_result *window; /* or NULL, to prune only */
	uint64_t skip;			     /* sequence numbers of dropped windows to skip */
};

struct outcome {
	struct window_name name;
	struct own_file file; /* zero unless one was written */
	uint64_t bytes;
	struct pruning pruning;
	int prune_error;
};

struct store {
	const struct store_options *options;
	struct loop *loop;
	struct window_counters *counters;

	struct task tasks[MAX_WAITING]; /* the first is the one that is running */
	size_t task_count;
	uint64_t dropped; /* since the last task was queued */

	struct async_task async_task;
	struct outcome outcome;
	struct loop_source timeout;
	bool is_shutting_down;

	struct archive_history history;
	uint64_t began; /* when the history began, by CLOCK_BOOTTIME */

	struct window_name last; /* the name of the latest file */
	uint64_t lost_in_a_row;
	int error, prune_error; /* the latest */
};

static const char *folder_name(const struct store *store)
{
	return store->options->pattern.folder[0] ? store->options->pattern.folder : "./";
}

static uint64_t history_now(const struct store *store)
{
	return store->history.began + clock_ns(CLOCK_BOOTTIME) - store->began;
}

static bool is_out_of_space(int error)
{
	return error == -ENOSPC || error == -EDQUOT;
}

static int write_window(FILE *stream, const void *context)
{
	const struct store *store = context;
	struct view view = view_of(store->tasks[0].window->profile);

	return format_write(stream, store->options->format, &view);
}

static int add_window(struct store *store)
{
	const struct file_pattern *pattern = &store->options->pattern;
	char path[FILE_PATTERN_PATH_SIZE];
	struct stat status;
	int err = archive_add(pattern, &store->outcome.name, write_window, store);

	file_pattern_expand(pattern, store->outcome.name, path);
	if (err || lstat(path, &status))
		return err;
	store->outcome.bytes = status.st_size;
	store->outcome.file = (struct own_file){ timespec_ns(status.st_mtim), history_now(store) };
	if (store->options->format == &pprof_format)
		index_note(pattern->folder, path, store->tasks[0].window->profile);
	return 0;
}

/* Runs twice for each file: in the async task before it prunes, and in the parent afterwards. */
static int remember_file(struct store *store)
{
	return store->outcome.file.written ?
		       vector_push(&store->history.files, store->outcome.file) :
		       0;
}

static void forget_pruned_files(struct store *store)
{
	__auto_type files = &store->history.files;
	size_t gone = bisect(index, files->count,
			     files->items[index].written >= store->outcome.pruning.oldest_own);

	if (gone)
		vector_splice(files, 0, gone, NULL, 0);
}

static void prune(struct store *store)
{
	store->outcome.prune_error =
		remember_file(store) ?:
			archive_prune(&store->options->pattern, &store->options->retention,
				      &store->history, history_now(store), &store->outcome.pruning);
}

/* Runs in the async task's process. If the disk was full, pruning may allow a second try. */
static int do_task(void *context, int fd)
{
	struct store *store = context;
	int err = store->tasks[0].window ? add_window(store) : 0;

	(void)fd;
	prune(store);
	if (is_out_of_space(err) && store->outcome.pruning.removed) {
		err = add_window(store);
		prune(store);
	}
	return err;
}

static const char *explain(int error)
{
	if (error == -ETIMEDOUT)
		return "the disk does not keep up, or does not answer";
	return error == -ECHILD ? "the writer hung or was killed" : safe_path_error(error);
}

/*
 * Logs only the first of consecutive losses with one cause, since the log may be on the same disk.
 */
static void count_loss(struct store *store, int error)
{
	if (error != store->error)
		log_line(LOG_ERROR, "cannot write to %s: %s; windows are lost until %s",
			 folder_name(store), explain(error),
			 is_out_of_space(error) ? "there is room" : "that is mended");
	store->error = error;
	store->lost_in_a_row++;
	store->counters->lost++;
}

static void count_written(struct store *store)
{
	if (store->lost_in_a_row)
		log_plain("Writing to %s again. Windows lost meanwhile: %" PRIu64 ".",
			  folder_name(store), store->lost_in_a_row);
	store->error = 0;
	store->lost_in_a_row = 0;
	store->counters->written++;
	store->counters->bytes_written += store->outcome.bytes;
	store->counters->last_written = clock_ns(CLOCK_REALTIME);
}

static void finish_task(struct store *store, int error)
{
	const struct capture_result *window = store->tasks[0].window;

	if (window && error)
		count_loss(store, error);
	else if (window)
		count_written(store);
	result_release(window);
	store->task_count--;
	memmove(store->tasks, store->tasks + 1, store->task_count * sizeof(*store->tasks));
}

static void start_next(struct store *store)
{
	store->timeout.deadline = LOOP_NEVER;
	while (store->task_count) {
		const struct task *task = &store->tasks[0];

		store->last.sequence += task->skip;
		if (task->window) {
			store->last.sequence++;
			store->last.time = (time_t)(task->window->profile->time / NSEC_PER_SEC);
		}
		store->outcome = (struct outcome){ .name = store->last };

		int err = async_task_start(&store->async_task, store->loop, -1);

		if (!err) {
			store->timeout.deadline = clock_ns(CLOCK_MONOTONIC);
			store->timeout.deadline +=
				store->is_shutting_down ? SHUTDOWN_TIMEOUT : WRITE_TIMEOUT;
			return;
		}
		finish_task(store, err);
	}
}

static void on_task_done(void *context, int error)
{
	struct store *store = context;
	int prune_error = store->outcome.prune_error;

	if (prune_error && !error && prune_error != store->prune_error)
		log_warning("cannot remove old windows from %s: %s", folder_name(store),
			    safe_path_error(prune_error));
	store->prune_error = prune_error;
	store->counters->pruned += store->outcome.pruning.removed;
	remember_file(store);
	forget_pruned_files(store);
	store->last = store->outcome.name;
	finish_task(store, error);
	start_next(store);
}

static int on_timeout(void *context, short revents)
{
	struct store *store = context;

	(void)revents;
	store->timeout.deadline = LOOP_NEVER;

	/*
	 * Wait for the killed task to end before starting another, or tasks stuck on a dead mount
	 * would pile up.
	 */
	if (!store->is_shutting_down) {
		async_task_kill(&store->async_task);
		return 0;
	}
	async_task_cancel(&store->async_task);
	while (store->task_count)
		finish_task(store, -ETIMEDOUT);
	return 0;
}

int store_create(const struct store_options *options, struct loop *loop,
		 struct window_counters *counters, struct store **store)
{
	AUTO_FREE struct store *new = malloc(sizeof(*new));

	if (!new)
		return -ENOMEM;
	*new = (struct store){
		.options = options,
		.loop = loop,
		.counters = counters,
		.history.began = clock_ns(CLOCK_REALTIME),
		.began = clock_ns(CLOCK_BOOTTIME),
		.async_task = { .work = do_task,
				.done = on_task_done,
				.context = new,
				.answer = &new->outcome,
				.answer_size = sizeof(new->outcome) },
		.timeout = { -1, 0, LOOP_NEVER, on_timeout, new },
	};

	int err = archive_inspect(&options->pattern, &new->last.sequence);

	/* Start even if the disk is full, since pruning or the user may free some room. */
	if (err && !is_out_of_space(err))
		return log_error(err, "cannot write to %s: %s; %schange %s", folder_name(new),
				 safe_path_error(err),
				 err == -ENOENT ? "make that folder, or " : "",
				 options->format == &marks_format ? "--marks" : "--output");
	err = loop_add(loop, &new->timeout);
	if (!err)
		*store = TAKE(new);
	return err;
}

void store_destroy(struct store *store)
{
	if (!store)
		return;
	async_task_cancel(&store->async_task);
	loop_remove(store->loop, &store->timeout);
	for (size_t i = 0; i < store->task_count; i++)
		result_release(store->tasks[i].window);
	vector_deinit(&store->history.files);
	free(store);
}

void store_submit(struct store *store, const struct capture_result *window)
{
	/* A task that is already queued will prune. */
	if (!window && store->task_count)
		return;
	if (store->task_count == MAX_WAITING) {
		store->dropped++;
		count_loss(store, -ETIMEDOUT);
		return;
	}
	store->tasks[store->task_count++] =
		(struct task){ window ? result_hold(window) : NULL, store->dropped };
	store->dropped = 0;
	if (store->task_count == 1)
		start_next(store);
}

void store_begin_shutdown(struct store *store)
{
	store->is_shutting_down = true;
	if (store->task_count)
		store->timeout.deadline =
			MIN(store->timeout.deadline, clock_ns(CLOCK_MONOTONIC) + SHUTDOWN_TIMEOUT);
}

bool store_is_idle(const struct store *store)
{
	return !store->task_count;
}

int store_error(const struct store *store)
{
	return store->error;
}
