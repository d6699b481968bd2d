/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The requests that wait for one server: a folder with a file for each. docs/push.md has the
 * format.
 *
 * Forked processes share it. Writers take turns, and a reader needs no lock: an entry appears by a
 * rename and never changes. The process that unlinks an entry is the one that counts its samples.
 *
 * Entries are dated by a clock that nobody can set, which starts at CLOCK_REALTIME. If that is set
 * to another time, the reader renames them to match, so that their ages and order stay true. They
 * do not age between two runs.
 *
 * Functions return 0 or a negative errno, which only spool_open() reports.
 */
#pragma once

#include "base/vector.h"
#include "user/agent/push/shared_counters.h"

struct spool {
	int folder;
	int lock; /* against a second agent */
	uint64_t max_size, max_age;
	struct shared_counters *shared_counters;
};

struct spool_entry {
	uint64_t time; /* when it was added; no two are the same */
	uint64_t samples;
	uint64_t size; /* in whole blocks */
};

typedef VECTOR(struct spool_entry) spool_entries;

struct spool_writer {
	const struct spool *spool;
	int write_lock;
	spool_entries entries;
	size_t oldest; /* those before it are gone */
	uint64_t size;
};

/* Makes the folders that are missing. Close the spool whether or not this fails. */
int spool_open(struct spool *spool, const struct push_options *options,
	       struct shared_counters *shared_counters);
void spool_close(struct spool *spool);

/* For the one reader. Fills an empty list, oldest first, and corrects the shared counters by it. */
int spool_scan(const struct spool *spool, spool_entries *entries);

/* -ENOENT: it is gone, or has just been dropped for being too old or damaged. */
int spool_read(const struct spool *spool, const struct spool_entry *entry, byte_vector *request);

/* -ENOENT: another process has removed it, and counted it. */
int spool_remove(const struct spool *spool, const struct spool_entry *entry);
int spool_drop(const struct spool *spool, const struct spool_entry *entry, enum push_drop drop,
	       const char *cause);

/* Waits for its turn. End the writer whether or not this fails. */
int spool_begin(struct spool_writer *writer, const struct spool *spool);
void spool_end(struct spool_writer *writer);

/* Drops the oldest entries to make room. */
int spool_add(struct spool_writer *writer, const byte_vector *request, uint64_t samples);
