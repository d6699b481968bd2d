/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Draws a struct browser on the terminal with ncurses. A process can have only one screen. While it
 * is open, messages to stderr appear in its last line, and they are printed in full when it closes.
 */
#pragma once

#include "user/view/browser.h"

/* The keys that the browser alone cannot act on. */
enum screen_request {
	SCREEN_NOTHING,
	SCREEN_TOGGLE_SUM,
	SCREEN_PAUSE,
	SCREEN_CLEAR,
	SCREEN_SAVE,
	SCREEN_QUIT
};

struct screen;

/* Returns NULL if stdout is no terminal that can be drawn on. */
struct screen *screen_open(void);
void screen_close(struct screen *screen);

/* Returns a descriptor to poll for keys, or -1. Only screen_read_keys() notices a resize. */
int screen_fd(const struct screen *screen);

/*
 * Handles the waiting keys, and stops at the first that makes a request. Returns that request, or
 * -ENOMEM.
 */
int screen_read_keys(struct screen *screen, struct browser *browser);

/* Whether a key or a change of size has come since it was drawn. */
bool screen_is_stale(const struct screen *screen);

void screen_draw(struct screen *screen, const struct browser *browser, const char *status);
