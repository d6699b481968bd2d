/* SPDX-License-Identifier: BSD-2-Clause */
/* What a person watching a capture sees on stderr. */
#pragma once

#include "user/cmd/outputs.h"
#include "user/session/recorder.h"

/* @done is the share of the way to the nearest limit, or negative if there is none. */
void summary_progress(const struct recorder_status *status, uint64_t elapsed, double done);

void summary_print(const struct capture_result *result, const output_list *outputs);
