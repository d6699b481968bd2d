/* SPDX-License-Identifier: BSD-2-Clause */
/* What only the whole of a folded text can tell about how each of its lines is to be read. */
#pragma once

#include "user/profile/format/folded_text.h"

struct folded_layout {
	bool is_comparison; /* its lines are STACK BEFORE AFTER */
	int decimals;	    /* that the counts need: 0, 3, 6 or 9 */
};

/*
 * Leaves bad lines for the reader to find. Returns 0, -ENOMEM, or -EBADMSG if the text is past the
 * limits for a file of @stored bytes. Sets @error->doubt if the layout is a guess.
 */
int folded_survey(struct folded_lines lines, size_t stored, struct folded_layout *layout,
		  struct read_error *error);
