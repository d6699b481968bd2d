/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A first pass over folded text, which finds how many counts a line has and how precise they are.
 */
#pragma once

#include "user/profile/format/folded_text.h"

struct folded_layout {
	bool is_comparison; /* its lines are STACK BEFORE AFTER */
	int decimals;	    /* that the counts need: 0, 3, 6 or 9 */
};

/*
 * Ignores malformed lines, which the reader reports later. Returns 0, -ENOMEM, or -EBADMSG if the
 * text exceeds the limits for a file of @stored bytes. Sets @error->warning if the layout is
 * ambiguous.
 */
int folded_survey(struct folded_lines lines, size_t stored, struct folded_layout *layout,
		  struct read_error *error);
