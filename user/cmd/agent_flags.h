/* SPDX-License-Identifier: BSD-2-Clause */
/* The options of `stacktap agent`, from its command line and its config file. */
#pragma once

#include "user/agent/http/http.h"
#include "user/agent/windows.h"
#include "user/cmd/capture_flags.h"
#include "user/cmd/config.h"
#include "user/cmd/push_flags.h"

#define MAX_AGENT_GROUPS 3

struct agent_flags {
	struct capture_flags capture;
	struct windows_options windows;
	struct store_options store, marks_store;
	struct push_options push;
	struct http_options http;
	const char *output, *marks, *listen, *control_path, *config_path, *max_cpu;
	uint64_t ready_fd;

	struct flag_group groups[MAX_AGENT_GROUPS];
	struct command_line line;
	struct config config;
};

/*
 * Returns the same as flags_parse(). @flags points into itself, so it must not be moved. Deinit it
 * even after a failure.
 */
int agent_flags_parse(struct agent_flags *flags, int argc, char **argv);
void agent_flags_deinit(struct agent_flags *flags);

/* Whether windows are written or pushed. If not, the agent samples only during HTTP requests. */
bool agent_flags_want_windows(const struct agent_flags *flags);
