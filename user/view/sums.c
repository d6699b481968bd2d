// SPDX-License-Identifier: BSD-2-Clause
#include "user/view/sums.h"

#include <errno.h>
#include <limits.h>

#include "base/util.h"

#define ROOT 0

/* Sets a group apart from a function of the same name. */
#define GROUP_KEY (UINT64_C(1) << 63)

static int add_node(struct sums *sums, uint32_t parent, uint32_t name, bool is_group)
{
	struct node node = { name, parent, NO_NODE, NO_NODE, .is_group = is_group };

	if (sums->nodes.count == INT_MAX || vector_push(&sums->nodes, node))
		return -ENOMEM;
	return (int)sums->nodes.count - 1;
}

static void add_amount(struct amount *amount, const struct path *path)
{
	amount_add(amount, (struct amount){ path->value, path->is_base ? -path->value : 0 });
}

/* Adds sample number @sample to @parent's child called @name, and returns that child's index. */
static int visit(struct sums *sums, uint32_t parent, uint32_t name, bool is_group, size_t sample,
		 const struct path *path)
{
	uint64_t key = (is_group ? GROUP_KEY : 0) | (uint64_t)parent << 32 | name;
	const struct hashmap_entry *known = hashmap_find(&sums->children, key);
	int index = known ? (int)known->number : add_node(sums, parent, name, is_group);

	if (index < 0 || (!known && hashmap_put(&sums->children, key, index)))
		return -ENOMEM;

	struct node *node = &sums->nodes.items[index];

	if (node->last_sample != sample + 1)
		add_amount(&node->total, path);
	node->last_sample = sample + 1;
	return index;
}

struct method {
	bool as_tree, by_self;
	path_edit_fn *edit;
	void *context;
};

static bool needs_group(const struct sums *sums, const struct method *method,
			const struct path *path)
{
	return method->as_tree ? path->group != NO_GROUP :
				 sums->paths.view->group_by && !method->edit;
}

static int add_sample(struct sums *sums, const struct method *method, size_t sample)
{
	struct path path;
	int result = paths_get(&sums->paths, sample, &path) ?: path.value != 0;

	if (result > 0 && method->edit)
		result = method->edit(method->context, &sums->paths, &path);
	if (result <= 0)
		return result;
	add_amount(&sums->nodes.items[ROOT].total, &path);

	int group = needs_group(sums, method, &path) ?
			    visit(sums, ROOT, path.group, true, sample, &path) :
			    ROOT;
	int node = group;

	for (size_t i = 0; node >= 0 && i < path.depth; i++) {
		if (path.names[i] == sums->gap && !method->as_tree && i + 1 < path.depth &&
		    !path.are_callers)
			continue;
		node = visit(sums, method->as_tree ? node : group, path.names[i], false, sample,
			     &path);
	}
	if (node >= 0)
		add_amount(&sums->nodes.items[node].self, &path);
	return MIN(node, 0);
}

int node_compare_by_self(const struct node *a, const struct node *b)
{
	int result = COMPARE(magnitude(b->self.value), magnitude(a->self.value));

	return result ?: COMPARE(magnitude(b->total.value), magnitude(a->total.value));
}

struct order {
	const struct sums *sums;
	bool by_self;
};

static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct order *order = context;
	const struct node *a = sums_node(order->sums, *(const uint32_t *)left);
	const struct node *b = sums_node(order->sums, *(const uint32_t *)right);
	int result = COMPARE(a->parent, b->parent);

	if (!result && order->by_self && !a->is_group)
		result = node_compare_by_self(a, b);
	result = result ?: COMPARE(magnitude(b->total.value), magnitude(a->total.value));
	return result ?: strcmp(sums_name(order->sums, a), sums_name(order->sums, b));
}

static int link_children(struct sums *sums, bool by_self)
{
	AUTO_VECTOR VECTOR(uint32_t) sorted = {};
	struct order order = { sums, by_self };

	for (size_t i = ROOT + 1; i < sums->nodes.count; i++)
		if (vector_push(&sorted, i))
			return -ENOMEM;
	vector_sort_with(&sorted, compare_nodes, &order);
	for (size_t i = sorted.count; i--;) {
		struct node *node = &sums->nodes.items[sorted.items[i]];

		node->next_sibling = sums->nodes.items[node->parent].first_child;
		sums->nodes.items[node->parent].first_child = sorted.items[i];
	}
	return 0;
}

static int add_up(struct sums *sums, const struct view *view, struct method method)
{
	*sums = (struct sums){};
	paths_init(&sums->paths, view, method.as_tree ? view->root : view->group_by);

	int gap = paths_add_name(&sums->paths, PROFILE_GAP);
	int err = gap < 0 ? gap : add_node(sums, NO_NODE, NO_GROUP, true);

	sums->gap = gap;
	for (size_t i = 0; !err && i < profile_sample_count(view->profile); i++)
		err = add_sample(sums, &method, i);
	hashmap_deinit(&sums->children);
	return err ?: link_children(sums, method.by_self);
}

int sums_by_function(struct sums *sums, const struct view *view)
{
	return add_up(sums, view, (struct method){ .by_self = !view->by_total });
}

int sums_by_path(struct sums *sums, const struct view *view)
{
	return add_up(sums, view, (struct method){ .as_tree = true });
}

int sums_by_edited(struct sums *sums, const struct view *view, path_edit_fn *edit, void *context,
		   bool by_self)
{
	return add_up(sums, view,
		      (struct method){ .by_self = by_self, .edit = edit, .context = context });
}

int sums_by_edited_path(struct sums *sums, const struct view *view, path_edit_fn *edit,
			void *context)
{
	return add_up(sums, view,
		      (struct method){ .as_tree = true, .edit = edit, .context = context });
}

void sums_deinit(struct sums *sums)
{
	paths_deinit(&sums->paths);
	vector_deinit(&sums->nodes);
}
