// SPDX-License-Identifier: BSD-2-Clause
/*
 * A pass ranks the stacks, keeps as many as fit, and adds each of the others to its owner's
 * [rare stacks].
 *
 * Ranking by time alone would shut out a stack that starts late: each pass would drop it before it
 * had caught up with those that had hours to grow. So only half of the room goes by time. The other
 * half goes by time plus a credit, as in the "space-saving" algorithm for frequent items. A new
 * stack's credit is the highest rank that has been dropped so far, which is the most time that it
 * can have lost in earlier passes. A stack that keeps coming back therefore rises above those that
 * have stopped, and stays.
 */
#include "user/capture/collect/thinning.h"

#include "base/log.h"
#include "user/capture/config/memory_budget.h"
#include "user/capture/config/modes.h"
#include "user/profile/regroup.h"

/* An entry's place in a list and in a hash table, which is twice there while that grows. */
#define ENTRY_BYTES ((size_t)80)

/* What a frame will take once it is named: lines, functions and text, and the worker's reply. */
#define NAME_BYTES 512

/* Without a budget, a profile has room for --max-stacks of the deepest stacks, and their frames. */
#define BYTES_PER_STACK (16 * KIB)
#define LEAST_BYTES	(64 * MIB)

/* Under a budget, the free memory is looked up whenever a profile has grown by this much. */
#define MEASURE_STEP (128 * KIB)

struct rank {
	uint64_t score, time;
	uint32_t sample;
};

struct room {
	size_t stacks, bytes;
};

struct pass {
	struct thinning *thinning;
	struct thinned *thinned;
	const bool *is_kept;   /* by sample; NULL if all are */
	int keys[TASK_LABELS]; /* as strings of the profile */
	bool is_timed;	       /* a sample's time does not follow from its count */
	size_t owners;
};

static uint64_t usual_bytes(uint64_t max_stacks)
{
	return MAX(max_stacks * BYTES_PER_STACK, LEAST_BYTES);
}

void thinning_init(struct thinning *thinning, uint64_t max_stacks)
{
	*thinning = (struct thinning){ .max_stacks = max_stacks,
				       .max_bytes = usual_bytes(max_stacks),
				       .rare_location = -1 };
}

void thinning_deinit(struct thinning *thinning)
{
	vector_deinit(&thinning->credits);
}

static size_t interner_bytes(const struct interner *interner)
{
	return interner->bytes.count + interner_count(interner) * ENTRY_BYTES;
}

static size_t sample_bytes(const struct profile *profile)
{
	return interner_bytes(&profile->stacks) + interner_bytes(&profile->label_sets) +
	       interner_bytes(&profile->samples) + profile->values.count * sizeof(int64_t);
}

static size_t bytes_of_names_to_come(const struct profile *profile)
{
	size_t locations = profile->locations.count;

	return (locations - MIN(profile->lines.count, locations)) * NAME_BYTES;
}

static size_t frame_bytes(const struct profile *profile)
{
	return interner_bytes(&profile->strings) + interner_bytes(&profile->functions) +
	       profile->locations.count * (sizeof(struct profile_location) + ENTRY_BYTES) +
	       profile->lines.count * sizeof(struct profile_line) + bytes_of_names_to_come(profile);
}

void thinning_measure(struct thinning *thinning, const struct profile *profile)
{
	size_t bytes = sample_bytes(profile) + frame_bytes(profile);

	if (!memory_has_budget() ||
	    magnitude((int64_t)(bytes - thinning->measured_at)) < MEASURE_STEP)
		return;
	thinning->measured_at = bytes;

	uint64_t share = memory_for_profile(bytes - bytes_of_names_to_come(profile));

	/* A shortage may be brief, and a merged stack is gone for good, so shrink in steps. */
	share = MAX(share, MIN(thinning->max_bytes, bytes) / 4 * 3);
	thinning->max_bytes = MIN(share, usual_bytes(thinning->max_stacks));
}

bool thinning_is_out_of_frames(const struct thinning *thinning, const struct profile *profile)
{
	return frame_bytes(profile) > thinning->max_bytes / 4 * 3;
}

bool thinning_is_half_full(const struct thinning *thinning, const struct profile *profile)
{
	return sample_bytes(profile) + frame_bytes(profile) > thinning->max_bytes / 2;
}

/* Frames that can be dropped are taken to shrink as the samples do. */
static size_t max_sample_bytes(const struct thinning *thinning, const struct profile *profile)
{
	size_t samples = sample_bytes(profile), frames = frame_bytes(profile);

	if (thinning->drops_frames)
		return (unsigned __int128)thinning->max_bytes * samples / (samples + frames);
	return thinning->max_bytes - MIN(frames, thinning->max_bytes / 4 * 3);
}

bool thinning_is_due(const struct thinning *thinning, const struct profile *profile, size_t slack)
{
	return profile_sample_count(profile) > thinning->max_stacks + thinning->owners + slack ||
	       sample_bytes(profile) >
		       MAX(max_sample_bytes(thinning, profile), thinning->least_bytes);
}

/* Owners do not count as stacks, so that no --max-stacks is too low for every process's total. */
static size_t max_owners(const struct thinning *thinning)
{
	return memory_limit(MEMORY_STACKS, MAX(thinning->max_stacks, DEFAULT_MAX_STACKS)) / 4;
}

bool thinning_has_room_for_owner(const struct thinning *thinning)
{
	return thinning->owners < max_owners(thinning);
}

int thinning_rare_location(struct thinning *thinning, struct profile *profile)
{
	for (size_t i = 0; thinning->rare_location < 0 && i < profile->locations.count; i++)
		if (location_is_marker(profile, i, MARKER_RARE))
			thinning->rare_location = (int)i;
	if (thinning->rare_location < 0)
		thinning->rare_location = marker_add(profile, MARKER_RARE);
	return thinning->rare_location;
}

static bool is_one_of(const struct pass *pass, const struct profile_label *label,
		      unsigned int labels)
{
	const id_list *kept_pids = pass->thinning->kept_pids;

	for (int kind = 0; kind < TASK_LABELS; kind++)
		if (labels & 1U << kind && (int)label->key == pass->keys[kind])
			return kind != LABEL_PID || !kept_pids ||
			       !id_list_has(kept_pids, label->number);
	return false;
}

static int add_rare(struct pass *pass, struct profile *profile, struct profile_sample sample)
{
	enum stack_kind kind = stack_kind_of(profile, sample.locations, sample.depth);
	uint32_t location = pass->thinning->rare_location;
	size_t before = profile_sample_count(profile);

	sample.locations = &location;
	sample.depth = 1;
	profile->sealed = pass->owners >= max_owners(pass->thinning);

	int index = profile_add_sample(profile, &sample);

	profile->sealed = false;
	pass->owners += profile_sample_count(profile) - before;
	if (kind < KIND_RARE) {
		pass->thinned->stacks[kind] += sample.values[0];
		pass->thinned->times[kind] += sample.values[1];
	}
	if (index == -ENOENT) {
		pass->thinned->lost.count += sample.values[0];
		pass->thinned->lost.time += pass->is_timed ? sample.values[1] : 0;
	}
	return index;
}

static int add_thinned(void *context, struct profile *profile, size_t index,
		       struct profile_sample sample)
{
	struct pass *pass = context;
	bool is_rare = pass->is_kept && !pass->is_kept[index];
	unsigned int dropped = is_rare ? DETAIL_LABELS : pass->thinning->shed_labels;
	struct label_set labels;

	labels.count = 0;
	for (const struct profile_label *label = sample.labels;
	     label < sample.labels + sample.label_count; label++)
		if (!is_one_of(pass, label, dropped) && !(is_rare && label->is_published))
			labels.labels[labels.count++] = *label;
	sample.labels = labels.labels;
	sample.label_count = labels.count;
	return is_rare ? add_rare(pass, profile, sample) : profile_add_sample(profile, &sample);
}

static uint64_t credit_of(const struct thinning *thinning, size_t sample)
{
	return sample < thinning->credits.count ? thinning->credits.items[sample] :
						  thinning->credit;
}

static int regroup(struct pass *pass, struct profile *profile, tick_list *timeline)
{
	struct thinning *thinning = pass->thinning;
	size_t count = profile_sample_count(profile);
	AUTO_FREE uint32_t *places = calloc(count + 1, sizeof(*places));
	typeof(thinning->credits) credits = {};

	for (int kind = 0; kind < TASK_LABELS; kind++)
		pass->keys[kind] = profile_find_string(profile, task_label_key(kind));
	if (!places || vector_extend(&credits, count) ||
	    profile_regroup(profile, add_thinned, pass, places)) {
		vector_deinit(&credits);
		return -ENOMEM;
	}
	for (size_t i = 0; i < count; i++)
		if (places[i] != SAMPLE_LEFT_OUT)
			credits.items[places[i]] =
				MAX(credits.items[places[i]], credit_of(thinning, i));
	credits.count = profile_sample_count(profile);
	vector_deinit(&thinning->credits);
	thinning->credits = credits;
	timeline_move(timeline, places);
	return 0;
}

static void warn(bool is_out_of_stacks)
{
	log_warning_once(
		"a profile has reached %s, so it gives up its tid and pid labels, and then its rarest stacks, which become " PROFILE_RARE_STACKS
		"; each process keeps its total",
		is_out_of_stacks || !memory_has_budget() ? "--max-stacks" : memory_budget_name());
}

int thinning_shed(struct thinning *thinning, struct profile *profile, tick_list *timeline,
		  unsigned int labels)
{
	if (!(labels & ~thinning->shed_labels))
		return 0;
	warn(profile_sample_count(profile) > thinning->max_stacks);
	thinning->shed_labels |= labels;
	return regroup(&(struct pass){ .thinning = thinning }, profile, timeline);
}

static int compare_ranks(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;

	return COMPARE(b->score, a->score)	 ?:
		       COMPARE(b->time, a->time) ?:
						   COMPARE(a->sample, b->sample);
}

/* At most: it may share its stack with other samples. Few have labels of their own by now. */
static size_t bytes_of(const struct profile *profile, uint32_t sample)
{
	return (profile_sample(profile, sample).depth + 1) * sizeof(uint32_t) + 2 * ENTRY_BYTES +
	       4 * sizeof(int64_t);
}

/* Sorts @ranks, and keeps the first ones for as long as they fit into @room. Returns how many. */
static size_t keep_best(const struct profile *profile, struct rank *ranks, size_t count,
			struct room *room, bool *is_kept)
{
	size_t kept = 0;

	qsort(ranks, count, sizeof(*ranks), compare_ranks);
	for (; kept < count && room->stacks; kept++, room->stacks--) {
		size_t bytes = bytes_of(profile, ranks[kept].sample);

		if (bytes > room->bytes)
			break;
		room->bytes -= bytes;
		is_kept[ranks[kept].sample] = true;
	}
	return kept;
}

/* Bytes that are in use count too, since they may have been allocated before the profile began. */
static struct rank rank_of(const struct profile *profile, const struct profile_sample *sample,
			   size_t index)
{
	uint64_t time = MAX(sample->values[1], sample->values[profile->sample_types.count - 1]);

	return (struct rank){ time, time, index };
}

/* Marks the samples that stay as they are, and sets *@credit to the highest rank of the others. */
static int choose(const struct thinning *thinning, const struct profile *profile, struct room room,
		  bool *is_kept, uint64_t *credit)
{
	AUTO_FREE struct rank *ranks = calloc(profile_sample_count(profile) + 1, sizeof(*ranks));
	size_t count = 0;

	if (!ranks)
		return -ENOMEM;
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		is_kept[i] = location_is_marker(profile, sample.locations[0], MARKER_LOST);
		if (!is_kept[i] && (int)sample.locations[0] != thinning->rare_location)
			ranks[count++] = rank_of(profile, &sample, i);
	}

	struct room half = { howmany(room.stacks, 2), howmany(room.bytes, 2) };
	size_t kept = keep_best(profile, ranks, count, &half, is_kept);

	room = (struct room){ room.stacks / 2 + half.stacks, room.bytes / 2 + half.bytes };
	for (size_t i = kept; i < count; i++)
		ranks[i].score += credit_of(thinning, ranks[i].sample);
	kept += keep_best(profile, ranks + kept, count - kept, &room, is_kept);
	*credit = kept < count ? ranks[kept].score : 0;
	return 0;
}

static int merge_rarest(struct thinning *thinning, struct profile *profile, tick_list *timeline,
			struct room room, struct thinned *thinned)
{
	AUTO_FREE bool *is_kept = calloc(profile_sample_count(profile) + 1, sizeof(*is_kept));
	struct pass pass = { thinning, thinned, is_kept,
			     .is_timed = mode_of_profile(profile) != MODE_CPU };
	uint64_t credit;

	if (!is_kept || thinning_rare_location(thinning, profile) < 0 ||
	    choose(thinning, profile, room, is_kept, &credit) || regroup(&pass, profile, timeline))
		return -ENOMEM;
	thinning->credit = MAX(thinning->credit, credit);
	thinning->owners = pass.owners;
	return 0;
}

static bool fits(const struct thinning *thinning, const struct profile *profile, struct room room)
{
	return profile_sample_count(profile) <= room.stacks + thinning->owners &&
	       sample_bytes(profile) <= room.bytes;
}

int thinning_run(struct thinning *thinning, struct profile *profile, tick_list *timeline,
		 struct thinned *thinned)
{
	struct room room = { thinning->max_stacks - thinning->max_stacks / 4,
			     max_sample_bytes(thinning, profile) / 4 * 3 };
	int err = thinning_shed(thinning, profile, timeline, 1U << LABEL_TID);

	if (!err && !fits(thinning, profile, room))
		err = thinning_shed(thinning, profile, timeline, ID_LABELS);
	if (!err && !fits(thinning, profile, room))
		err = merge_rarest(thinning, profile, timeline, room, thinned);

	/* The owners alone may be over the limit, and must not cause a pass for every sample. */
	thinning->least_bytes = sample_bytes(profile) / 8 * 9;
	return err;
}

/* Takes up to @wanted from *@count, and returns how much that was. */
static uint64_t take_from(uint64_t *count, uint64_t wanted)
{
	uint64_t taken = MIN(*count, wanted);

	*count -= taken;
	return taken;
}

void thinned_account(const struct thinned *thinned, struct capture_stats *stats)
{
	uint64_t lost = thinned->lost.count;

	for (int kind = 0; kind < KIND_RARE; kind++) {
		stats->stacks[KIND_RARE] += take_from(&stats->stacks[kind], thinned->stacks[kind]);
		stats->times[KIND_RARE] += take_from(&stats->times[kind], thinned->times[kind]);
	}
	take_from(&stats->stacks[KIND_RARE], lost);
	take_from(&stats->from_snapshot, lost - take_from(&stats->in_kernel, lost));
	stats->lost[LOST_MAX_STACKS] += lost;
	stats->lost_time += thinned->lost.time;
}

void thinned_add(struct thinned *sum, const struct thinned *more)
{
	for (int kind = 0; kind < KIND_RARE; kind++) {
		sum->stacks[kind] += more->stacks[kind];
		sum->times[kind] += more->times[kind];
	}
	sum->lost.count += more->lost.count;
	sum->lost.time += more->lost.time;
}
