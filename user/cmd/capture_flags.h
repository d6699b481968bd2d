/* SPDX-License-Identifier: BSD-2-Clause */
/* The flags that choose what to profile and how, for any subcommand that samples. */
#pragma once

#include "user/capture/config/options.h"
#include "user/cmd/flags.h"

struct capture_flags {
	struct capture_options options;
	string_list keep_labels, drop_labels, languages;
	uint64_t max_memory, max_stacks, table_memory; /* 0 unless they were given */
	bool has_command;
};

/* Sets the defaults, and returns the group to parse with. */
struct flag_group capture_flags_init(struct capture_flags *flags);

/* Completes ->options after parsing. Reports wrong usage, and returns a negative errno for it. */
int capture_flags_check(struct capture_flags *flags);

/*
 * Sets the memory budget, once the options are final, for a command that commonly holds this many
 * @profiles at once. It fails as the check does.
 */
int capture_flags_fit_memory(struct capture_flags *flags, unsigned int profiles);

/* Whether any flag picks out processes, as opposed to leaving some out. */
bool capture_flags_have_target(const struct capture_flags *flags);

/* The part of the check that is about the values of --label. */
int capture_flags_check_labels(const string_list *pairs);
