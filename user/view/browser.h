/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the live view lists, and where its user stands: a tab, then perhaps one process or cgroup,
 * then a function and a chain of its callers. It knows no terminal. Failures are -ENOMEM.
 */
#pragma once

#include "user/view/sums.h"

enum tab {
	TAB_FUNCTIONS,
	TAB_PROCESSES,
	TAB_CGROUPS,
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
	VECTOR(char *) trail; /* the rows that were opened, by name */

	struct view view;
	struct sums sums;
	VECTOR(const struct node *) rows;
	size_t selected;
	char *followed; /* the row that stays selected as others pass it, or NULL for the first */
};

void browser_deinit(struct browser *browser);

/* @profile must stay as it is until the next call. */
int browser_show(struct browser *browser, const struct profile *profile);

int browser_set_tab(struct browser *browser, enum tab tab);
int browser_toggle_order(struct browser *browser);
int browser_move(struct browser *browser, long rows);

/* Down into the selected row, and back up. */
int browser_open(struct browser *browser);
int browser_back(struct browser *browser);

enum listing browser_listing(const struct browser *browser);

/* The label that the tab groups by, or NULL. */
const char *browser_key(const struct browser *browser);
