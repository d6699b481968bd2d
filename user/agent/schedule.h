/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Decides when the agent's windows open and close. Time is divided into slots, one for each window.
 * Slot N starts N intervals after the origin, however late earlier windows were, so the schedule
 * cannot drift.
 *
 * This module reads no clock. The caller passes the time in.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * The caller sets the three times, and zeroes the rest. If ->duration equals ->interval, each
 * window opens as the one before it closes.
 */
struct schedule {
	uint64_t origin, interval, duration;
	uint64_t slot; /* of the open window, or else of the next */
	bool is_open;
};

/* What the caller must do now: first close the open window, then open the next. */
struct schedule_step {
	bool close, open;
	uint64_t skipped; /* slots that will have no window of their own */
};

/* When the next step is due. */
uint64_t schedule_deadline(const struct schedule *schedule);

/* A slot is skipped once half of its window has passed. @now must not go back. */
struct schedule_step schedule_advance(struct schedule *schedule, uint64_t now);
