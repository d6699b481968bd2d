/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The events for one profile, kept until all of its samples are there. They come from programs, so
 * they are bounded, and those that are refused are counted. A zeroed journal is empty, and
 * functions that return int give 0 or -ENOMEM.
 */
#pragma once

#include "base/interner.h"
#include "user/capture/usdt/usdt_ring.h"

/* In one profile: 4,000 of each a second for a minute, in 14 MB. */
#define MAX_JOURNAL_ENTRIES 250000

/* Of their distinct strings. */
#define MAX_JOURNAL_TEXT (16 << 20)

/* Each is a line in every view of the profile. */
#define MAX_NOTES 256

struct journal_entry {
	struct program_event event; /* without its strings */
	uint32_t name, value;	    /* in ->text */
};

typedef VECTOR(struct journal_entry) journal_entries;

struct journal {
	journal_entries marks, past_labels; /* in order of arrival */
	struct interner text;
	struct interner notes; /* as comments */
	uint64_t lost;
};

void journal_deinit(struct journal *journal);

int journal_add(struct journal *journal, const struct program_event *event);

/* Adds all that @source has. */
int journal_copy(struct journal *journal, const struct journal *source);

/* Its strings last until the next add. */
struct program_event journal_event(const struct journal *journal,
				   const struct journal_entry *entry);
