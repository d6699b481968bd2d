/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A browser on the terminal, through ncurses, of which a process can have one. While it is open,
 * what is written to stderr shows in its last line, and comes out in full when it closes.
 */
#pragma once

#include "user/view/browser.h"

/* The keys that the browser alone cannot act on. */
enum screen_request {
	SCREEN_NOTHING,
	SCREEN_PAUSE,
	SCREEN_CLEAR,
	SCREEN_SAVE,
	SCREEN_QUIT
};

struct screen;

/* Returns NULL if stdout is no terminal that can be drawn on. */
struct screen *screen_open(void);
void screen_close(struct screen *screen);

/* Readable when there are keys, or -1. Only reading keys notices a change of size. */
int screen_fd(const struct screen *screen);

/* Acts on waiting keys, up to the first that makes a request. Returns that, or -ENOMEM. */
int screen_read_keys(struct screen *screen, struct browser *browser);

/* Whether a key or a change of size has come since it was drawn. */
bool screen_is_stale(const struct screen *screen);

void screen_draw(struct screen *screen, const struct browser *browser, const char *status);
