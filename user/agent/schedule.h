/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * When windows open and close. Slot N starts N intervals after the origin, however late anything
 * before it was, so the schedule cannot drift. It reads no clock: the caller says what time it is.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Set the first three, and zero the rest. With ->duration equal to ->interval there is no gap. */
struct schedule {
	uint64_t origin, interval, duration;
	uint64_t slot; /* of the open window, or else of the next */
	bool is_open;
};

/* What to do now, in this order. */
struct schedule_step {
	bool close, open;
	uint64_t skipped; /* slots that will have no window of their own */
};

/* When the next step is due. */
uint64_t schedule_deadline(const struct schedule *schedule);

/* A slot is skipped once half of its window has passed. @now must not go back. */
struct schedule_step schedule_advance(struct schedule *schedule, uint64_t now);
