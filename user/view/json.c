// SPDX-License-Identifier: BSD-2-Clause
/* The table of functions as JSON, in the profile's own unit, and with no limit on its rows. */
#include "base/json_text.h"
#include "user/profile/format/format.h"
#include "user/view/sums.h"

/* In a comparison, @key has the new value, and two more keys go with it. */
static int set_amount(json_t *object, const struct view *view, const char *key,
		      struct amount amount)
{
	char other[64];
	int failed = json_object_set_new(object, key, json_integer(amount.base + amount.value));

	if (failed || !view->is_comparison)
		return failed;
	snprintf(other, sizeof(other), "base_%s", key);
	failed = json_object_set_new(object, other, json_integer(amount.base));
	snprintf(other, sizeof(other), "%s_within_error", key);
	return failed ?:
			json_object_set_new(
				object, other,
				json_boolean(!amount.value ||
					     view_is_noise(view, amount.base, amount.value)));
}

static int add_functions(json_t *list, const struct sums *sums, const struct node *parent)
{
	const struct view *view = sums->paths.view;

	for_each_child(node, sums, parent)
	{
		json_t *row = json_pack("{so so}", "name", json_text(sums_name(sums, node)), "file",
					json_text(paths_file(&sums->paths, node->name)));

		if (json_array_append_new(list, row) || set_amount(row, view, "self", node->self) ||
		    set_amount(row, view, "total", node->total) ||
		    (view->group_by &&
		     json_object_set_new(row, "group", json_text(sums_name(sums, parent)))))
			return -ENOMEM;
	}
	return 0;
}

static int json_write(FILE *stream, const struct view *plain)
{
	const struct profile *profile = plain->profile;
	struct view view = *plain;
	CLEANUP(sums_deinit) struct sums sums;
	json_auto_t *list = json_array();
	json_auto_t *all = json_pack(
		"{ss ss sI}", "type",
		profile_string(profile, profile->sample_types.items[view.sample_type].type), "unit",
		view_unit(&view), "duration_ns",
		(json_int_t)(view.is_comparison ? 0 : profile->duration));

	view.by_file = true;

	int err = sums_by_function(&sums, &view);

	if (err || set_amount(all, &view, "total", sums.nodes.items->total) ||
	    json_object_set(all, "functions", list))
		return -ENOMEM;
	if (view.group_by)
		for_each_child(group, &sums, sums.nodes.items) err =
			err ?: add_functions(list, &sums, group);
	else
		err = add_functions(list, &sums, sums.nodes.items);
	if (!err && (json_dumpf(all, stream, JSON_INDENT(2) | JSON_ENSURE_ASCII) ||
		     fputc('\n', stream) < 0))
		return stream_error(stream) ?: -ENOMEM;
	return err;
}

const struct format json_format = {
	.content = "JSON",
	.endings = ".json",
	.is_plain_text = true,
	.needs_names = true,
	.write = json_write,
};
