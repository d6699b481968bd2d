// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/source/sources.h"

extern const struct source clock_source, wait_source, allocation_source;

/* Sources resume in this order, and pause in the reverse order. */
static const struct source *const table[] = { &clock_source, &wait_source, &allocation_source };

struct sources {
	struct source_tools tools;
	void *selves[ARRAY_SIZE(table)]; /* NULL for a source that is not in use */
};

#define for_each_with(callback, i, sources)            \
	for (size_t i = 0; i < ARRAY_SIZE(table); i++) \
		if ((sources)->selves[i] && table[i]->callback)

static bool is_used(const struct source *source, const struct capture_options *options)
{
	return source->modes & 1U << options->mode;
}

int sources_configure(struct sampler_bpf *bpf, const struct capture_options *options)
{
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(table); i++)
		err = table[i]->configure ? table[i]->configure(bpf, options) : 0;
	return err;
}

struct source_sizes sources_sizes(const struct capture_options *options)
{
	struct source_sizes sum = {};

	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		if (!is_used(table[i], options) || !table[i]->sizes)
			continue;

		struct source_sizes sizes = table[i]->sizes(options);

		sum.map_entries += sizes.map_entries;
		sum.ring_size += sizes.ring_size;
	}
	return sum;
}

int sources_create(const struct source_tools *tools, struct sources **sources)
{
	struct sources *new = *sources = calloc(1, sizeof(*new));
	int err = 0;

	if (!new)
		return -ENOMEM;
	new->tools = *tools;
	for (size_t i = 0; !err && i < ARRAY_SIZE(table); i++)
		if (is_used(table[i], tools->options))
			err = table[i]->create(&new->tools, &new->selves[i]);
	return err;
}

void sources_destroy(struct sources *sources)
{
	if (!sources)
		return;
	for_each_with(destroy, i, sources)
		table[i]->destroy(sources->selves[i]);
	free(sources);
}

int sources_add_cpu(struct sources *sources, uint32_t cpu)
{
	int err = 0;

	for_each_with(add_cpu, i, sources)
		err = err ?: table[i]->add_cpu(sources->selves[i], cpu);
	return err;
}

int sources_set_period(struct sources *sources, uint64_t period)
{
	int err = 0;

	for_each_with(set_period, i, sources)
		err = err ?: table[i]->set_period(sources->selves[i], period);
	return err;
}

int sources_resume(struct sources *sources, uint64_t *when)
{
	int err = 0;

	for_each_with(resume, i, sources)
		err = err ?: table[i]->resume(sources->selves[i], when);
	return err;
}

int sources_pause(struct sources *sources, uint64_t *when)
{
	int err = 0;

	for (size_t i = ARRAY_SIZE(table); !err && i--;)
		if (sources->selves[i] && table[i]->pause)
			err = table[i]->pause(sources->selves[i], when);
	return err;
}

int sources_cut(struct sources *sources, uint64_t when)
{
	int err = 0;

	for_each_with(cut, i, sources)
		err = err ?: table[i]->cut(sources->selves[i], when);
	return err;
}

void sources_quiesce(struct sources *sources)
{
	for_each_with(quiesce, i, sources)
		table[i]->quiesce(sources->selves[i]);
}
