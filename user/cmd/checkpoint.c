// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/checkpoint.h"

#include <fcntl.h>

#include "base/log.h"
#include "base/os/safe_path.h"
#include "base/text.h"

/*
 * The interval doubles up to 30 s. That leaves 30 s for naming and writing, if a checkpoint is to
 * be at most a minute old.
 */
#define FIRST_INTERVAL (5 * NSEC_PER_SEC)
#define MAX_INTERVAL   (30 * NSEC_PER_SEC)

/* No checkpoint starts this close to the end, so a short capture takes none. */
#define MIN_TIME_LEFT (10 * NSEC_PER_SEC)

/* Returns false if @output gets no checkpoint. */
static bool find_path(const struct output *output, char path[PATH_MAX])
{
	return output_is_profile(output) && !atomic_file_is_direct(output->file) &&
	       snprintf(path, PATH_MAX, "%s.partial", output->path) < PATH_MAX;
}

static int write_one(const struct output *output, const struct capture_result *result)
{
	CLEANUP(outputs_deinit) output_list partial = {};
	char path[PATH_MAX];

	if (!find_path(output, path))
		return 0;

	int err = vector_push(&partial, (struct output){ .path = path, .format = output->format });

	return err ?: outputs_open(&partial) ?: outputs_write(&partial, result);
}

static int write_all(void *context, int fd)
{
	const struct checkpoint *checkpoint = context;
	const struct capture_result *result = NULL;
	int first_error = 0;

	/* Discard log messages, which every checkpoint would repeat. */
	(void)fd;
	dup2(STDIN_FILENO, STDERR_FILENO);

	int err = recorder_take_window(checkpoint->recorder, &result);

	if (err)
		return err == -ENODATA ? 0 : err;
	vector_for_each(output, checkpoint->outputs) {
		err = write_one(output, result);
		first_error = first_error ?: err;
	}
	return first_error;
}

static void schedule(struct checkpoint *checkpoint)
{
	uint64_t next = checkpoint->last + checkpoint->interval;

	checkpoint->timer.deadline = next + MIN_TIME_LEFT < checkpoint->end ? next : LOOP_NEVER;
	checkpoint->interval = MIN(2 * checkpoint->interval, MAX_INTERVAL);
}

static void on_written(void *context, int error)
{
	struct checkpoint *checkpoint = context;

	if (error)
		log_warning_once("cannot write a checkpoint: %s; the capture goes on",
				 safe_path_error(error));
	schedule(checkpoint);
}

/*
 * The subscriber was opened and closed at once, only to end the current slice. It has no result of
 * its own, but the window now holds every sample taken before it.
 */
static void on_named(void *context, int error, const struct capture_result *result)
{
	struct checkpoint *checkpoint = context;

	(void)result;
	checkpoint->cut = NULL;
	checkpoint->has_begun = true;
	checkpoint->async_task =
		(struct async_task){ .work = write_all, .done = on_written, .context = context };
	error = async_task_start(&checkpoint->async_task, checkpoint->loop, -1);
	if (error)
		on_written(checkpoint, error);
}

static int on_timer(void *context, short revents)
{
	struct checkpoint *checkpoint = context;
	struct subscriber_options options = { .done = on_named, .context = checkpoint };

	(void)revents;
	checkpoint->last = clock_ns(CLOCK_MONOTONIC);
	checkpoint->timer.deadline = LOOP_NEVER;

	int err = recorder_open(checkpoint->recorder, &options, &checkpoint->cut);

	if (err)
		on_written(checkpoint, err);
	else
		recorder_close(checkpoint->cut);
	return 0;
}

int checkpoint_start(struct checkpoint *checkpoint, const output_list *outputs, uint64_t duration,
		     struct recorder *recorder, struct loop *loop)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	bool is_wanted = false;

	*checkpoint = (struct checkpoint){
		.outputs = outputs,
		.recorder = recorder,
		.loop = loop,
		.timer = { -1, 0, LOOP_NEVER, on_timer, checkpoint },
		.last = now,
		.interval = FIRST_INTERVAL,
		.end = duration ? now + duration : UINT64_MAX,
	};
	vector_for_each(output, outputs) {
		char path[PATH_MAX];
		int number = find_path(output, path) ? file_set_aside(path) : -EINVAL;

		is_wanted |= number != -EINVAL;
		if (number > 0)
			log_warning("an earlier run has left a checkpoint, which is now %s.%d",
				    path, number);
	}
	schedule(checkpoint);
	return is_wanted ? loop_add(loop, &checkpoint->timer) : 0;
}

void checkpoint_stop(struct checkpoint *checkpoint)
{
	recorder_cancel(TAKE(checkpoint->cut));
	if (checkpoint->loop)
		loop_remove(checkpoint->loop, &checkpoint->timer);
}

static void remove_or_announce(const struct output *output)
{
	AUTO_PLACE struct place place = NO_PLACE;
	char path[PATH_MAX];

	if (!find_path(output, path) || safe_path_find(path, PATH_KEEP_LAST_LINK, &place) ||
	    place.file < 0 || !S_ISREG(place.status.st_mode))
		return;
	if (output->written)
		unlinkat(place.folder, place.name, 0);
	else
		log_plain("The profile as of the last checkpoint is in %s.", path);
}

void checkpoint_end(struct checkpoint *checkpoint)
{
	async_task_cancel(&checkpoint->async_task);
	if (checkpoint->has_begun)
		vector_for_each(output, checkpoint->outputs)
			remove_or_announce(output);
}
