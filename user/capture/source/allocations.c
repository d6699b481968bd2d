// SPDX-License-Identifier: BSD-2-Clause
/*
 * The source of --mode heap: the BPF programs in bpf/heap/. user/capture/heap/ puts their probes in
 * the target's files. Those stay during a pause, since a free that was missed would show as a leak.
 */
#include "user/capture/source/allocations.h"

#include <bpf/libbpf.h>

#include "base/log.h"
#include "user/capture/source/source.h"
#include "user/kernel/grace_period.h"
#include "user/kernel/host.h"
#include "user/kernel/uprobe_link.h"

#include "bpf/sampler.skel.h"

/* A program can allocate gigabytes before its first unwind tables are ready. */
#define RING_SIZE (32 * MIB)

struct allocations {
	struct sampler_bpf *bpf;
	struct grace_period grace;
};

static int configure(struct sampler_bpf *bpf, const struct capture_options *options)
{
	struct bpf_map *maps[] = { bpf->maps.live_blocks,  bpf->maps.probe_meanings,
				   bpf->maps.heap_threads, bpf->maps.overruns,
				   bpf->maps.go_files,	   bpf->maps.go_cursors };
	struct sampler_config *config = &bpf->rodata_config->config;
	bool is_used = options->mode == MODE_HEAP;

	bpf_program__set_autoload(bpf->progs.stacktap_allocation, is_used);
	bpf_program__set_autoload(bpf->progs.stacktap_owners, is_used);
	bpf_program__set_autoload(bpf->progs.stacktap_go_exit, is_used);
	for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
		bpf_map__set_autocreate(maps[i], is_used);
	if (!is_used)
		return 0;
	if (!host_can_measure_waits())
		return log_error(-EOPNOTSUPP, "--mode heap needs Linux 5.18, RHEL 9.2 or later");
	config->max_slowdown = options->max_slowdown;
	config->max_blocks = allocations_block_limit(options);
	config->kernel_stacks = false;
	bpf_map__set_max_entries(bpf->maps.live_blocks, config->max_blocks);
	if (uprobes_can_be_bulk())
		bpf_program__set_expected_attach_type(bpf->progs.stacktap_allocation,
						      ATTACH_IN_BULK);
	return 0;
}

static struct source_sizes sizes(const struct capture_options *options)
{
	(void)options;
	return (struct source_sizes){ .ring_size = RING_SIZE };
}

static int create(const struct source_tools *tools, void **self)
{
	struct allocations *allocations = *self = malloc(sizeof(*allocations));

	if (!allocations)
		return -ENOMEM;
	allocations->bpf = tools->bpf;
	return grace_period_init(&allocations->grace);
}

static void destroy(void *self)
{
	grace_period_deinit(&((struct allocations *)self)->grace);
	free(self);
}

static void quiesce(void *self)
{
	grace_period_wait(&((struct allocations *)self)->grace);
}

static int start(void *self, uint64_t *when)
{
	(void)when;
	((struct allocations *)self)->bpf->bss->samples_allocations = true;
	return 0;
}

static int stop(void *self, uint64_t *when)
{
	(void)when;
	((struct allocations *)self)->bpf->bss->samples_allocations = false;
	quiesce(self);
	return 0;
}

const struct source allocation_source = {
	.modes = 1U << MODE_HEAP,
	.configure = configure,
	.sizes = sizes,
	.create = create,
	.destroy = destroy,
	.resume = start,
	.pause = stop,
	.quiesce = quiesce,
};
