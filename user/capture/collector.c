// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/collector.h"

#include <errno.h>

#include "user/capture/memory.h"
#include "user/capture/published.h"

static const char *const marker_names[] = {
	[MARKER_TRUNCATED] = PROFILE_TRUNCATED,
	[MARKER_INCOMPLETE] = PROFILE_INCOMPLETE,
	[MARKER_LOST] = PROFILE_LOST,
	[MARKER_USER] = "[user]",
	[MARKER_KERNEL] = PROFILE_KERNEL,
	[MARKER_UNSAMPLED] = "[unsampled]",
	[MARKER_GAP] = PROFILE_GAP,
};

struct stack {
	uint32_t locations[MAX_KERNEL_FRAMES + MAX_WOVEN_FRAMES + 1];
	size_t depth;
};

const char *marker_name(enum marker marker)
{
	return marker_names[marker];
}

int collector_init(struct collector *collector, struct collecting *shared,
		   const string_list *labels)
{
	struct profile *profile =
		mode_new_profile(shared->options->mode, (int64_t)capture_period(shared->options));

	*collector = (struct collector){ .shared = shared, .profile = profile };
	collector->published = label_budget_for(shared->options->max_stacks);
	return profile ? labels_add_user(profile, labels, &collector->user_labels) : -ENOMEM;
}

void collector_deinit(struct collector *collector)
{
	profile_destroy(TAKE(collector->profile));
	hashmap_deinit(&collector->user_frames);
	hashmap_deinit(&collector->kernel_addresses);
	hashmap_deinit(&collector->markers);
	label_budget_deinit(&collector->published);
	vector_deinit(&collector->timeline);
	runtime_slice_deinit(&collector->runtime_frames);
}

/* Returns 1 if the location is new. */
static int push(struct collector *collector, struct hashmap *known, uint64_t key,
		struct stack *stack)
{
	const struct hashmap_entry *entry = hashmap_find(known, key);
	int location = entry ? (int)entry->number : profile_add_location(collector->profile);

	if (location < 0)
		return location;
	stack->locations[stack->depth++] = location;
	return entry ? 0 : hashmap_put(known, key, location) ?: 1;
}

static int name_marker(struct profile *profile, uint32_t location, enum marker marker)
{
	struct profile_source source = { .name = marker_names[marker],
					 .system_name = marker_names[marker] };

	return profile_add_line(profile, location, &source);
}

static int push_marker(struct collector *collector, enum marker marker, struct stack *stack)
{
	int result = push(collector, &collector->markers, marker, stack);

	if (result <= 0)
		return result;
	return name_marker(collector->profile, stack->locations[stack->depth - 1], marker);
}

static int build_stack(struct collector *collector, const struct raw_sample *sample,
		       const struct woven_stack *user, struct stack *stack)
{
	enum stack_status status = user->status;
	int result = 0;

	if (!sample->weight.count)
		return push_marker(collector, MARKER_UNSAMPLED, stack);

	/* All but the first are return addresses. Each key also has to avoid HASHMAP_NO_KEY. */
	for (size_t i = 0; result >= 0 && i < sample->kernel_depth; i++)
		result =
			push(collector, &collector->kernel_addresses,
			     MIN(sample->kernel_addresses[i] - (i > 0), HASHMAP_NO_KEY - 1), stack);
	for (size_t i = 0; result >= 0 && i < user->depth; i++) {
		if (user->frames[i].frame == FRAME_GAP)
			result = push_marker(collector, MARKER_GAP, stack);
		else if (user->frames[i].frame)
			result = push(collector, &collector->user_frames, user->frames[i].frame,
				      stack);
		else
			stack->locations[stack->depth++] = user->frames[i].location;
	}
	if (result < 0)
		return result;
	if (status != STACK_WHOLE)
		return push_marker(collector,
				   status == STACK_TRUNCATED ? MARKER_TRUNCATED : MARKER_INCOMPLETE,
				   stack);
	if (!stack->depth)
		return push_marker(collector,
				   collector->shared->options->kernel_only ? MARKER_USER :
									     MARKER_KERNEL,
				   stack);
	return 0;
}

static int add_sample(struct profile *profile, const struct stack *stack,
		      const struct label_set *labels, struct weight weight)
{
	const int64_t values[] = { (int64_t)weight.count,
				   (int64_t)(weight.time ?: weight.count * profile->period) };
	int index = profile_add_sample(
		profile, &(struct profile_sample){ stack->locations, stack->depth, labels->labels,
						   labels->count, values });

	return MIN(index, 0);
}

/* Of @sample, which has just been added. */
static int keep_time(struct collector *collector, const struct raw_sample *sample, uint64_t count)
{
	const struct capture_options *options = collector->shared->options;
	const struct task_identity *task = &sample->task->identity;
	struct tick tick = { sample->time, task->pid, task->tid,
			     .sample = collector->profile->latest_sample };
	int err = 0;

	while (options->timeline && !err && count--)
		err = timeline_add(&collector->timeline, tick, options->max_stacks);
	return err;
}

static int add_in_state(struct collector *collector, const struct stack *stack,
			struct label_set *labels, enum thread_state state, struct weight weight)
{
	struct profile *profile = collector->profile;
	size_t others = labels->count;
	int err = labels_add(profile, STATE_KEY, thread_state_name(state), 0, labels);

	err = err ?: add_sample(profile, stack, labels, weight);
	labels->count = others;
	return err;
}

/* A wait that went on in a run queue becomes two samples. The first has the count. */
static int add_weight(struct collector *collector, const struct stack *stack,
		      struct label_set *labels, const struct raw_sample *sample)
{
	struct weight queued = { .time = sample->weight.queued };
	int err = add_in_state(collector, stack, labels, sample->state, sample->weight);

	if (err || !queued.time)
		return err;
	err = add_in_state(collector, stack, labels, THREAD_RUNNABLE, queued);
	if (err == -ENOENT)
		collector_lose(collector, LOST_MAX_STACKS, &queued);
	return err == -ENOENT ? 0 : err;
}

/* A stack with a gap has no marker at its root, since it did reach its entry, but is not whole. */
static enum stack_status counted_status(const struct woven_stack *user)
{
	for (size_t i = 0; user->status == STACK_WHOLE && i < user->depth; i++)
		if (user->frames[i].frame == FRAME_GAP)
			return STACK_INCOMPLETE;
	return user->status;
}

static void count_stacks(struct capture_stats *stats, enum stack_status status, uint64_t count,
			 bool from_snapshot)
{
	stats->stacks[status] += count;
	*(from_snapshot ? &stats->from_snapshot : &stats->in_kernel) += count;
}

static struct runtime_sample for_runtimes(const struct raw_sample *sample)
{
	return (struct runtime_sample){ .task = sample->task,
					.time = sample->time,
					.frames = sample->user_frames,
					.depth = sample->user_depth,
					.interpreted = sample->interpreted,
					.find_code = dictionary_code,
					.codes = sample->dictionary };
}

/* Returns 1 if the sample is of no language that is wanted. */
static int weave(struct collector *collector, const struct raw_sample *sample,
		 struct woven_stack *user)
{
	struct collecting *shared = collector->shared;
	struct runtime_sample given = for_runtimes(sample);
	unsigned int languages = runtimes_languages(&shared->runtimes, &given);

	if (shared->options->languages && !(shared->options->languages & languages))
		return 1;
	user->status = sample->status;

	int err = runtimes_weave(&shared->runtimes, &given, languages, user,
				 &collector->runtime_frames, collector->profile);

	if (user->status == STACK_WHOLE && sample->kernel_depth &&
	    sample->kernel_depth >= shared->max_kernel_depth)
		user->status = STACK_TRUNCATED;
	return err;
}

static int add_published(struct collector *collector, const struct raw_sample *sample,
			 uint64_t count, struct label_set *labels)
{
	int result = published_add(collector->profile, &collector->published,
				   collector->shared->options, sample, labels);

	if (result <= 0)
		return result;
	collector->stats.labels_dropped += count;
	collector->shared->stats.labels_dropped += count;
	return 0;
}

int collector_add(struct collector *collector, const struct raw_sample *sample, bool from_snapshot)
{
	uint64_t count = sample->weight.count;
	struct profile *profile = collector->profile;
	struct woven_stack user;
	struct label_set labels = collector->user_labels;
	struct stack stack;

	stack.depth = 0;
	profile->sealed = profile_sample_count(profile) >= collector->shared->options->max_stacks ||
			  memory_is_spent(profile, &collector->published);

	int err = weave(collector, sample, &user);

	if (err > 0) {
		collector->shared->stats.other_languages += count;
		return 0;
	}
	err = err ?: build_stack(collector, sample, &user, &stack);
	if (!err)
		err = labels_add_task(profile, &collector->shared->pods, sample->task,
				      collector->shared->options->task_labels, &labels);
	err = err ?: add_published(collector, sample, count, &labels);
	err = err ?: add_weight(collector, &stack, &labels, sample);
	err = err ?: keep_time(collector, sample, count);

	if (err == -ENOENT) {
		collector_lose(collector, LOST_MAX_STACKS, &sample->weight);
		return 0;
	}

	enum stack_status status = counted_status(&user);

	count_stacks(&collector->stats, status, count, from_snapshot);
	count_stacks(&collector->shared->stats, status, count, from_snapshot);
	return err;
}

void collector_lose(struct collector *collector, enum loss loss, const struct weight *weight)
{
	collector->stats.lost[loss] += weight->count;
	collector->stats.lost_time += weight->time + weight->queued;
	collector->shared->stats.lost[loss] += weight->count;
}

int collector_add_lost(struct profile *profile, const struct label_set *labels, struct weight lost)
{
	if (!lost.count && !lost.time)
		return 0;

	int location = profile_add_location(profile);
	struct stack stack = { { location }, 1 };
	int err = location < 0 ? location : name_marker(profile, location, MARKER_LOST);

	return err ?: add_sample(profile, &stack, labels, lost);
}

int collector_finish(struct collector *collector)
{
	struct capture_stats *stats = &collector->stats;

	stats->samples = stats->samples ?: total_accounted(stats);
	collector->profile->sealed = false;
	return collector_add_lost(collector->profile, &collector->user_labels, lost_weight(stats));
}
