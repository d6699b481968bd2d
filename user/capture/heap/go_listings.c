// SPDX-License-Identifier: BSD-2-Clause
/*
 * A bucket has four sets of counts. The first is as of the last collection that has ended, and is
 * what Go's own profile shows. The others wait for later collections. All four together say what
 * has been allocated, but only the first says what is in use, since the others still count garbage.
 */
#include "user/capture/heap/go_listings.h"

#include <math.h>

#include "base/log.h"
#include "base/util.h"

#define MEMORY_BUCKET 1

/* Every release keeps at least this many frames. */
#define LEAST_DEPTH 32

/* For one process. A large server has a hundredth of it. */
#define MAX_FRAMES  (2 * MIB)
#define MAX_BUCKETS MIB

struct bucket {
	uint64_t address, size;
	uint64_t allocated;
	uint64_t in_use, uncollected; /* as of the last collection, and with all since then */
	uint32_t first_frame, depth;
	enum stack_status status;
};

struct go_process {
	struct hashmap counted; /* by a bucket's address, the allocations that samples have had */
	bool is_baseline;

	/* The latest listing. It has only the buckets that have something to report. */
	struct task_record *task; /* NULL if there is none */
	VECTOR(struct bucket) buckets;
	VECTOR(uint64_t) frames;
	uint64_t rate;
	bool has_collected, is_exit, has_ended;
};

static void clear_listing(struct go_process *process)
{
	free(TAKE(process->task));
	vector_deinit(&process->buckets);
	vector_deinit(&process->frames);
	process->has_collected = process->has_ended = false;
}

static void destroy(struct go_process *process)
{
	clear_listing(process);
	hashmap_deinit(&process->counted);
	free(process);
}

void go_listings_deinit(struct go_listings *listings)
{
	hashmap_for_each(entry, &listings->by_owner)
		destroy(entry->pointer);
	hashmap_deinit(&listings->by_owner);
}

static struct go_process *find_or_add(struct go_listings *listings, uint64_t owner,
				      const struct task_record *task)
{
	struct go_process *known = hashmap_get_pointer(&listings->by_owner, owner);
	AUTO_FREE struct go_process *new = known ? NULL : calloc(1, sizeof(*new));

	if (!new || hashmap_put_pointer(&listings->by_owner, owner, new))
		return known;
	new->is_baseline = task->process.start_time < listings->counts_from;
	return TAKE(new);
}

/* The file is looked up now, while the process lives, even if no bucket needs it yet. */
static int begin(struct go_listings *listings, struct go_process *process,
		 const struct go_bucket_record *record, const struct task_record *task)
{
	clear_listing(process);
	process->task = malloc(sizeof(*task));
	if (!process->task)
		return -ENOMEM;
	memcpy(process->task, task, task_record_size(task));
	process->rate = record->rate;
	process->is_exit = record->is_exit;
	return listings->locate(listings->context, task, record->time, record->root,
				&(uint64_t){ 0 });
}

static void warn_of_cut(const struct go_process *process)
{
	log_warning_once("a part of the heap profile of %.*s could not be read, and is left out",
			 COMM_SIZE, process->task->identity.process);
}

static int add_frames(struct go_listings *listings, struct go_process *process,
		      const struct go_bucket_record *record, struct bucket *bucket)
{
	size_t depth = record->bucket.depth;
	bool is_whole = depth < LEAST_DEPTH || record->words[depth - 1] == record->root;

	bucket->first_frame = process->frames.count;
	bucket->status = is_whole && depth <= MAX_USER_FRAMES ? STACK_WHOLE : STACK_TRUNCATED;
	for (; bucket->depth < MIN(depth, MAX_USER_FRAMES); bucket->depth++) {
		uint64_t frame;
		int err = listings->locate(listings->context, process->task, record->time,
					   record->words[bucket->depth] - 1, &frame);

		if (!err && (!frame || frame & FRAME_ANONYMOUS)) {
			bucket->status = STACK_INCOMPLETE;
			break;
		}
		if (err || vector_push(&process->frames, frame | FRAME_INNERMOST))
			return err ?: -ENOMEM;
	}
	return 0;
}

static uint64_t counted_of(const struct go_process *process, uint64_t address)
{
	const struct hashmap_entry *entry = hashmap_find(&process->counted, address);

	return entry ? entry->number : 0;
}

static int add_bucket(struct go_listings *listings, struct go_process *process,
		      const struct go_bucket_record *record)
{
	const uint64_t *counts = record->words + record->bucket.depth;
	struct bucket bucket = { record->address, .size = record->bucket.size };
	uint64_t freed = 0;

	if (process->frames.count > MAX_FRAMES ||
	    process->buckets.count + process->counted.count > MAX_BUCKETS) {
		warn_of_cut(process);
		return 0;
	}
	for (size_t cycle = 0; cycle < GO_CYCLES; cycle++) {
		bucket.allocated += counts[cycle * record->cycle_words];
		freed += counts[cycle * record->cycle_words + 1];
	}
	bucket.in_use = counts[0] - MIN(counts[0], counts[1]);
	bucket.uncollected = bucket.allocated - MIN(bucket.allocated, freed);
	process->has_collected |= counts[0] || counts[1];
	if (process->is_baseline &&
	    hashmap_put(&process->counted, bucket.address, bucket.allocated))
		return -ENOMEM;
	if (bucket.allocated <= counted_of(process, bucket.address) && !bucket.in_use &&
	    (process->has_collected || !bucket.uncollected))
		return 0;
	return add_frames(listings, process, record, &bucket) ?:
		       vector_push(&process->buckets, bucket);
}

static bool is_sound(const struct go_bucket_record *record, size_t size)
{
	size_t words = (size - offsetof(struct go_bucket_record, words)) / sizeof(uint64_t);

	return record->bucket.type == MEMORY_BUCKET && record->bucket.size &&
	       record->bucket.size <= MAX_ALLOCATION && record->address != HASHMAP_NO_KEY &&
	       record->cycle_words >= 2 && record->bucket.depth <= words &&
	       record->bucket.depth + (size_t)GO_CYCLES * record->cycle_words <= words;
}

static void end(struct go_listings *listings, struct go_process *process, enum go_listing listing)
{
	process->has_ended = true;
	process->is_baseline = false;
	listings->has_exits |= process->is_exit;
	if (listing != GO_LISTING_IS_WHOLE)
		warn_of_cut(process);
	else if (!process->rate)
		log_warning_once_per(
			process->task->identity.process,
			"%.*s keeps no heap profile; Go leaves it out unless a program can write one, so add: import _ \"net/http/pprof\"",
			COMM_SIZE, process->task->identity.process);
}

int go_listings_add(struct go_listings *listings, const struct go_bucket_record *record,
		    size_t size, const struct task_record *task)
{
	struct go_process *process = find_or_add(listings, record->header.id, task);

	if (!process)
		return -ENOMEM;
	if (process->is_exit && !record->is_exit)
		return 0;
	listings->records++;

	int err = record->index ? 0 : begin(listings, process, record, task);

	if (err || !process->task)
		return err;
	if (record->address)
		return is_sound(record, size) ? add_bucket(listings, process, record) : 0;
	end(listings, process, record->listing);
	return 0;
}

void go_listings_restart(struct go_listings *listings, uint64_t now)
{
	listings->counts_from = now;
	hashmap_for_each(entry, &listings->by_owner)
		((struct go_process *)entry->pointer)->is_baseline = true;
}

/* As in Go's profile, each sampled object is divided by its chance of being sampled. */
static struct weight weigh(const struct go_process *process, uint64_t size, uint64_t objects)
{
	double chance =
		(int64_t)process->rate > 1 ? -expm1(-(double)size / (double)process->rate) : 1;
	double bytes = MIN((double)objects / chance * (double)size, 0x1p54);

	return (struct weight){ (uint64_t)llround(bytes / (double)size),
				.time = (uint64_t)llround(bytes) };
}

static int pass_on_bucket(struct go_listings *listings, struct go_process *process,
			  const struct bucket *bucket)
{
	struct raw_sample sample = {
		.task = process->task,
		.user_frames = bucket->depth ? process->frames.items + bucket->first_frame : NULL,
		.user_depth = bucket->depth,
		.status = bucket->depth ? bucket->status : STACK_INCOMPLETE,
		.state = HEAP_GO,
		.scope = SCOPE_PROCESS,
	};
	uint64_t before = counted_of(process, bucket->address);
	uint64_t in_use = process->has_collected ? bucket->in_use : bucket->uncollected;
	int err = 0;

	if (bucket->allocated > before) {
		sample.weight = weigh(process, bucket->size, bucket->allocated - before);
		err = hashmap_put(&process->counted, bucket->address, bucket->allocated) ?:
			      listings->on_sample(listings->context, &sample);
	}
	sample.weight = (struct weight){};
	sample.in_use = weigh(process, bucket->size, in_use);
	sample.has_exited = process->is_exit;
	return err || !in_use ? err : listings->on_sample(listings->context, &sample);
}

static int pass_on(struct go_listings *listings, struct go_process *process)
{
	int err = 0;

	if (process->task && !process->has_ended)
		warn_of_cut(process);
	vector_for_each(bucket, &process->buckets)
		err = err ?: pass_on_bucket(listings, process, bucket);
	clear_listing(process);
	return err;
}

int go_listings_flush_exits(struct go_listings *listings)
{
	int err = 0;

	if (!listings->has_exits)
		return 0;
	listings->has_exits = false;
	hashmap_for_each(entry, &listings->by_owner) {
		struct go_process *process = entry->pointer;

		if (!err && process->is_exit && process->has_ended)
			err = pass_on(listings, process);
	}
	return err;
}

int go_listings_flush(struct go_listings *listings, const struct hashmap *owners)
{
	AUTO_VECTOR VECTOR(uint64_t) gone = {};
	int err = go_listings_flush_exits(listings);

	hashmap_for_each(entry, &listings->by_owner) {
		struct go_process *process = entry->pointer;

		if (!err && !process->is_exit)
			err = pass_on(listings, process);
		if (!err && !hashmap_find(owners, entry->key))
			err = vector_push(&gone, entry->key);
	}
	vector_for_each(owner, &gone) {
		destroy(hashmap_get_pointer(&listings->by_owner, *owner));
		hashmap_remove(&listings->by_owner, *owner);
	}
	return err;
}

void go_listings_discard(struct go_listings *listings)
{
	hashmap_for_each(entry, &listings->by_owner)
		if (!((struct go_process *)entry->pointer)->is_exit)
			clear_listing(entry->pointer);
}
