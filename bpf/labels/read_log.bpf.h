/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How labels are read from a task that is not the current one.
 *
 * Only the scan's outermost function can read that task's memory. So the readers run again and
 * again, and take their reads from a log, in order. A run fails from the first read that the log
 * lacks, and the scan then adds that one.
 */
#pragma once

#include "bpf/core/maps.bpf.h"
#include "bpf/shared/label_records.h"
#include "bpf/shared/wait_records.h"

/* libstacktap and an SDK together need some thirty. Further ones fail. */
#define MAX_LOGGED_READS 48
#define MAX_LOGGED_BYTES (MAX_LABELS_SIZE + MAX_KEYS_SIZE)

struct logged_read {
	uint64_t address, size;
	uint64_t copy; /* an address in the log's bytes, or 0 if the read has failed */
};

struct read_log {
	uint64_t count, next;
	uint64_t used;	/* by the reads before the next one */
	bool is_wanted; /* this run has failed, for lack of reads[count] */
	struct logged_read reads[MAX_LOGGED_READS];
	uint8_t bytes[MAX_LOGGED_BYTES + MAX_KEYS_SIZE];
};

DEFINE_MAP(read_logs, ARRAY, uint32_t, struct read_log, 1, 0);

static __always_inline bool is_scan(uint32_t slot)
{
	return mode_has_waits(config.mode) && slot == SLOT_SCAN;
}

/* NULL unless the sample in @slot is the scan's. */
static __always_inline struct read_log *read_log_of(uint32_t slot)
{
	uint32_t zero = 0;

	return is_scan(slot) ? bpf_map_lookup_elem(&read_logs, &zero) : NULL;
}

static __always_inline bool awaits_read(uint32_t slot)
{
	const struct read_log *log = read_log_of(slot);

	return log && log->is_wanted;
}

/* Returns the address of the copy, or 0. */
GLOBAL uint64_t find_logged(uint64_t address, uint64_t size)
{
	struct read_log *log = read_log_of(SLOT_SCAN);

	if (!log)
		return 0;

	struct logged_read *read = &log->reads[BOUNDED(log->next, MAX_LOGGED_READS - 1)];

	if (log->is_wanted || log->next == MAX_LOGGED_READS || log->used > MAX_LOGGED_BYTES)
		return 0;
	if (log->next == log->count || read->address != address || read->size != size) {
		*read = (struct logged_read){ address, size, 0 };
		log->count = log->next;
		log->is_wanted = true;
		return 0;
	}
	log->next++;
	log->used += size;
	return read->copy;
}

/* As read_user(), for the subject of the sample in @slot. */
static __always_inline long read_subject(uint32_t slot, void *to, uint64_t size, uint64_t address)
{
	if (!is_scan(slot))
		return read_user(to, size, address);
	return bpf_probe_read_kernel(to, size, (void *)find_logged(address, size));
}
