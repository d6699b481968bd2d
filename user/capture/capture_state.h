/* SPDX-License-Identifier: BSD-2-Clause */
/* The inside of a capture. Only the files of this folder use it. */
#pragma once

#include "user/capture/config/rate_policy.h"
#include "user/capture/naming/naming.h"
#include "user/capture/source/runtime_loader.h"
#include "user/capture/source/sampler.h"
#include "user/capture/source/sources.h"
#include "user/capture/unwinding/snapshot.h"
#include "user/capture/usdt/usdt_files.h"
#include "user/capture/usdt/usdt_ring.h"

enum usdt_use {
	USDT_FOR_EVENTS,
	USDT_FOR_HEAP,
	USDT_USES,
};

struct capture {
	struct filter filter;
	struct sampler *sampler;
	struct runtime_loader loader;
	id_list preloaded_pids; /* one for each interpreter that ran at the start */
	struct perf_events *events;
	struct sources *sources;
	int epoll;
	int snapshot_timer; /* -1 if each snapshot wakes us */

	struct snapshot_tools tools;
	struct id_table id_tables[2]; /* by the parity of the generation */
	struct collecting collecting;
	struct bpf_code bpf_code;
	struct naming *naming;
	int slices_named;
	struct usdt_ring usdt_ring;
	struct probe_search event_search;
	struct usdt_files *usdt_files[USDT_USES]; /* each is NULL unless it is listening */
	struct heap *heap;			  /* NULL in other modes */
	uint64_t samples_read; /* from Go's buckets, which the kernel has not counted */

	uint64_t keys_drained, throttles;
	uint64_t hotplug_checked, cgroups_checked;
	bool is_slow, cgroups_are_watched, was_resumed;
	uint64_t resumed;		    /* when, or 0 while paused */
	uint64_t drained[COUNTED_STATUSES]; /* of the kernel's counted[] */
	bool has_dropped_stacks;

	struct rate_policy rate;
	uint64_t cost, cost_checked; /* ns of CPU time so far, and when that was */
	uint64_t throttles_seen;

	/* The slice that is open. */
	int slice;
	struct collector collector;
	uint64_t start_time, duration;
	struct capture_stats before; /* the totals of what no collector counts, at its start */

	string_list labels;	/* our copies, for the next one */
	uint64_t samples_taken; /* in those that have been handed over */
};

/* The sampler, the table of processes and the snapshots call these, with the capture as context. */
record_fn drain_record;
poll_events_fn drain_side_band;
file_probed_fn drain_file_probed;
int drain_unwound(void *context, const struct raw_sample *sample);
void drain_file_met(void *context, uint32_t file, struct file_user user);

/* Gives the kernel a file's id, without waiting for a snapshot to say what it knows the file by. */
void drain_publish_early(struct capture *capture, uint32_t file, struct file_user user);

/* Reads the rings, and finishes what snapshots it can. */
int drain_rings(struct capture *capture);

/* Returns once every run of a BPF program that had begun is over. */
void drain_wait_for_programs(void *context);

/* Ends a generation of counts, and adds them to the open slice. */
int drain_counts(struct capture *capture);
int drain_if_filling(struct capture *capture);

/* Both wait. Call the first once the sampler exists, and the second just before sampling starts. */
int preload_programs(struct capture *capture);
int preload_files(struct capture *capture);

/* Changes the rate, if --max-cpu calls for that, and tells the program of throttling. */
int rate_control_poll(struct capture *capture);

/* If every sample is a snapshot, a timer wakes the capture to read them. Set it at each poll. */
int snapshot_timer_create(struct capture *capture);
void snapshot_timer_set(struct capture *capture);

/* These do nothing unless there are probes to keep, for events or in --mode heap. */
int usdt_follow(struct capture *capture, const struct process_event *event);
int usdt_sampled(struct capture *capture, const struct record_header *record);
int usdt_poll(struct capture *capture);
int usdt_sweep(struct capture *capture);
void usdt_stop(struct capture *capture);

/* These do nothing outside --mode heap. heap_stop() removes the probes. */
int heap_start(struct capture *capture);
void heap_stop(struct capture *capture);
void heap_destroy(struct capture *capture);
int heap_resume(struct capture *capture);
int heap_record(struct capture *capture, const struct record_header *record, size_t size);
int heap_poll(struct capture *capture);
bool heap_wants_cut(const struct capture *capture);
bool heap_has_ended(const struct capture *capture);

/* The first reads what is in use, after a slice's last drain. The second adds it, after naming. */
int heap_end_slice(struct capture *capture);
int heap_complete(struct capture *capture, struct capture_result *slice);
