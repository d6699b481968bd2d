/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A journal keeps the USDT events of one profile until all of its samples have arrived. Programs
 * can send any number, so a journal is bounded, and counts the events that it refuses. A zeroed
 * journal is empty. Functions that return int give 0 or -ENOMEM.
 */
#pragma once

#include "base/interner.h"
#include "user/capture/usdt/usdt_ring.h"

/* The limit on marks, and on past labels. It allows 4,000 a second for a minute, in 14 MB. */
#define MAX_JOURNAL_ENTRIES 250000

/* The limit on the bytes of their distinct strings. */
#define MAX_JOURNAL_TEXT (16 << 20)

/* Notes are few, because each takes a line in every view of the profile. */
#define MAX_NOTES 256

struct journal_entry {
	struct program_event event; /* without its strings */
	uint32_t name, value;	    /* in ->text */
};

typedef VECTOR(struct journal_entry) journal_entries;

struct journal {
	journal_entries marks, past_labels; /* in order of arrival */
	struct interner text;
	struct interner notes; /* the text of each note's comment */
	uint64_t lost;
};

void journal_deinit(struct journal *journal);

int journal_add(struct journal *journal, const struct program_event *event);

/* Adds the events of @source, and its count of lost ones. */
int journal_copy(struct journal *journal, const struct journal *source);

/* Returns @entry's event with its strings, which last until the next add. */
struct program_event journal_event(const struct journal *journal,
				   const struct journal_entry *entry);
