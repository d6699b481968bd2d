/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The scheduler's side of --mode off-cpu and wall. Its programs are part of the sampler, and count
 * in the same maps. They are attached only between a resume and a pause.
 *
 * In --mode cpu there are no waits: every function takes NULL, and does nothing. Failures are
 * reported.
 */
#pragma once

#include "user/capture/target/filter.h"

struct sampler_bpf;
struct waits;

/* Called now and then during a scan, to empty the ring and the counts. */
typedef int catch_up_fn(void *context);

/* How many threads can have a clock. */
size_t waits_thread_limit(const struct capture_options *options);

/* What the counts and the ring need, so that no wait is lost while stacktap gets no CPU. */
size_t waits_map_entries(const struct capture_options *options);
size_t waits_ring_size(const struct capture_options *options);

/* For the sampler, between opening and loading, in every mode. */
int waits_configure(struct sampler_bpf *bpf, const struct capture_options *options);

/* @bpf must be loaded, and outlive the waits. */
int waits_create(struct sampler_bpf *bpf, catch_up_fn *catch_up, void *context,
		 struct waits **waits);
void waits_destroy(struct waits *waits);

/* To be called before the first resume, and again when the cgroups or CPUs may have changed. */
void waits_follow_cgroups(struct waits *waits, const struct filter *filter);
int waits_follow_cpus(struct waits *waits);

/*
 * @now is the moment at which each takes effect, by kernel_clock_ns(). After a cut or a pause, all
 * of every thread's time up to then is in the ring or the counts. A cut during a pause is ignored.
 */
int waits_resume(struct waits *waits, uint64_t *now);
int waits_cut(struct waits *waits, uint64_t now);
int waits_pause(struct waits *waits, uint64_t *now);

/* Returns once every sample that the scheduler had begun is over. */
void waits_quiesce(struct waits *waits);
