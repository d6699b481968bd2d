// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/naming/naming.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/log.h"
#include "user/capture/collect/gaps.h"
#include "user/capture/collect/leaf_frames.h"
#include "user/capture/naming/name_kernel.h"
#include "user/capture/naming/name_user.h"

/* A slice gives up this long after its cut. The names that come later still serve later slices. */
#define MAX_WAIT (30 * NSEC_PER_SEC)

/* A stalled worker sends nothing that would wake us, so a timer does. */
#define CHECK_INTERVAL (25 * NSEC_PER_MSEC)

struct slice {
	struct collector collector; /* until the slice is closed, which moves its profile on */
	struct capture_result result;
	struct hashmap_entry *user_frames, *kernel_frames;
	struct name_batch user, kernel;
	struct name_batch user_left; /* that have not been asked about */
	struct runtime_slice runtime_frames;
	bool begun, is_last;
	uint64_t deadline, bpf_notes;
};

struct naming {
	struct naming_tools tools;
	struct user_namer user;
	struct kernel_namer kernel;
	int timer;
	bool timer_is_set;

	struct slice slices[CAPTURE_MAX_BACKLOG]; /* a ring, by number */
	int taken, named, added, first_open;
};

int naming_create(const struct naming_tools *tools, struct naming **naming)
{
	struct naming *new = calloc(1, sizeof(*new));

	if (!new)
		return -ENOMEM;
	*naming = new;
	new->tools = *tools;
	new->kernel.programs = tools->programs;
	new->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (new->timer < 0 || epoll_ctl(tools->epoll, EPOLL_CTL_ADD, new->timer,
					&(struct epoll_event){ .events = EPOLLIN }))
		return log_error(-errno, "cannot make a timer: %m");
	user_namer_init(&new->user, tools->files, tools->options, tools->epoll);
	return 0;
}

static struct slice *slice_at(struct naming *naming, int number)
{
	return &naming->slices[number % CAPTURE_MAX_BACKLOG];
}

static void free_frames(struct slice *slice)
{
	free(TAKE(slice->user_frames));
	free(TAKE(slice->kernel_frames));
	runtime_slice_deinit(&slice->runtime_frames);
}

void naming_destroy(struct naming *naming)
{
	if (!naming)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(naming->slices); i++) {
		collector_deinit(&naming->slices[i].collector);
		free_frames(&naming->slices[i]);
		capture_result_deinit(&naming->slices[i].result);
	}
	user_namer_deinit(&naming->user);
	kernel_namer_deinit(&naming->kernel);
	cleanup_close(&naming->timer);
	free(naming);
}

int naming_backlog(const struct naming *naming)
{
	return naming->added - naming->taken;
}

/* A worker may still be busy with a slice that has given up. */
static bool is_busy(const struct naming *naming)
{
	return user_namer_is_busy(&naming->user) || runtimes_are_busy(naming->tools.runtimes);
}

/* The timer is never read, so once it has gone off it keeps the epoll readable until set again. */
static void set_timer(struct naming *naming)
{
	struct itimerspec when = {};
	bool can_go_on = naming->named < MIN(naming->added, naming->first_open) && !is_busy(naming);

	if (naming->taken < naming->named || can_go_on)
		when.it_value.tv_nsec = 1;
	else if (naming->named < naming->added || is_busy(naming))
		when.it_value.tv_nsec = CHECK_INTERVAL;
	if (when.it_value.tv_nsec || naming->timer_is_set)
		timerfd_settime(naming->timer, 0, &when, NULL);
	naming->timer_is_set = when.it_value.tv_nsec;
}

static int compare_keys(const void *left, const void *right)
{
	return COMPARE(((const struct hashmap_entry *)left)->key,
		       ((const struct hashmap_entry *)right)->key);
}

static struct hashmap_entry *sorted_entries(const struct hashmap *map)
{
	struct hashmap_entry *entries = calloc(map->count + 1, sizeof(*entries));
	size_t count = 0;

	if (!entries)
		return NULL;
	hashmap_for_each(entry, map)
		entries[count++] = *entry;
	qsort(entries, count, sizeof(*entries), compare_keys);
	return entries;
}

void naming_add(struct naming *naming, struct collector *collector, bool may_give_up)
{
	const struct capture_options *options = naming->tools.options;
	uint64_t wait = MAX_WAIT + (options->debuginfod ? options->debuginfod_timeout : 0);

	*slice_at(naming, naming->added) = (struct slice){
		.collector = *collector,
		.result.slice = naming->added,
		.is_last = !may_give_up,
		.deadline = may_give_up ? clock_ns(CLOCK_MONOTONIC) + wait : UINT64_MAX,
		.bpf_notes = naming->tools.programs->notes,
	};
	*collector = (struct collector){};
	naming->first_open = ++naming->added; /* until the poll, for which this asks */
	set_timer(naming);
}

struct collector *naming_collector(struct naming *naming, int slice)
{
	if (slice < naming->named || slice >= naming->added)
		return NULL;

	struct collector *collector = &slice_at(naming, slice)->collector;

	return collector->profile ? collector : NULL;
}

static int close_slice(struct slice *slice)
{
	struct collector *collector = &slice->collector;
	struct profile *profile = collector->profile;

	if (!profile)
		return 0;
	slice->user_frames = sorted_entries(&collector->user_frames);
	slice->kernel_frames = sorted_entries(&collector->kernel_addresses);
	if (!slice->user_frames || !slice->kernel_frames || collector_finish(collector))
		return -ENOMEM;
	slice->user =
		(struct name_batch){ profile, slice->user_frames, collector->user_frames.count };
	slice->kernel = (struct name_batch){ profile, slice->kernel_frames,
					     collector->kernel_addresses.count };
	slice->user_left = slice->user;
	slice->runtime_frames = collector->runtime_frames;
	collector->runtime_frames = (struct runtime_slice){};
	slice->result.stats = collector->stats;
	slice->result.timeline = collector->timeline;
	collector->timeline = (tick_list){};
	slice->result.profile = TAKE(collector->profile);
	collector_deinit(collector);
	return 0;
}

/* Submits as many of @slice's requests as there is room for. */
static int ask(struct naming *naming, struct slice *slice)
{
	if (!slice->begun) {
		slice->begun = true;
		user_namer_begin(&naming->user);
		if (runtimes_ask(naming->tools.runtimes, &slice->runtime_frames))
			return -ENOMEM;
	}
	return user_namer_ask(&naming->user, &slice->user_left);
}

static bool should_give_up(struct naming *naming, const struct slice *slice)
{
	const struct capture_options *options = naming->tools.options;
	bool is_behind = !options->is_one_profile &&
			 (naming->added - naming->named >= CAPTURE_MAX_BACKLOG / 2 ||
			  clock_ns(CLOCK_MONOTONIC) >= slice->deadline);

	if (!is_behind && !(options->is_interrupted && options->is_interrupted(options->context)))
		return false;
	log_warning_once("naming %s, so some frames are left as FILE+0xOFFSET",
			 is_behind ? "has fallen behind" : "was interrupted");
	return true;
}

static int finish(struct naming *naming, struct slice *slice)
{
	AUTO_VECTOR location_list vouched = {};
	int err = close_slice(slice);

	err = err ?: user_namer_apply(&naming->user, slice->user, &slice->result.unnamed);
	err = err ?: kernel_namer_apply(&naming->kernel, &slice->kernel);
	err = err ?: runtimes_name(naming->tools.runtimes, &slice->runtime_frames, &vouched);
	err = err ?: gaps_close(slice->result.profile, &slice->result.timeline, &vouched);
	err = err   ?:
		      leaf_frames_trim(slice->result.profile, &slice->result.timeline,
				       naming->tools.options);
	err = err ?: result_complete(&slice->result);
	if (err < 0)
		return err;
	free_frames(slice);
	bpf_code_forget(naming->tools.programs, slice->bpf_notes);
	naming->named++;
	return 1;
}

static int advance(struct naming *naming, struct slice *slice)
{
	if (naming->named < naming->first_open && (slice->begun || !is_busy(naming))) {
		int err = close_slice(slice) ?: ask(naming, slice);

		if (err || !is_busy(naming))
			return err ?: finish(naming, slice);
	}
	return should_give_up(naming, slice) ? finish(naming, slice) : 0;
}

/* Each call names at most one slice, so that the kernel's buffers are drained in between. */
int naming_poll(struct naming *naming, int first_open)
{
	int err = user_namer_poll(&naming->user) ?: runtimes_poll(naming->tools.runtimes);

	naming->first_open = first_open;
	if (!err && naming->named < naming->added)
		err = advance(naming, slice_at(naming, naming->named));
	set_timer(naming);
	return err;
}

int naming_trim(struct naming *naming)
{
	bool is_last = slice_at(naming, naming->named - 1)->is_last;

	user_namer_trim(&naming->user, is_last);
	user_namer_flush_warnings(&naming->user, is_last);

	/* A worker must not keep the mount of a file that has just been released busy. */
	int err = user_namer_poll(&naming->user);

	set_timer(naming);
	return err;
}

static int add_if_in(uint32_t file, uint64_t frame, frame_list *frames)
{
	return frame_file(frame) == file ? vector_push(frames, frame) : 0;
}

static int gather_frames(const struct collector *collector, uint32_t file, frame_list *frames)
{
	hashmap_for_each(entry, &collector->user_frames)
		if (add_if_in(file, entry->key, frames))
			return -ENOMEM;
	return 0;
}

int naming_name_early(struct naming *naming, struct unwanted_file *file,
		      const struct collector *open, bool in_a_hurry)
{
	bool is_reading = user_namer_is_reading(&naming->user, file->id);

	if (is_reading || file->is_asked || !user_namer_has_room(&naming->user))
		return file->is_asked && !is_reading;

	AUTO_VECTOR frame_list frames = {};
	int err = gather_frames(open, file->id, &frames);

	for (int number = naming->named; number < naming->added; number++) {
		const struct slice *slice = slice_at(naming, number);

		err = err ?: gather_frames(&slice->collector, file->id, &frames);
		for (size_t i = 0; !err && i < slice->user.count; i++)
			err = add_if_in(file->id, slice->user.frames[i].key, &frames);
	}
	file->is_asked = true;
	err = err ?: user_namer_ask_early(&naming->user, &frames, in_a_hurry);
	return err ?: !user_namer_is_reading(&naming->user, file->id);
}

uint64_t naming_unread_files(const struct naming *naming)
{
	return naming->user.unread_files;
}

bool naming_take(struct naming *naming, struct capture_result *result)
{
	struct slice *slice = slice_at(naming, naming->taken);

	*result = (struct capture_result){};
	if (naming->taken == naming->named)
		return false;
	*result = slice->result;
	*slice = (struct slice){};
	naming->taken++;
	set_timer(naming);
	return true;
}
