/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds up the samples of a view, by function or by place in the call tree. */
#pragma once

#include "user/profile/view.h"

#define NO_NODE UINT32_MAX

/* In a comparison, ->value is the change, and ->base what the base had. */
struct amount {
	int64_t value, base;
};

static inline void amount_add(struct amount *sum, struct amount more)
{
	sum->value += more.value;
	sum->base += more.base;
}

struct node {
	uint32_t name; /* in ->paths; NO_GROUP for the group of the samples that lack the label */
	uint32_t parent, first_child, next_sibling;
	struct amount self, total;
	uint32_t last_sample; /* last one counted, plus 1, so that recursion counts once */
	bool is_group;
};

/* Node 0 is the root, and has all samples. Children come most important first. */
struct sums {
	struct paths paths;
	VECTOR(struct node) nodes;
	struct hashmap children; /* by parent and name */
	uint32_t gap;		 /* the name PROFILE_GAP */
};

/* These return 0 or -ENOMEM. Deinit @sums in either case. @view must outlive it. */

/*
 * Makes a node for each function, under the root or, if the view is grouped, under its group. A
 * [gap] is not a function, so it gets no node here, though it does in the call tree and in lists of
 * callers.
 */
int sums_by_function(struct sums *sums, const struct view *view);

/* Makes the call tree, with the values of the view's root label at its top. */
int sums_by_path(struct sums *sums, const struct view *view);

/* May change @path. Returns 1 to count it, 0 to leave it out, or -ENOMEM. */
typedef int path_edit_fn(void *context, struct paths *paths, struct path *path);

/*
 * Passes each sample's path to @edit, and makes a node under the root for each name that remains.
 * The paths have the view's groups.
 */
int sums_by_edited(struct sums *sums, const struct view *view, path_edit_fn *edit, void *context,
		   bool by_self);

/* The same, but the names that remain are a path in a tree. */
int sums_by_edited_path(struct sums *sums, const struct view *view, path_edit_fn *edit,
			void *context);

/* Orders the rows of a table: by self amount, and then by total. */
int node_compare_by_self(const struct node *a, const struct node *b);

void sums_deinit(struct sums *sums);

/* The name is never empty. The caller must escape it. */
static inline const char *sums_name(const struct sums *sums, const struct node *node)
{
	return paths_shown_name(&sums->paths, node->name);
}

static inline bool node_is_blank(const struct node *node)
{
	return !node->self.value && !node->total.value;
}

#define for_each_child(child, sums, parent)                                            \
	for (const struct node *child = sums_node(sums, (parent)->first_child); child; \
	     child = sums_node(sums, child->next_sibling))

static inline const struct node *sums_node(const struct sums *sums, uint32_t index)
{
	return index == NO_NODE ? NULL : &sums->nodes.items[index];
}
