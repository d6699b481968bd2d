/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The spool holds the requests that wait for one server. It is a folder with one file, called an
 * entry, for each request. docs/push.md gives the format.
 *
 * Packers write to it and the sender reads it. A writer holds flock() on the folder, the write
 * lock. The reader needs no lock, since an entry appears by a rename and never changes. The process
 * that unlinks an entry is the one that counts its samples.
 *
 * Entries are dated by the spool's own clock, which starts at CLOCK_REALTIME and then follows
 * CLOCK_BOOTTIME. If the wall clock is set, the reader renames the entries to match, so that their
 * ages and their order stay true. Entries do not age while no agent runs.
 *
 * Functions return 0 or a negative errno. Only spool_open() logs a failure.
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

/*
 * Fills an empty list with the entries, oldest first, and corrects the shared counters to match.
 * Only the spool's one reader may call it.
 */
int spool_scan(const struct spool *spool, spool_entries *entries);

/*
 * Returns -ENOENT if the entry is gone. It also drops an expired or damaged entry, and returns
 * that.
 */
int spool_read(const struct spool *spool, const struct spool_entry *entry, byte_vector *request);

/* These return -ENOENT if another process has already removed and counted the entry. */
int spool_remove(const struct spool *spool, const struct spool_entry *entry);
int spool_drop(const struct spool *spool, const struct spool_entry *entry, enum push_drop drop,
	       const char *cause);

/* Waits for the write lock. Call spool_end() even if this fails. */
int spool_begin(struct spool_writer *writer, const struct spool *spool);
void spool_end(struct spool_writer *writer);

/* Adds an entry, after dropping the oldest ones if the spool would be too large. */
int spool_add(struct spool_writer *writer, const byte_vector *request, uint64_t samples);
