// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/schedule.h"

#include "base/util.h"

uint64_t schedule_deadline(const struct schedule *schedule)
{
	uint64_t start = schedule->origin + schedule->slot * schedule->interval;

	return schedule->is_open ? start + schedule->duration : start;
}

/* The first slot that still has more than half of its window to come. */
static uint64_t first_worth_taking(const struct schedule *schedule, uint64_t now)
{
	return (now - schedule->origin + schedule->interval - schedule->duration / 2) /
	       schedule->interval;
}

struct schedule_step schedule_advance(struct schedule *schedule, uint64_t now)
{
	if (now < schedule_deadline(schedule))
		return (struct schedule_step){};

	struct schedule_step step = { .close = schedule->is_open };
	uint64_t next = schedule->slot + step.close;

	schedule->slot = MAX(next, first_worth_taking(schedule, now));
	schedule->is_open = false;
	step.skipped = schedule->slot - next;

	/* When sampling is continuous, the rest of a skipped slot joins the next window. */
	step.open = schedule->duration == schedule->interval || now >= schedule_deadline(schedule);
	schedule->is_open = step.open;
	return step;
}
