// SPDX-License-Identifier: BSD-2-Clause
#include "user/history/history.h"

#include "base/clock.h"
#include "base/log.h"
#include "user/history/index.h"
#include "user/profile/format/input.h"

struct loader {
	struct history *history;
	const struct history_options *options;
	const char *folder; /* or NULL */
	json_t *index;
	bool extends_index;
};

/* Leaves @window empty for a file in a folder that cannot be read. */
static int summarize(struct loader *loader, const char *path, const struct stat *status,
		     struct window *window)
{
	const struct history_options *options = loader->options;
	AUTO_PROFILE struct profile *profile = NULL;
	struct read_error error = {};
	int err = profile_load(path, &profile, &error);

	if (!err && profile->time <= 0)
		err = read_failure(&error, "it does not say when it was taken");
	if (err)
		return profile_load_failure(path, err, &error, loader->folder);

	size_t type = profile_default_sample_type(profile);

	err = options->edit ? options->edit(options->context, &profile, &type) : 0;
	err = err ?: window_summarize(window, profile, type, base_name(path), status);
	if (!err && loader->extends_index)
		index_append(loader->folder, window);
	return err;
}

static int add_file(void *context, const char *path, const struct stat *status)
{
	struct loader *loader = context;
	struct time_range range = loader->options->range;
	CLEANUP(window_deinit) struct window window;
	int err = 0;

	if (!window_from_json(&window,
			      json_incref(json_object_get(loader->index, base_name(path)))) ||
	    !window_is_current(&window, status)) {
		window_deinit(&window);
		err = profile_is_outside(path, range) ? 0 :
							summarize(loader, path, status, &window);
	}
	if (err || !window.json || !time_range_overlaps(range, window.time, window.duration))
		return err;
	if (vector_push(&loader->history->windows, window))
		return -ENOMEM;
	window.json = NULL;
	return 0;
}

static int add_path(struct history *history, const char *path,
		    const struct history_options *options)
{
	struct loader loader = { history, .options = options };
	struct stat status = {};

	if (!strcmp(path, "-") || stat(path, &status) || !S_ISDIR(status.st_mode))
		return add_file(&loader, path, &status);

	json_auto_t *index = options->edit ? NULL : index_read(path);

	loader.folder = path;
	loader.index = index;
	loader.extends_index = index && index_is_worthwhile(path);
	return folder_for_each(path, options->filter, add_file, &loader);
}

static int compare_windows(const void *left, const void *right)
{
	const struct window *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: strcmp(a->name, b->name);
}

int history_load(struct history *history, const string_list *paths,
		 const struct history_options *options)
{
	int err = 0;

	vector_for_each(path, paths)
		err = err ?: add_path(history, *path, options);
	vector_sort(&history->windows, compare_windows);
	return err;
}

void history_deinit(struct history *history)
{
	vector_for_each(window, &history->windows)
		window_deinit(window);
	vector_deinit(&history->windows);
}

/* A window that a stop has cut short has too few samples to go by, so it counts as a second. */
static double sure_load(const struct window *window)
{
	return window_is_level(window) || window->duration > (json_int_t)NSEC_PER_SEC ?
		       window_load(window) :
		       (double)window->total;
}

const struct window *history_peak(const struct history *history)
{
	const struct window *peak = NULL;

	vector_for_each(window, &history->windows)
		if (!peak || sure_load(window) > sure_load(peak))
			peak = window;
	return peak;
}
