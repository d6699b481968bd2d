// SPDX-License-Identifier: BSD-2-Clause
#include "user/view/browser.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/util.h"

/* The name of the row for stacks in which the opened function has no caller. */
#define NO_CALLER "<root>"

/* The rows that the user has opened, as indexes of names, for matching against stacks. */
struct narrowing {
	struct browser *browser;
	VECTOR(uint32_t) chain; /* outermost first */
	uint32_t no_caller;
	VECTOR(uint32_t) callers;
};

const char *browser_key(const struct browser *browser)
{
	return (const char *[TABS]){
		[TAB_PROCESSES] = "process", [TAB_CGROUPS] = "cgroup", [TAB_THREADS] = "thread"
	}[browser->tab];
}

static size_t groups_opened(const struct browser *browser)
{
	return browser_key(browser) && browser->trail.count;
}

enum listing browser_listing(const struct browser *browser)
{
	if (browser_key(browser) && !browser->trail.count)
		return LIST_GROUPS;
	return browser->trail.count > groups_opened(browser) ? LIST_CALLERS : LIST_FUNCTIONS;
}

static int number_chain(struct narrowing *narrowing, struct paths *paths)
{
	const struct browser *browser = narrowing->browser;
	int number = paths_add_name(paths, NO_CALLER);

	narrowing->no_caller = number;
	for (size_t i = browser->trail.count; number >= 0 && i-- > groups_opened(browser);) {
		number = paths_add_name(paths, browser->trail.items[i]);
		if (vector_push(&narrowing->chain, number))
			return -ENOMEM;
	}
	return MIN(number, 0);
}

static int keep_callers(struct narrowing *narrowing, struct paths *paths, struct path *path)
{
	if (!narrowing->chain.count && number_chain(narrowing, paths))
		return -ENOMEM;

	size_t length = narrowing->chain.count;

	narrowing->callers.count = 0;
	for (size_t i = 0; length && i + length <= path->depth; i++)
		if (!memcmp(path->names + i, narrowing->chain.items, length * sizeof(uint32_t)) &&
		    vector_push(&narrowing->callers, i ? path->names[i - 1] : narrowing->no_caller))
			return -ENOMEM;
	path->names = narrowing->callers.items;
	path->depth = narrowing->callers.count;
	path->are_callers = true;
	return path->depth > 0;
}

/* Many threads share a name, so each row has the thread's id too. */
static int name_thread(struct paths *paths, struct path *path)
{
	const struct profile *profile = paths->view->profile;
	struct profile_sample sample = profile_sample(profile, path->sample);
	const struct profile_label *tid =
		sample_label(&sample, profile_find_string(profile, "tid"));
	AUTO_FREE char *text =
		tid ? format_text("%s (%" PRId64 ")", paths_shown_name(paths, path->group),
				  tid->number) :
		      NULL;
	int name = tid ? paths_add_name(paths, text) : 0;

	path->group = tid ? (uint32_t)name : path->group;
	return MIN(name, 0);
}

static int narrow(void *context, struct paths *paths, struct path *path)
{
	struct narrowing *narrowing = context;
	struct browser *browser = narrowing->browser;
	enum listing listing = browser_listing(browser);

	if (browser->tab == TAB_THREADS && name_thread(paths, path))
		return -ENOMEM;
	if (listing == LIST_GROUPS) {
		path->names = &path->group;
		path->depth = 1;
	} else if (groups_opened(browser) &&
		   strcmp(paths_shown_name(paths, path->group), browser->trail.items[0]) != 0) {
		return 0;
	}

	int result = listing == LIST_CALLERS ? keep_callers(narrowing, paths, path) : 1;

	return result <= 0							   ? result :
	       origins_add(&browser->origins, paths, path, listing == LIST_GROUPS) ?:
										     1;
}

static bool fits_search(const struct browser *browser, const struct node *node)
{
	char origin[MAX_SEARCH];

	if (strcasestr(sums_name(&browser->sums, node), browser->search))
		return true;
	for (int part = 0; part < ORIGIN_PARTS; part++) {
		origins_describe(&browser->origins, browser->view.profile, node->name, part, origin,
				 sizeof(origin));
		if (strcasestr(origin, browser->search))
			return true;
	}
	return false;
}

static int list_rows(struct browser *browser)
{
	const struct sums *sums = &browser->sums;

	for_each_child(node, sums, sums->nodes.items)
	{
		if (!fits_search(browser, node))
			continue;
		if (browser->followed && !strcmp(browser->followed, sums_name(sums, node)))
			browser->selected = browser->rows.count;
		if (vector_push(&browser->rows, node))
			return -ENOMEM;
	}
	return 0;
}

static int update(struct browser *browser)
{
	struct narrowing narrowing = { .browser = browser };
	bool by_self = browser_listing(browser) == LIST_FUNCTIONS && !browser->by_total;

	sums_deinit(&browser->sums);
	origins_deinit(&browser->origins);
	browser->rows.count = browser->selected = 0;
	if (!browser->view.profile)
		return 0;
	browser->view.group_by = browser_key(browser);

	int err = sums_by_edited(&browser->sums, &browser->view, narrow, &narrowing, by_self);

	vector_deinit(&narrowing.chain);
	vector_deinit(&narrowing.callers);
	return err ?: list_rows(browser);
}

int browser_show(struct browser *browser, const struct profile *profile)
{
	browser->view = view_of(profile);
	return update(browser);
}

static void forget_place(struct browser *browser)
{
	vector_for_each(name, &browser->trail)
		free(*name);
	vector_deinit(&browser->trail);
	free(TAKE(browser->followed));
}

void browser_deinit(struct browser *browser)
{
	forget_place(browser);
	sums_deinit(&browser->sums);
	origins_deinit(&browser->origins);
	vector_deinit(&browser->rows);
}

int browser_set_tab(struct browser *browser, enum tab tab)
{
	forget_place(browser);
	browser->tab = tab;
	return update(browser);
}

int browser_toggle_order(struct browser *browser)
{
	browser->by_total = !browser->by_total;
	return update(browser);
}

int browser_search(struct browser *browser, const char *text)
{
	snprintf(browser->search, sizeof(browser->search), "%s", text);
	return update(browser);
}

static char *copy_selected(const struct browser *browser)
{
	return strdup(sums_name(&browser->sums, browser->rows.items[browser->selected]));
}

int browser_move(struct browser *browser, long rows)
{
	if (!browser->rows.count)
		return 0;
	browser->selected =
		MIN(MAX((long)browser->selected + rows, 0), (long)browser->rows.count - 1);
	free(TAKE(browser->followed));
	if (browser->selected)
		browser->followed = copy_selected(browser);
	return browser->selected && !browser->followed ? -ENOMEM : 0;
}

int browser_open(struct browser *browser)
{
	if (!browser->rows.count)
		return 0;

	AUTO_FREE char *name = copy_selected(browser);

	if (!name || vector_reserve(&browser->trail, 1))
		return -ENOMEM;
	if (browser_listing(browser) == LIST_CALLERS && !strcmp(name, NO_CALLER))
		return 0;
	browser->trail.items[browser->trail.count++] = TAKE(name);
	free(TAKE(browser->followed));
	return browser_search(browser, "");
}

int browser_back(struct browser *browser)
{
	if (*browser->search || !browser->trail.count)
		return browser_search(browser, "");
	free(browser->followed);
	browser->followed = browser->trail.items[--browser->trail.count];
	return update(browser);
}
