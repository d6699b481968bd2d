// SPDX-License-Identifier: BSD-2-Clause
/* From the kernel's rings and counts into the slices. */
#include <sys/sysmacros.h>

#include "base/log.h"
#include "user/capture/capture_state.h"
#include "user/capture/collect/label_decode.h"
#include "user/capture/config/memory_budget.h"
#include "user/capture/release.h"
#include "user/process/task_paths.h"
#include "user/process/unwanted_files.h"

/* Deep stacks can fill an id table long before they fill the counts. */
#define MAX_ID_TABLE_BYTES (4 * MIB)

static int on_perf_record(void *context, const struct perf_event_header *record)
{
	struct capture *capture = context;
	struct process_event event;

	capture->throttles += side_band_is_throttle(record, record->size);

	int err = bpf_code_note(&capture->bpf_code, record);

	err = err ?: side_band_parse(record, record->size, &event);
	if (err)
		return err;
	if (event.kind == PROC_MAP)
		files_note_mapping(capture->tools.files, event.pid, &event.mapping);
	err = usdt_follow(capture, &event);
	return processes_queue(capture->tools.processes, &event) ?: err;
}

int drain_side_band(void *context)
{
	struct capture *capture = context;

	return perf_events_read(capture->events, on_perf_record, capture);
}

/* Fails only if the ring had no room for an interpreter's stack. */
static bool resolve(struct capture *capture, uint32_t generation, const struct sample_key *key,
		    const struct weight *weight, struct raw_sample *sample)
{
	*sample = (struct raw_sample){ .slice = capture->slice,
				       .generation = generation,
				       .weight = *weight };
	return id_table_resolve(&capture->id_tables[generation % 2], key, sample);
}

/* Keeps the sample under its task, as the kernel does with one whose stack has no room. */
static int add_without_stack(struct capture *capture, uint32_t generation,
			     const struct sample_key *key, const struct weight *weight)
{
	struct sample_key bare = {
		.task = key->task, .status = STACK_DROPPED, .state = key->state, .scope = key->scope
	};
	struct raw_sample sample;

	if (!resolve(capture, generation, &bare, weight, &sample)) {
		collector_lose(&capture->collector, LOST_RING_FULL, weight);
		return 0;
	}
	sample.id = key_id(key);
	if (!capture->has_dropped_stacks)
		log_warning(
			"new stacks come faster than they are read, so some become " PROFILE_RARE_STACKS
			"; each process keeps its total; raise %s",
			memory_has_budget() ? memory_budget_name() :
					      "--ring-size and --map-entries");
	capture->has_dropped_stacks = true;
	return collector_add(&capture->collector, &sample, false);
}

/* A slice waits for its pending snapshots. If it has given up on them, the open one gets them. */
int drain_unwound(void *context, const struct raw_sample *sample)
{
	struct capture *capture = context;
	struct collector *own = naming_collector(capture->naming, sample->slice);
	struct raw_sample placed = *sample;

	placed.slice = own ? sample->slice : capture->slice;
	release_keep_sample(capture->tools.files, &placed);
	return collector_add(own ?: &capture->collector, &placed, true);
}

static void publish_file(struct capture *capture, const struct snapshot_record *snapshot,
			 uint32_t file)
{
	files_pin(capture->tools.files, file,
		  (struct file_user){ snapshot->pid, unwind_address(&snapshot->state) });
	sampler_set_file(capture->sampler, &snapshot->unknown_file, file);
}

/* Where stat() has other numbers for a file than the kernel has, the entry matches nothing. */
void drain_publish_early(struct capture *capture, uint32_t file, struct file_user user)
{
	struct file_ref ref;

	files_get(capture->tools.files, file, &ref);
	if (!ref.key.size)
		return;
	ref.key.device =
		(uint64_t)major(ref.key.device) << KERNEL_MINOR_BITS | minor(ref.key.device);
	files_pin(capture->tools.files, file, user);
	sampler_set_file(capture->sampler, &ref.key, file);
}

/* This saves a snapshot for each further file in a stack. */
void drain_file_met(void *context, uint32_t file, struct file_user user)
{
	struct capture *capture = context;

	if (capture->resumed)
		drain_publish_early(capture, file, user);
}

int drain_file_probed(void *context, uint32_t file, const char *path,
		      const struct file_probes *probes)
{
	struct capture *capture = context;

	label_probe_warn(&probes->labels, path);
	if (label_probe_has_labels(&probes->labels))
		sampler_set_label_file(capture->sampler, file, &probes->labels.file);
	return runtime_files_add(&capture->collecting.runtimes.files, file, path, &probes->runtime);
}

static int on_file(struct capture *capture, const struct snapshot_record *snapshot)
{
	uint32_t file;
	int err = snapshots_examine(&capture->tools, snapshot, &file);

	if (!err && file)
		publish_file(capture, snapshot, file);
	return err;
}

static int on_snapshot(struct capture *capture, const struct snapshot_record *snapshot)
{
	struct raw_sample sample;
	uint32_t file;

	if (!resolve(capture, snapshot->header.generation, &snapshot->key, &snapshot->weight,
		     &sample))
		return add_without_stack(capture, snapshot->header.generation, &snapshot->key,
					 &snapshot->weight);
	sample.time = sample.time ?: snapshot->time;

	int err = snapshots_add(&capture->tools, snapshot, &sample, &file);

	if (!err && file)
		publish_file(capture, snapshot, file);
	return err;
}

static int on_process(struct capture *capture, const struct process_record *record)
{
	struct processes *processes = capture->tools.processes;
	int err = processes_advance(processes, record->time);

	if (!err && record->lacks_mappings)
		err = processes_refresh(processes, record->process.pid, record->process.tid,
					record->time - REFRESH_INTERVAL);
	return err ?: runtimes_process_seen(&capture->collecting.runtimes, record);
}

static int on_mapping(struct capture *capture, const struct task_record *record)
{
	struct processes *processes = capture->tools.processes;
	struct mapping mapping = task_mapping(record);

	if (!mapping.backing)
		return -ENOMEM;
	files_note_mapping(capture->tools.files, record->identity.pid, &mapping);

	int err = processes_advance(processes, record->mapping.time) ?:
			  processes_note(processes, record->identity.pid, &mapping);

	backing_release(mapping.backing);
	return err;
}

int drain_record(void *context, const struct record_header *record, size_t size)
{
	struct capture *capture = context;

	if (usdt_sampled(capture, record))
		return -ENOMEM;
	if (record->type == RECORD_SNAPSHOT)
		return on_snapshot(capture, (const struct snapshot_record *)record);
	if (record->type == RECORD_FRAME)
		return runtimes_frame_seen(&capture->collecting.runtimes,
					   (const struct frame_record *)record);
	if (record->type == RECORD_PROCESS)
		return on_process(capture, (const struct process_record *)record);
	if (record->type == RECORD_MAPPING)
		return on_mapping(capture, (const struct task_record *)record);
	if (record->type == RECORD_FILE)
		return on_file(capture, (const struct snapshot_record *)record);
	if (record->type == RECORD_GO_BUCKET || record->type == RECORD_OVERRUN)
		return heap_record(capture, record, size);
	if (is_label_record(record))
		return label_record_add(&capture->id_tables[record->generation % 2], record, size);
	if (record->type == RECORD_TASK)
		labels_prepare(&capture->collecting.pods, (const struct task_record *)record);
	return id_table_add(&capture->id_tables[record->generation % 2], record, size);
}

static int on_count(void *context, uint32_t generation, const struct sample_key *key,
		    const struct weight *weight)
{
	struct capture *capture = context;
	struct raw_sample sample;

	capture->drained[key->status] += weight->count;
	if (key->status == STACK_DROPPED || !resolve(capture, generation, key, weight, &sample))
		return add_without_stack(capture, generation, key, weight);
	return collector_add(&capture->collector, &sample, false);
}

void drain_wait_for_programs(void *context)
{
	struct capture *capture = context;

	sources_quiesce(capture->sources);
}

int drain_counts(struct capture *capture)
{
	uint32_t generation = sampler_flip(capture->sampler);

	/*
	 * The first wait ends the old generation. Its last records can still be stuck behind one
	 * that another CPU has reserved and not yet filled: the second wait is for that.
	 */
	drain_wait_for_programs(capture);
	drain_wait_for_programs(capture);

	int err = sampler_read_ring(capture->sampler);

	if (!err)
		err = sampler_drain(capture->sampler, generation, on_count, capture);
	id_table_deinit(&capture->id_tables[generation % 2]);
	runtimes_drained(&capture->collecting.runtimes, generation);
	return err;
}

int drain_if_filling(struct capture *capture)
{
	struct sampler_counters counters;
	int err = sampler_counters(capture->sampler, &counters);

	if (err ||
	    (counters.keys - capture->keys_drained <= sampler_map_entries(capture->sampler) / 2 &&
	     id_table_bytes(&capture->id_tables[0]) + id_table_bytes(&capture->id_tables[1]) <
		     memory_limit(MEMORY_ID_TABLES, MAX_ID_TABLE_BYTES)))
		return err;
	capture->keys_drained = counters.keys;
	return drain_counts(capture);
}

int drain_rings(struct capture *capture)
{
	int err = drain_side_band(capture);

	/* Any snapshot from before these events is in the ring by now. */
	uint64_t settled = processes_latest_event(capture->tools.processes);

	err = err ?: sampler_read_ring(capture->sampler);
	err = err ?: snapshots_poll(&capture->tools);
	return err ?: processes_advance(capture->tools.processes, settled);
}
