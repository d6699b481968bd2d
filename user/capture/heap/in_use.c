// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/heap/in_use.h"

#include <math.h>

#include "user/capture/collect/accumulator.h"

struct use {
	double objects;
	uint64_t bytes;
};

struct site {
	struct use uses[FATES];
	bool is_late, is_found;
};

/* The state of in_use_add(). */
struct joining {
	struct hashmap by_id; /* indexes in ->sites */
	VECTOR(struct site) sites;
	struct merge merge; /* has a sample for each stack and fate */
	tick_list kept;
};

/* One pass over the samples of a profile. */
struct pass {
	struct merge *merge;
	const struct use *uses; /* by sample and fate */
	enum fate fate;
	int key, text;	  /* of its label */
	uint32_t *places; /* in the merge, by sample */
	uint32_t *unset_place;
};

void in_use_deinit(struct in_use *in_use)
{
	profile_destroy(TAKE(in_use->stacks));
	vector_deinit(&in_use->sites);
}

static void joining_deinit(struct joining *joining)
{
	hashmap_deinit(&joining->by_id);
	vector_deinit(&joining->sites);
	merge_deinit(&joining->merge);
	vector_deinit(&joining->kept);
}

static void add_use(struct use *sum, struct use more)
{
	sum->objects += more.objects;
	sum->bytes += more.bytes;
}

static int add_block(struct joining *joining, const struct block_in_use *block)
{
	const struct hashmap_entry *entry = hashmap_find(&joining->by_id, block->site);
	size_t index = entry ? entry->number : joining->sites.count;

	if (!entry && (vector_push(&joining->sites, (struct site){ .is_late = block->is_late }) ||
		       hashmap_put(&joining->by_id, block->site, index)))
		return -ENOMEM;
	if (index < joining->sites.count)
		add_use(&joining->sites.items[index].uses[block->fate],
			(struct use){ block->objects, block->bytes });
	return 0;
}

/* A sample's place is known only once it has been merged. */
static void note_place(struct pass *pass)
{
	if (pass->unset_place)
		*TAKE(pass->unset_place) = pass->merge->profile->latest_sample;
}

static int set_use(void *context, const struct profile *from, struct sample_draft *draft)
{
	struct pass *pass = context;
	struct use use = pass->uses[draft->index * FATES + pass->fate];

	(void)from;
	note_place(pass);
	if (!use.bytes)
		return 0;
	draft->values[ALLOC_OBJECTS] = draft->values[ALLOC_SPACE] = 0;
	draft->values[INUSE_OBJECTS] = MAX(llround(use.objects), 1);
	draft->values[INUSE_SPACE] = (int64_t)use.bytes;
	if (pass->fate == FATE_LIVE) {
		pass->unset_place = &pass->places[draft->index];
		return 1;
	}
	return vector_push(&draft->labels, (struct profile_label){ .key = pass->key, .text = pass->text }) ?:
		       1;
}

static int copy_uses(struct pass *pass, struct profile *from)
{
	static const char *const states[FATES] = { "", STATE_EXITED, STATE_DETACHED };
	int err = 0;

	for (pass->fate = 0; !err && pass->fate < FATES; pass->fate++) {
		pass->key = profile_add_string(from, STATE_KEY);
		pass->text = profile_add_string(from, states[pass->fate]);
		err = MIN(MIN(pass->key, pass->text), 0) ?:
			      merge_add(pass->merge, from, set_use, pass);
		if (!err)
			note_place(pass);
	}
	return err;
}

/* Merges in those samples of @from that are the sites of blocks, and keeps the live ones' ticks. */
static int take_sites(struct joining *joining, struct profile *from, const tick_list *ticks)
{
	size_t count = profile_sample_count(from) + 1, first = joining->kept.count;
	AUTO_FREE struct use *uses = calloc(count * FATES, sizeof(*uses));
	AUTO_FREE uint32_t *places = calloc(count, sizeof(*places));

	if (!uses || !places)
		return -ENOMEM;
	vector_for_each(tick, ticks) {
		const struct hashmap_entry *entry = hashmap_find(&joining->by_id, tick->site);
		struct site *site = entry ? &joining->sites.items[entry->number] : NULL;

		if (!site || site->is_found)
			continue;
		site->is_found = true;
		for (size_t fate = 0; fate < FATES; fate++)
			add_use(&uses[(size_t)tick->sample * FATES + fate], site->uses[fate]);
		if (site->uses[FATE_LIVE].bytes && vector_push(&joining->kept, *tick))
			return -ENOMEM;
	}

	int err = copy_uses(&(struct pass){ &joining->merge, uses, .places = places }, from);

	for (size_t i = first; i < joining->kept.count; i++)
		joining->kept.items[i].sample = places[joining->kept.items[i].sample];
	return err;
}

/* The blocks whose samples were lost still count, without a stack or a process. */
static int take_others(struct joining *joining, struct metric metric)
{
	AUTO_PROFILE struct profile *profile = mode_new_profile(metric);
	int rare = profile ? marker_add(profile, MARKER_RARE) : -ENOMEM;
	struct profile_sample sample = { &(uint32_t){ rare }, 1,
					 .values = (int64_t[HEAP_COLUMNS]){ 1 } };
	struct use uses[FATES] = {};

	if (rare < 0 || profile_add_sample(profile, &sample) < 0)
		return -ENOMEM;
	vector_for_each(site, &joining->sites)
		for (size_t fate = 0; !site->is_found && !site->is_late && fate < FATES; fate++)
			add_use(&uses[fate], site->uses[fate]);
	return copy_uses(&(struct pass){ &joining->merge, uses, .places = &(uint32_t){ 0 } },
			 profile);
}

static int add_to_slice(struct profile *uses, uint64_t max_stacks, struct capture_result *slice)
{
	CLEANUP(accumulator_deinit) struct accumulator sum;

	accumulator_init(&sum, max_stacks, 0);
	uses->time = slice->profile->time;
	uses->duration = NO_DURATION;
	uses->comments.count = 0;

	int err =
		accumulator_add(&sum, &(struct capture_result){ slice->slice, .profile = uses }, NULL) ?:
			accumulator_add(&sum, slice, NULL);

	capture_result_deinit(slice);
	return err ?: accumulator_move(&sum, slice);
}

int in_use_add(struct in_use *in_use, const block_list *blocks,
	       const struct capture_options *options, struct capture_result *slice)
{
	CLEANUP(joining_deinit) struct joining joining = {};
	int err = heap_add_types(slice->profile);

	vector_for_each(block, blocks)
		err = err ?: add_block(&joining, block);
	err = err ?: take_sites(&joining, slice->profile, &slice->timeline);
	if (!err && in_use->stacks)
		err = take_sites(&joining, in_use->stacks, &in_use->sites);

	/* Under --language, a site that is missing was left out on purpose. */
	if (!err && !options->languages)
		err = take_others(&joining, metric_of_options(options));
	if (err)
		return err;
	in_use_deinit(in_use);
	*in_use = (struct in_use){ merge_take(&joining.merge), joining.kept };
	joining.kept = (tick_list){};
	vector_deinit(&slice->timeline);
	return add_to_slice(in_use->stacks, options->max_stacks, slice);
}
