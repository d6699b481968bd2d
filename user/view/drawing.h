/* SPDX-License-Identifier: BSD-2-Clause */
/* Draws top's view on curses' standard screen. */
#pragma once

#include "user/view/browser.h"

/* What is on the screen besides the browser. A zeroed one is ready. */
struct drawing {
	const char *status, *message;
	size_t first_row;
	bool is_typing, shows_help;
};

void drawing_choose_colours(void);
int drawing_page_rows(void);
void drawing_draw(struct drawing *drawing, const struct browser *browser);
