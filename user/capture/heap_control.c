// SPDX-License-Identifier: BSD-2-Clause
/*
 * A capture's part in --mode heap. Allocations are samples like any other, and reach their slice
 * through the counts. What is in use is not counted but read, once at each cut: the kernel's table
 * of blocks, and the buckets of every Go program.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/log.h"
#include "user/capture/capture_state.h"
#include "user/capture/heap/go_listings.h"
#include "user/capture/heap/heap_sources.h"
#include "user/capture/heap/live_table.h"
#include "user/capture/release.h"

#include "bpf/sampler.skel.h"

/* Each run of the scan can fill half of the ring. One that brings nothing has met a race. */
#define MAX_RUNS      16
#define MAX_IDLE_RUNS 3

struct reading {
	bool was_made; /* not for a slice that was all within a pause */
	block_list blocks;
};

struct heap {
	struct heap_sources sources;
	struct go_listings go;
	struct in_use in_use;
	struct reading readings[CAPTURE_MAX_BACKLOG]; /* a ring, by the number of the slice */
	size_t live_blocks;			      /* after the last reading */
	size_t overruns;			      /* that earlier slices have counted */
};

static int locate(void *context, const struct task_record *task, uint64_t time, uint64_t address,
		  uint64_t *frame)
{
	return snapshots_locate(&((struct capture *)context)->tools, &task->identity, time, address,
				frame);
}

static int add_go_sample(void *context, struct raw_sample *sample)
{
	struct capture *capture = context;

	sample->slice = capture->slice;
	capture->samples_read += sample->weight.count;
	return drain_unwound(capture, sample);
}

int heap_start(struct capture *capture)
{
	const struct capture_options *options = capture->collecting.options;
	struct sampler_bpf *bpf = sampler_skeleton(capture->sampler);

	if (options->mode != MODE_HEAP)
		return 0;

	struct heap *heap = capture->heap = calloc(1, sizeof(*heap));

	if (!heap)
		return -ENOMEM;
	heap->go = (struct go_listings){ locate, add_go_sample, .context = capture };

	/* The links are the skeleton's, and go with it. */
	if (!(bpf->links.stacktap_owners = bpf_program__attach(bpf->progs.stacktap_owners)) ||
	    !(bpf->links.stacktap_go_exit = bpf_program__attach(bpf->progs.stacktap_go_exit)))
		return log_error(
			-errno,
			"cannot follow processes: %m; the kernel needs CONFIG_BPF_EVENTS, and must not be locked down");

	int err = heap_sources_init(&heap->sources, options, &capture->filter, bpf, capture->epoll);

	capture->usdt_files[USDT_FOR_HEAP] = heap->sources.files;
	return err;
}

void heap_stop(struct capture *capture)
{
	capture->usdt_files[USDT_FOR_HEAP] = NULL;
	if (capture->heap)
		heap_sources_deinit(&capture->heap->sources);
}

void heap_destroy(struct capture *capture)
{
	heap_stop(capture);
	if (!capture->heap)
		return;
	go_listings_deinit(&capture->heap->go);
	in_use_deinit(&capture->heap->in_use);
	for (size_t i = 0; i < CAPTURE_MAX_BACKLOG; i++)
		vector_deinit(&capture->heap->readings[i].blocks);
	free(TAKE(capture->heap));
}

int heap_record(struct capture *capture, const struct record_header *record, size_t size)
{
	const struct go_bucket_record *bucket = (const void *)record;

	if (record->type == RECORD_OVERRUN)
		return heap_sources_overrun(&capture->heap->sources, (const void *)record);

	const struct task_record *task = id_table_record(
		&capture->id_tables[record->generation % 2], bucket->task, RECORD_TASK);

	return task ? go_listings_add(&capture->heap->go, bucket, size, task) : 0;
}

/* Adds the owner of every task to @owners. */
static int run_scan(struct sampler_bpf *bpf, struct hashmap *owners)
{
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(bpf->links.stacktap_owners));
	uint64_t batch[512];

	for (ssize_t size = 1; size;) {
		size = fd < 0 ? fd : read(fd, batch, sizeof(batch));
		if (size < 0 && (fd < 0 || (errno != EAGAIN && errno != EINTR)))
			return log_error(-errno, "cannot scan the processes: %m");
		for (ssize_t i = 0; i < size / (ssize_t)sizeof(*batch); i++)
			if (hashmap_put(owners, batch[i], true))
				return -ENOMEM;
	}
	return 0;
}

static int scan(struct capture *capture, struct hashmap *owners)
{
	struct sampler_bpf *bpf = sampler_skeleton(capture->sampler);
	const struct go_listings *go = &capture->heap->go;
	int err = 0;

	bpf->bss->go_scan++;
	capture->heap->sources.has_new_go_file = false;
	for (int runs = 0, idle = 0; !err && runs < MAX_RUNS && idle < MAX_IDLE_RUNS; runs++) {
		uint64_t before = go->records;

		bpf->bss->go_scan_is_unfinished = false;
		err = run_scan(bpf, owners) ?: drain_rings(capture);
		idle += go->records == before;
		if (!bpf->bss->go_scan_is_unfinished)
			break;
	}
	return err;
}

/* Takes the baselines of Go programs, and opens their files while those are sure to be there. */
static int meet_go_programs(struct capture *capture)
{
	CLEANUP(hashmap_deinit) struct hashmap owners = {};
	int err = scan(capture, &owners);

	go_listings_discard(&capture->heap->go);
	return err;
}

/* A single profile has all that a Go program has allocated, as that program's own profile does. */
int heap_resume(struct capture *capture)
{
	if (!capture->heap)
		return 0;
	if (capture->was_resumed || !capture->collecting.options->is_one_profile)
		go_listings_restart(&capture->heap->go, kernel_clock_ns());
	sampler_skeleton(capture->sampler)->bss->lists_at_exit = true;
	return meet_go_programs(capture);
}

int heap_poll(struct capture *capture)
{
	struct heap *heap = capture->heap;

	if (!heap || !capture->sampler)
		return 0;

	int err = heap_sources_poll(&heap->sources) ?: go_listings_flush_exits(&heap->go);

	return err || !heap->sources.has_new_go_file || !capture->resumed ?
		       err :
		       meet_go_programs(capture);
}

int heap_end_slice(struct capture *capture)
{
	struct heap *heap = capture->heap;

	if (!heap)
		return 0;

	struct sampler_bpf *bpf = sampler_skeleton(capture->sampler);
	struct reading *reading = &heap->readings[capture->slice % CAPTURE_MAX_BACKLOG];
	CLEANUP(hashmap_deinit) struct hashmap owners = {};
	struct living living = { bpf->bss->generation, &owners, &heap->sources.detached };

	reading->was_made = capture->collector.profile->duration > NO_DURATION;
	if (!reading->was_made)
		return 0;

	int err = scan(capture, &owners) ?: go_listings_flush(&heap->go, &owners);

	bpf->bss->lists_at_exit = capture->resumed;
	capture->collector.stats.overruns = heap->sources.overruns - heap->overruns;
	heap->overruns = heap->sources.overruns;

	/* The block of any snapshot that this slice has is then in the table, and keeps its site.
	 */
	drain_wait_for_programs(capture);
	err = err ?: live_table_read(bpf, &living, &reading->blocks);
	heap->live_blocks = bpf->bss->held_blocks;
	return err;
}

int heap_complete(struct capture *capture, struct capture_result *slice)
{
	if (!capture->heap)
		return 0;

	struct reading *reading = &capture->heap->readings[slice->slice % CAPTURE_MAX_BACKLOG];
	int err = reading->was_made ? in_use_add(&capture->heap->in_use, &reading->blocks,
						 capture->collecting.options, slice) :
				      0;

	vector_deinit(&reading->blocks);
	vector_deinit(&slice->timeline);
	return err;
}

bool heap_wants_cut(const struct capture *capture)
{
	return capture->heap && capture->resumed &&
	       live_table_is_filling(sampler_skeleton(capture->sampler),
				     capture->heap->live_blocks);
}

bool heap_has_ended(const struct capture *capture)
{
	return capture->heap && heap_sources_have_ended(&capture->heap->sources);
}
