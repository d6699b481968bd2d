// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/heap/heap_sources.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <inttypes.h>

#include "base/log.h"
#include "user/capture/heap/searches.h"
#include "user/decode/instruction.h"
#include "user/process/file_ref.h"
#include "user/runtime/registry.h"

#include "bpf/sampler.skel.h"

/* Without its probes a process gives no sign that it has joined the target, as by a new cgroup. */
#define RESCAN_INTERVAL (30 * NSEC_PER_SEC)

static int on_mapping(void *context, uint32_t pid, const struct mapping *mapping)
{
	struct heap_sources *sources = context;

	for_each_runtime(number)
		if (registry[number]->find_allocation_hooks &&
		    registry[number]->matches(mapping->backing->path))
			return process_probes_ask(&sources->probes,
						  (struct probe_order){ &sources->hooks, pid },
						  mapping);
	return 0;
}

static void on_go_heap(void *context, const struct file_key *file, const struct go_heap *heap)
{
	struct heap_sources *sources = context;
	struct go_file_key key = { file->size, file->change_time };

	if (heap->cycle_words <= GO_MAX_CYCLE_WORDS)
		bpf_map_update_elem(bpf_map__fd(sources->bpf->maps.go_files), &key, heap, BPF_ANY);
	sources->has_new_go_file = true;
}

static bool samples_itself(const struct heap_sources *sources, uint32_t pid,
			   const struct mapping *mapping)
{
	struct found_file found = open_mapped(&(struct mapped_file){ *mapping, .tid = pid });
	AUTO_CLOSE int fd = found.fd;
	struct file_status status;

	cleanup_close(&found.root);
	if (fd < 0 || file_status(fd, &status))
		return false;
	return usdt_files_has(sources->files, &status.key) ||
	       !bpf_map_lookup_elem(
		       bpf_map__fd(sources->bpf->maps.go_files),
		       &(struct go_file_key){ status.key.size, status.key.change_time },
		       &(struct go_heap){});
}

/* Nothing says which file's malloc() the process calls, so each that has one gets the probes. */
static int probe_allocators(struct heap_sources *sources, uint32_t pid)
{
	CLEANUP(mapping_set_deinit) mapping_set mappings = {};
	int err = 0;

	if (process_probes_has(&sources->probes, pid) || mapping_set_read(&mappings, pid))
		return 0;
	vector_for_each(mapping, &mappings)
		if (mapping->backing->inode && samples_itself(sources, pid, mapping))
			return 0;
	if (instruction_prepare())
		return log_error(-ENOTSUP, "cannot probe the allocator of process %u: %s", pid,
				 instruction_prepare());
	vector_for_each(mapping, &mappings)
		if (!err && mapping->backing->inode)
			err = process_probes_ask(&sources->probes,
						 (struct probe_order){ &sources->allocator, pid },
						 mapping);
	process_probes_finish(&sources->probes);
	if (!err && !process_probes_has(&sources->probes, pid))
		log_warning(
			"process %u has no malloc() that can be probed, so its allocations are not seen",
			pid);
	return err;
}

int heap_sources_init(struct heap_sources *sources, const struct capture_options *options,
		      const struct filter *filter, struct sampler_bpf *bpf, int epoll)
{
	const struct bpf_program *program = bpf->progs.stacktap_allocation;
	int meanings = bpf_map__fd(bpf->maps.probe_meanings);

	*sources = (struct heap_sources){
		options,
		bpf,
		{ search_sampled_allocations, "allocations", program, meanings },
		{ search_runtime_hooks, "allocations", program, meanings },
		{ search_allocator, "calls of malloc()", program, meanings },
		.probes.prober.epoll = epoll,
		.last_rescan = clock_ns(CLOCK_MONOTONIC),
	};
	sources->files = usdt_files_create(
		filter, &(struct usdt_watch){ &sources->sampled, on_mapping, on_go_heap, sources },
		epoll);

	int err = sources->files ? usdt_files_prepare(sources->files, &options->command_files) :
				   -ENOMEM;

	process_probes_finish(&sources->probes);
	vector_for_each(pid, &options->target.pids)
		err = err ?: probe_allocators(sources, *pid);
	return err;
}

void heap_sources_deinit(struct heap_sources *sources)
{
	process_probes_deinit(&sources->probes);
	usdt_files_destroy(sources->files);
	hashmap_deinit(&sources->detached);
	*sources = (struct heap_sources){};
}

int heap_sources_poll(struct heap_sources *sources)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	process_probes_poll(&sources->probes);
	if (now - sources->last_rescan < RESCAN_INTERVAL)
		return 0;
	sources->last_rescan = now;
	return usdt_files_rescan(sources->files);
}

int heap_sources_overrun(struct heap_sources *sources, const struct overrun_record *record)
{
	bool is_runtime = record->kind == PROBE_TLAB_REFILL;

	if (!process_probes_has(&sources->probes, record->pid))
		return 0;
	process_probes_remove(&sources->probes, record->pid);
	sources->overruns++;
	log_warning(
		"process %u allocates too often: probes of %.1f us each would slow it by more than %" PRIu64
		"%%, so they are removed, and it runs on; %s, or raise --max-slowdown",
		record->pid, (double)record->hit_cost / 1000, sources->options->max_slowdown,
		is_runtime ? "give it larger TLABs" :
			     "restart it with " PRELOAD_LIBRARY " in LD_PRELOAD");
	return is_runtime ? 0 : hashmap_put(&sources->detached, record->header.id, true);
}

bool heap_sources_have_ended(const struct heap_sources *sources)
{
	return sources->overruns && sources->overruns == sources->options->target.pids.count;
}
