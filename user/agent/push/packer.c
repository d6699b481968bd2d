// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/push/packer.h"

#include "base/memory_stream.h"

struct packer {
	const struct protocol *protocol;
	struct shared_counters *shared_counters;
	struct spool_writer writer;
	_Atomic uint64_t *unspooled;
};

uint64_t count_samples(const struct profile *profile)
{
	uint64_t samples = 0;

	for (size_t i = 0; i < profile_sample_count(profile); i++)
		samples += profile_sample(profile, i).values[0];
	return samples;
}

static void drop(struct packer *packer, uint64_t samples, int error)
{
	struct problem problem;

	problem_set(&problem, error, "cannot write to the spool: %m");
	shared_counters_drop(packer->shared_counters, PUSH_DROP_UNWRITTEN, samples, problem.text);
}

static int spool_batch(struct packer *packer, const struct batch *batch, uint64_t samples)
{
	AUTO_FREE char *body = NULL;
	size_t size = 0;
	FILE *stream = memory_stream_open(&body, &size);

	if (!stream)
		return -ENOMEM;

	int err = packer->protocol->encode(batch, stream);

	if (fclose(stream) || err)
		return err ?: -ENOMEM;
	return spool_add(&packer->writer, &(byte_vector){ (uint8_t *)body, size, size }, samples);
}

/* A disk that has no room for this batch may have room for the next. */
static void take_batch(void *context, const struct batch *batch)
{
	struct packer *packer = context;
	uint64_t samples = 0;

	vector_for_each(part, &batch->parts)
		samples += count_samples(part->profile);

	int err = spool_batch(packer, batch, samples);

	if (err)
		drop(packer, samples, err);
	*packer->unspooled -= samples;
}

void packer_run(struct profile *window, const struct protocol *protocol, size_t max_parts,
		const struct spool *spool, _Atomic uint64_t *unspooled)
{
	struct packer packer = { protocol, spool->shared_counters, .unspooled = unspooled };
	AUTO_PROFILE struct profile *relabelled = NULL;
	bool has_lost_labels = false;
	int err = spool_begin(&packer.writer, spool);

	err = err ?: series_relabel(window, &protocol->labels, &relabelled, &has_lost_labels);
	if (has_lost_labels)
		shared_counters_warn(
			packer.shared_counters, TOPIC_LABELS,
			"some labels are left out, for being more than %d on a sample, having "
			"over %d values or having the same name; see --label and --drop-label",
			MAX_SERIES_LABELS, MAX_SERIES_VALUES);
	err = err   ?:
		      split_profile(relabelled, &protocol->labels,
				    MIN(max_parts, protocol->max_parts(window)), take_batch,
				    &packer);
	if (err) {
		drop(&packer, *unspooled, err);
		*unspooled = 0;
	}
	spool_end(&packer.writer);
	sem_post(&packer.shared_counters->wakeup);
}
