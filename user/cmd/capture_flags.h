/* SPDX-License-Identifier: BSD-2-Clause */
/* The flags that choose what to profile and how, for any subcommand that samples. */
#pragma once

#include "user/capture/config/options.h"
#include "user/cmd/flags.h"

struct capture_flags {
	struct capture_options options;
	string_list keep_labels, drop_labels, languages;
	const char *event;
	uint64_t max_memory, max_stacks, table_memory, period,
		max_slowdown; /* 0 unless they were given */
};

/* Sets the defaults, and returns the group to parse with. */
struct flag_group capture_flags_init(struct capture_flags *flags);

/* The same, with only the flags that choose processes and name frames. */
struct flag_group capture_flags_init_for_dump(struct capture_flags *flags);

/* Completes ->options after parsing. For wrong usage, it logs and returns a negative errno. */
int capture_flags_check(struct capture_flags *flags);

/*
 * Sets the memory budget. Call it once the options are final. @profiles is the number of profiles
 * that the command usually holds at once. It fails as capture_flags_check() does.
 */
int capture_flags_fit_memory(struct capture_flags *flags, unsigned int profiles);

/* Whether any flag picks out processes, as opposed to leaving some out. */
bool capture_flags_have_target(const struct capture_flags *flags);

/* Checks only the values of --label, for commands that take no other capture flags. */
int capture_flags_check_labels(const string_list *pairs);
