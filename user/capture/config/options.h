/* SPDX-License-Identifier: BSD-2-Clause */
/* What to capture, and how. The lists hold pointers to strings that the caller owns. */
#pragma once

#include "base/clock.h"
#include "base/parse.h"
#include "base/util.h"
#include "bpf/shared/wait_records.h"
#include "user/capture/config/event_names.h"

enum unwind_method {
	UNWIND_AUTO,
	UNWIND_FP,	 /* the kernel's own frame-pointer walk */
	UNWIND_TABLES,	 /* as auto, even on a kernel that this can freeze */
	UNWIND_SNAPSHOT, /* all in user space, as on kernels before 5.17 */
};

/*
 * A thread is chosen if it matches at least one value in each list that is not empty, and no value
 * in the excluded lists.
 */
struct target {
	string_list cgroups, systemd_units, containers, excluded_cgroups;
	string_list comms, excluded_comms;
	id_list pids, tids, cpus;
	bool descendants;   /* of this process, which must be a subreaper, from now on */
	bool with_children; /* all descendants of ->pids match too */
	bool idle;
};

struct capture_options {
	struct target target;
	const char *command;	   /* the program that is about to be started, or NULL */
	string_list command_files; /* its real path and its libraries', if they are worth probing */
	int mode;		   /* enum capture_mode */
	uint64_t frequency;
	struct named_event event; /* in MODE_EVENT, with the period that is to be used */
	uint64_t max_slowdown;	  /* percent; in MODE_HEAP */
	bool wakers;
	uint64_t min_block;   /* ns; shorter waits are sampled */
	uint64_t max_samples; /* 0 for no limit */
	uint64_t max_stacks;
	double max_cpu;	     /* percent of the machine, or 0 for no limit; only in MODE_CPU */
	uint64_t cpu_round;  /* ns over which that is judged */
	bool runs_long;	     /* as the agent does, so fewer wake-ups pay off */
	bool is_one_profile; /* its slices are only added up, so their names can come late */
	bool user_only, kernel_only;
	unsigned int languages;	    /* a bit for each language that is wanted; 0 for all */
	int unwind;		    /* enum unwind_method */
	string_list labels;	    /* KEY=VALUE */
	unsigned int task_labels;   /* a bit for each enum task_label */
	id_list filtered_pids;	    /* whose pid label a full profile keeps; they can change */
	string_list dropped_labels; /* lists of keys; only published ones are dropped by this */

	bool timeline;
	bool wants_events; /* for capture_start_usdt() */

	int symbols; /* enum symbol_detail */
	string_list debug_folders;
	const char *debuginfod; /* URLs, or NULL */
	uint64_t debuginfod_timeout;

	/*
	 * This is polled while a slice waits for names. If it returns true, naming stops. May be
	 * NULL.
	 */
	bool (*is_interrupted)(void *context);
	void *context;

	/* 0 picks a size that suits the CPUs and the frequency. */
	uint64_t map_entries, ring_size;
	uint64_t table_memory;
};

#define DEFAULT_FREQUENCY	   99
#define DEFAULT_MIN_BLOCK	   (NSEC_PER_MSEC / 2)
#define DEFAULT_MAX_SLOWDOWN	   10
#define DEFAULT_MAX_STACKS	   250000
#define DEFAULT_DEBUGINFOD_TIMEOUT (30 * NSEC_PER_SEC)
#define DEFAULT_TABLE_MEMORY	   (16 * MIB)

#define PRELOAD_LIBRARY "libstacktap-heap.so"

/* Up to this many samples a second on all CPUs, a capture uses less memory and wakes less often. */
#define SLOW_SAMPLING 500

static inline size_t capture_cpus(const struct capture_options *options)
{
	return options->target.cpus.count ?: (size_t)sysconf(_SC_NPROCESSORS_ONLN);
}

static inline bool capture_is_slow(const struct capture_options *options)
{
	return options->mode == MODE_CPU &&
	       capture_cpus(options) * options->frequency <= SLOW_SAMPLING;
}

/* Whether it keeps uprobes in the files that the target maps. */
static inline bool capture_has_probes(const struct capture_options *options)
{
	return options->wants_events || options->mode == MODE_HEAP;
}

static inline uint64_t capture_period(const struct capture_options *options)
{
	return NSEC_PER_SEC / options->frequency;
}
