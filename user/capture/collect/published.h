/* SPDX-License-Identifier: BSD-2-Clause */
/* Which of the labels that a program has published go on its sample. */
#pragma once

#include "user/capture/collect/id_table.h"
#include "user/capture/collect/labels.h"

/* In --drop-label, this stands for all of them, and with ":KEY" for one. */
#define PUBLISHED_LABELS "program"

/* Whether the @length bytes at @name are how --drop-label names one or all of them. */
bool published_is_named(const char *name, size_t length);

/* A key that stacktap uses is its own even on a sample that lacks it. */
bool published_is_reserved(const char *key);

/* Whether @options drop the label @key, or with NULL all of them. */
bool published_is_dropped(const struct capture_options *options, const char *key);

/*
 * Adds @sample's labels to @set, which must already have all others, as those win. Returns 1 if
 * some that were wanted are missing, else 0, or fails as profile_add_string() does.
 */
int published_add(struct profile *profile, struct label_budget *budget,
		  const struct capture_options *options, const struct raw_sample *sample,
		  struct label_set *set);

/* For one profile. A memory budget makes it smaller. */
struct label_budget published_budget(uint64_t max_stacks);
