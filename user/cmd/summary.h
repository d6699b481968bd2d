/* SPDX-License-Identifier: BSD-2-Clause */
/* The progress line and the closing summary that `record` prints on stderr. */
#pragma once

#include "user/cmd/outputs.h"
#include "user/session/recorder.h"

/* @done is the progress toward the nearest limit, from 0 to 1, or negative if there is no limit. */
void summary_progress(const struct recorder_status *status, uint64_t elapsed, double done);

void summary_print(const struct capture_options *options, const struct capture_result *result,
		   const output_list *outputs);
