/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The way back from runtime.asmcgocall and runtime.systemstack. While they are on the
 * thread's own stack, a callback may grow the goroutine's and the collector may shrink it. Either
 * moves it, and leaves the frame pointer in memory that is soon another goroutine's. So a walk must
 * find the old sp as the function itself will.
 */
#pragma once

#include "base/cursor.h"
#include "user/unwind/go_frame.h"

#define GO_SWITCH_STAGES 6

/* From @start on, the sp that the function left is where these fields of a rule say. */
struct go_switch_stage {
	uint32_t start;
	uint8_t reg, flags;
	int32_t offset;
};

struct go_switch {
	struct go_switch_stage stages[GO_SWITCH_STAGES];
	size_t count;
};

/* Returns false unless @code, a whole function, is in a form that we know. */
bool go_switch_read(struct cursor code, struct go_switch *route);

/* The rule at @offset, where the stack delta is @delta. */
struct unwind_rule go_switch_rule(const struct go_switch *route, const struct go_frame *frame,
				  uint32_t offset, int32_t delta);

/*
 * These take the whole code of the function that they name, and give 0 if they cannot tell. The
 * first gives the offset of a thread's current goroutine in the thread's record. The second gives
 * that of the saved link register in a goroutine's record, which only arm64 has.
 */
int32_t go_switch_current_offset(struct cursor systemstack);
int32_t go_switch_link_offset(struct cursor morestack);

/* For mcall and morestack, which never come back: where sp is first on the thread's own stack. */
uint32_t go_switch_departure(struct cursor whole);
