/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The BPF program and its maps, from user space. Nothing is pinned, so all of it leaves the kernel
 * with the last descriptor, however this process ends.
 */
#pragma once

#include "bpf/shared/label_records.h"
#include "bpf/shared/runtime_records.h"
#include "user/capture/config/stats.h"
#include "user/capture/target/filter.h"

struct bpf_object;
struct sampler;

/* Each returns 0, or a negative errno that stops the reading and is returned from it. */
typedef int record_fn(void *context, const struct record_header *record, size_t size);
typedef int count_fn(void *context, uint32_t generation, const struct sample_key *key,
		     const struct weight *weight);

/* Loads the program, unattached. Failures are reported. */
int sampler_create(const struct capture_options *options, struct filter *filter,
		   record_fn *on_record, void *context, struct sampler **sampler);
void sampler_destroy(struct sampler *sampler);

const struct bpf_object *sampler_object(const struct sampler *sampler);
struct sampler_bpf *sampler_skeleton(const struct sampler *sampler);

/* The program that a perf event runs. It is negative in a mode that has no such events. */
int sampler_program_fd(const struct sampler *sampler);

int sampler_cgroups_fd(const struct sampler *sampler);

/* For the programs that filter other tasks than the current one. Call it after any change. */
void sampler_set_cgroups(struct sampler *sampler, const struct filter *filter);

/* Readable when a snapshot is waiting, or many other records are. */
int sampler_ring_fd(const struct sampler *sampler);

/* Hands on at least the records that are in the ring now. */
int sampler_read_ring(struct sampler *sampler);

/*
 * Starts a new generation, and returns the one that ended. Once no program can still be counting
 * in it, and the ring has been read, drain it.
 */
uint32_t sampler_flip(struct sampler *sampler);
int sampler_drain(struct sampler *sampler, uint32_t generation, count_fn *on_count, void *context);

/* Under --max-cpu, each tick counts this many times from now on. */
void sampler_set_stride(struct sampler *sampler, uint32_t stride);

/* Totals over all CPUs. */
int sampler_counters(struct sampler *sampler, struct sampler_counters *counters);
size_t sampler_map_entries(const struct sampler *sampler);

/* The programs' run time, in ns since they were loaded, and the size of their maps. */
uint64_t sampler_time(const struct sampler *sampler);
uint64_t sampler_memory(struct sampler *sampler);

/* Whether the program can hand samples to the programs of runtimes. */
bool sampler_has_runtimes(const struct sampler *sampler);

/* Whether it sends the mappings that its records need, so that perf need not report any. */
bool sampler_lists_mappings(const struct sampler *sampler);

/* A descriptor of the few kernel types that it was relocated against, or -1 if it took them all. */
int sampler_kernel_types(const struct sampler *sampler);

/* The memory of the unwind tables. Growing it waits for an RCU grace period. */
void *sampler_arena(const struct sampler *sampler);
bool sampler_can_grow_arena(const struct sampler *sampler);
bool sampler_grow_arena(struct sampler *sampler);

/* These update its maps. A NULL entry is removed. A failure only costs more snapshots. */
void sampler_set_file(struct sampler *sampler, const struct file_key *key, uint32_t id);
void sampler_filter_files(struct sampler *sampler, bool (*keep)(void *context, uint32_t id),
			  void *context);
void sampler_set_table(struct sampler *sampler, uint64_t chunk, const struct unwind_table *table);
void sampler_remove_table(struct sampler *sampler, uint64_t chunk);
void sampler_set_label_file(struct sampler *sampler, uint32_t file, const struct label_file *entry);
void sampler_set_interpreter(struct sampler *sampler, uint32_t file,
			     const struct interpreter_entry *entry);
void sampler_set_process(struct sampler *sampler, const struct process_key *key,
			 const struct process_entry *entry);
