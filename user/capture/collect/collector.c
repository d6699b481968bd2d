// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/collect/collector.h"

#include <errno.h>

#include "user/capture/collect/published.h"
#include "user/capture/config/memory_budget.h"

/* A very low --max-stacks would otherwise cost a pass over the profile for every few samples. */
#define MIN_STACKS_BETWEEN_PASSES 1024

/* Programs report their own sizes, and must not be able to overflow a sum of slices. */
#define MAX_SLICE_WEIGHT (INT64_C(1) << 56)

/* With room for a marker, and for a waker's name or placeholder. */
struct stack {
	uint32_t locations[MAX_KERNEL_FRAMES + MAX_STACK_FRAMES + 2];
	size_t depth;
};

int collector_init(struct collector *collector, struct collecting *shared,
		   const string_list *labels)
{
	struct profile *profile = mode_new_profile(metric_of_options(shared->options));

	*collector = (struct collector){ .shared = shared, .profile = profile };
	collector->published = published_budget(shared->options->max_stacks);
	thinning_init(&collector->thinning, shared->options->max_stacks);
	collector->thinning.kept_pids = &shared->options->filtered_pids;
	collector->runtime_frames = runtime_slice_of(profile);
	return profile ? labels_add_user(profile, labels, &collector->user_labels) : -ENOMEM;
}

void collector_deinit(struct collector *collector)
{
	profile_destroy(TAKE(collector->profile));
	hashmap_deinit(&collector->user_frames);
	hashmap_deinit(&collector->kernel_addresses);
	hashmap_deinit(&collector->markers);
	label_budget_deinit(&collector->published);
	thinning_deinit(&collector->thinning);
	vector_deinit(&collector->timeline);
	wakers_deinit(&collector->wakers);
	runtime_slice_deinit(&collector->runtime_frames);
}

static int push_location(struct hashmap *known, uint64_t key, int location, struct stack *stack)
{
	if (location < 0)
		return location;
	stack->locations[stack->depth++] = location;
	return known ? hashmap_put(known, key, location) : 0;
}

static int push(struct collector *collector, struct hashmap *known, uint64_t key,
		struct stack *stack)
{
	const struct hashmap_entry *entry = hashmap_find(known, key);

	if (entry)
		return push_location(NULL, 0, (int)entry->number, stack);
	return push_location(known, key, profile_add_location(collector->profile), stack);
}

static int push_marker(struct collector *collector, enum marker marker, struct stack *stack)
{
	struct hashmap *known = &collector->markers;

	if (hashmap_find(known, marker))
		return push(collector, known, marker, stack);
	return push_location(known, marker, marker_add(collector->profile, marker), stack);
}

static int push_rare(struct collector *collector, struct stack *stack)
{
	return push_location(
		NULL, 0, thinning_rare_location(&collector->thinning, collector->profile), stack);
}

static bool is_waker(const struct raw_sample *sample)
{
	return sample->state == WAKER_TASK || sample->state == WAKER_INTERRUPT;
}

static int build_stack(struct collector *collector, const struct raw_sample *sample,
		       const struct frame_stack *user, struct stack *stack)
{
	enum stack_status status = user->status;
	int result = 0;

	if (!sample->weight.count && sample->state <= THREAD_STATES)
		return push_marker(collector, MARKER_UNSAMPLED, stack);
	if (status == STACK_DROPPED)
		return push_rare(collector, stack);
	if (sample->extra && collector->shared->options->wakers)
		result = push_location(
			NULL, 0,
			wakers_placeholder(&collector->wakers, collector->profile, sample->extra),
			stack);

	/* All but the first are return addresses. Each key also has to avoid HASHMAP_NO_KEY. */
	for (size_t i = 0; result >= 0 && i < sample->kernel_depth; i++)
		result =
			push(collector, &collector->kernel_addresses,
			     MIN(sample->kernel_addresses[i] - (i > 0), HASHMAP_NO_KEY - 1), stack);
	for (size_t i = 0; result >= 0 && i < user->depth; i++) {
		if (user->frames[i].kind == FRAME_KIND_GAP)
			result = push_marker(collector, MARKER_GAP, stack);
		else if (user->frames[i].kind == FRAME_KIND_FILE)
			result = push(collector, &collector->user_frames, user->frames[i].code,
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
	if (!sample->kernel_depth && !user->depth && !is_waker(sample))
		return push_marker(collector,
				   collector->shared->options->kernel_only ? MARKER_USER :
									     MARKER_KERNEL,
				   stack);
	return 0;
}

static int add_sample(struct profile *profile, const struct stack *stack,
		      const struct label_set *labels, struct weight weight, struct weight in_use)
{
	uint64_t most =
		profile->mode == MODE_HEAP ? (MAX_SLICE_WEIGHT - profile->weight) / 2 : INT64_MAX;
	const int64_t values[HEAP_COLUMNS] = {
		(int64_t)MIN(weight.count, most),
		(int64_t)MIN(weight.time ?: weight.count * profile->period, most),
		(int64_t)MIN(in_use.count, most),
		(int64_t)MIN(in_use.time, most),
	};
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
	struct tick tick = {
		{ sample->time }, task->pid, task->tid, .sample = collector->profile->latest_sample
	};
	int err = 0;

	if (sample->state == HEAP_USDT || sample->state == HEAP_UPROBES) {
		tick.site = sample->id;
		return timeline_add(&collector->timeline, tick, options->max_stacks);
	}
	while (options->timeline && sample->status != STACK_DROPPED && !err && count--)
		err = timeline_add(&collector->timeline, tick, options->max_stacks);
	return err;
}

static int add_in_state(struct collector *collector, const struct stack *stack,
			struct label_set *labels, enum thread_state state, struct weight weight)
{
	struct profile *profile = collector->profile;
	size_t others = labels->count;
	int err = labels_add(profile, STATE_KEY, thread_state_name(state), 0, labels);

	err = err ?: add_sample(profile, stack, labels, weight, (struct weight){});
	labels->count = others;
	return err;
}

static int add_allocations(struct profile *profile, const struct stack *stack,
			   struct label_set *labels, const struct raw_sample *sample)
{
	int err = labels_add(profile, SOURCE_KEY, heap_source_name(sample->state), 0, labels);

	err = err   ?:
		      labels_add(profile, STATE_KEY, sample->has_exited ? STATE_EXITED : "", 0,
				 labels);
	return err ?: add_sample(profile, stack, labels, sample->weight, sample->in_use);
}

/* A wait that went on in a run queue becomes two samples. The first has the count. */
static int add_weight(struct collector *collector, const struct stack *stack,
		      struct label_set *labels, const struct raw_sample *sample)
{
	if (collector->profile->mode == MODE_HEAP)
		return add_allocations(collector->profile, stack, labels, sample);

	struct weight queued = { .time = sample->weight.queued };
	int err = add_in_state(collector, stack, labels, sample->state, sample->weight);

	if (err || !queued.time)
		return err;
	err = add_in_state(collector, stack, labels, THREAD_RUNNABLE, queued);
	if (err == -ENOENT)
		collector_lose(collector, LOST_MAX_STACKS, &queued);
	return err == -ENOENT ? 0 : err;
}

static void count_stacks(struct capture_stats *stats, enum stack_kind kind, uint64_t count,
			 bool from_snapshot)
{
	if (kind >= RECORDED_KINDS)
		return;
	stats->stacks[kind] += count;
	*(from_snapshot ? &stats->from_snapshot : &stats->in_kernel) += count;
}

static struct runtime_sample for_runtimes(const struct raw_sample *sample)
{
	return (struct runtime_sample){ .task = sample->task,
					.time = sample->time,
					.generation = sample->generation,
					.words = sample->user_frames,
					.word_count = sample->user_depth,
					.interpreted = sample->interpreted,
					.find_code = id_table_code,
					.codes = sample->id_table };
}

/* The type of an allocation is named as a frame is, and stays its leaf until then. */
static void push_type(struct frame_stack *user, uint64_t word)
{
	memmove(user->frames + 1, user->frames, user->depth++ * sizeof(*user->frames));
	user->frames[0] =
		(struct frame){ FRAME_KIND_STEPPED, frame_runtime(word),
				.stepped = { word & FRAME_MAX_POSITION, POSITION_OF_TYPE } };
}

/* Returns 1 if the sample is of no language that is wanted. */
static int merge_runtimes(struct collector *collector, const struct raw_sample *sample,
			  struct frame_stack *user)
{
	struct collecting *shared = collector->shared;
	struct runtime_sample given = for_runtimes(sample);
	unsigned int languages = runtimes_read_stack(&shared->runtimes, &given, user);

	user->status = sample->status;
	if (sample->status == STACK_DROPPED)
		return 0;
	if (shared->options->languages && !(shared->options->languages & languages) &&
	    !is_waker(sample))
		return 1;
	if (sample->state == HEAP_TLAB)
		push_type(user, sample->extra);

	int err = runtimes_merge(&shared->runtimes, &given, user, &collector->runtime_frames);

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

static int add_task_labels(struct collector *collector, const struct raw_sample *sample,
			   unsigned int left_out, struct label_set *labels)
{
	static const unsigned int unknown[] = {
		[SCOPE_PROCESS] = DETAIL_LABELS & ~(1U << LABEL_PID),
		[SCOPE_PROGRAM] = DETAIL_LABELS,
	};
	const struct capture_options *options = collector->shared->options;

	if (id_list_has(&options->filtered_pids, sample->task->identity.pid))
		left_out &= ~(1U << LABEL_PID);
	*labels = collector->user_labels;
	return labels_add_task(collector->profile, &collector->shared->pods, sample->task,
			       options->task_labels & ~left_out & ~unknown[sample->scope], labels);
}

/*
 * Returns 1 as merge_runtimes() does, or -ENOENT if there is no room for a frame or text that it
 * needs.
 */
static int add_in_full(struct collector *collector, const struct raw_sample *sample,
		       struct stack *stack)
{
	struct profile *profile = collector->profile;
	struct frame_stack user;
	struct label_set labels;

	profile->sealed = thinning_is_out_of_frames(&collector->thinning, profile);

	int err = merge_runtimes(collector, sample, &user);

	err = err ?: build_stack(collector, sample, &user, stack);
	err = err ?: add_task_labels(collector, sample, collector->thinning.shed_labels, &labels);
	err = err ?: add_published(collector, sample, sample->weight.count, &labels);
	profile->sealed = false;
	return err ?: add_weight(collector, stack, &labels, sample);
}

/* Returns -ENOENT if there is no room even for that. */
static int add_as_rare(struct collector *collector, const struct raw_sample *sample,
		       struct stack *stack)
{
	struct thinning *thinning = &collector->thinning;
	struct profile *profile = collector->profile;
	struct label_set labels;
	int err = thinning_shed(thinning, profile, &collector->timeline, ID_LABELS);
	size_t before = profile_sample_count(profile);

	stack->depth = 0;
	err = err ?: push_rare(collector, stack);
	profile->sealed = !thinning_has_room_for_owner(thinning);
	err = err ?: add_task_labels(collector, sample, DETAIL_LABELS, &labels);
	err = err ?: add_weight(collector, stack, &labels, sample);
	profile->sealed = false;
	thinning->owners += profile_sample_count(profile) - before;
	return err;
}

static int thin(struct collector *collector, size_t slack)
{
	struct thinned thinned = {};

	thinning_measure(&collector->thinning, collector->profile);
	if (!thinning_is_due(&collector->thinning, collector->profile, slack))
		return 0;

	int err = thinning_run(&collector->thinning, collector->profile, &collector->timeline,
			       &thinned);

	thinned_account(&thinned, &collector->stats);
	thinned_account(&thinned, &collector->shared->stats);
	return err;
}

/* Without room for its frames, the waits that it has ended just have no waker. */
static int add_waker(struct collector *collector, const struct raw_sample *sample,
		     struct stack *stack)
{
	struct profile *profile = collector->profile;
	const char *name =
		sample->state == WAKER_TASK ? sample->task->identity.thread : "[interrupt]";
	struct frame_stack user;

	profile->sealed = thinning_is_out_of_frames(&collector->thinning, profile);

	int err = merge_runtimes(collector, sample, &user);

	err = err ?: build_stack(collector, sample, &user, stack);
	err = err   ?:
		      push_location(NULL, 0,
				    wakers_name(&collector->wakers, profile,
						*name ? name : UNKNOWN_FRAME),
				    stack);
	profile->sealed = false;
	err = err ?: wakers_add(&collector->wakers, sample->id, stack->locations, stack->depth);
	return err == -ENOENT ? 0 : err;
}

int collector_add(struct collector *collector, const struct raw_sample *sample, bool from_snapshot)
{
	uint64_t count = sample->weight.count;
	struct stack stack;

	stack.depth = 0;
	if (is_waker(sample))
		return add_waker(collector, sample, &stack);

	int err = add_in_full(collector, sample, &stack);

	if (err > 0) {
		collector->shared->stats.other_languages += count;
		return 0;
	}
	if (err == -ENOENT)
		err = add_as_rare(collector, sample, &stack);
	if (err == -ENOENT) {
		collector_lose(collector, LOST_MAX_STACKS, &sample->weight);
		return 0;
	}
	err = err ?: keep_time(collector, sample, count);
	if (err)
		return err;

	enum stack_kind kind = stack_kind_of(collector->profile, stack.locations, stack.depth);

	count_stacks(&collector->stats, kind, count, from_snapshot);
	count_stacks(&collector->shared->stats, kind, count, from_snapshot);
	return thin(collector, collector->thinning.shed_labels ? MIN_STACKS_BETWEEN_PASSES : 0);
}

bool collector_is_crowded(const struct collector *collector)
{
	size_t ids = collector->wakers.stacks_by_id.count +
		     (collector->profile->mode == MODE_HEAP ? collector->timeline.count : 0);

	return ids > memory_limit(MEMORY_TICKS, MAX_TICKS) / 4 ||
	       thinning_is_half_full(&collector->thinning, collector->profile);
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

	int location = marker_add(profile, MARKER_LOST);
	struct stack stack = { { location }, 1 };

	return location < 0 ? location :
			      add_sample(profile, &stack, labels, lost, (struct weight){});
}

int collector_finish(struct collector *collector)
{
	struct capture_stats *stats = &collector->stats;
	int err = wakers_join(&collector->wakers, collector->profile) ?: thin(collector, 0);

	stats->samples = stats->samples ?: total_accounted(stats);
	stats->shed_labels = collector->thinning.shed_labels;
	return err   ?:
		       collector_add_lost(collector->profile, &collector->user_labels,
					  lost_weight(stats));
}
