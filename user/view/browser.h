/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The state of top's live view, without any drawing. The user picks a tab, may open one process,
 * cgroup or thread, and then opens a function and a chain of its callers. Functions return 0 or
 * -ENOMEM.
 */
#pragma once

#include "user/view/origins.h"
#include "user/view/sums.h"

#define MAX_SEARCH 64

enum tab {
	TAB_FUNCTIONS,
	TAB_PROCESSES,
	TAB_CGROUPS,
	TAB_THREADS,
	TABS
};

enum listing {
	LIST_GROUPS,
	LIST_FUNCTIONS,
	LIST_CALLERS
};

/* A zeroed browser is on the first tab, with no rows. */
struct browser {
	enum tab tab;
	bool by_total;
	VECTOR(char *) trail;	 /* the rows that were opened, by name */
	char search[MAX_SEARCH]; /* that a row's name or program must hold */

	struct view view;
	struct sums sums;
	struct origins origins;
	VECTOR(const struct node *) rows;
	size_t selected;
	char *followed; /* the selected row's name, or NULL to stay on the first */
};

void browser_deinit(struct browser *browser);

/* @profile must stay as it is until the next call. */
int browser_show(struct browser *browser, const struct profile *profile);

int browser_set_tab(struct browser *browser, enum tab tab);
int browser_toggle_order(struct browser *browser);
int browser_search(struct browser *browser, const char *text);
int browser_move(struct browser *browser, long rows);

/* browser_open() opens the selected row, and browser_back() returns to the list before. */
int browser_open(struct browser *browser);
int browser_back(struct browser *browser);

enum listing browser_listing(const struct browser *browser);

/* The label that the tab groups by, or NULL. */
const char *browser_key(const struct browser *browser);
