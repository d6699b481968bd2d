// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/push/series.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "user/capture/collect/labels.h"
#include "user/profile/label_budget.h"
#include "user/profile/merge.h"

struct relabeller {
	struct profile *window;
	const struct label_style *style;
	bool has_lost_labels;

	/* Strings of the window. */
	uint32_t service_key, host_key, our_host;
	uint32_t time_key, exe_key, program_key;
	struct service_keys service_keys;
	struct hashmap keys; /* from a key to its converted form */

	/* For the labels that programs have published. */
	int task_keys[TASK_LABELS]; /* after conversion */
	struct label_budget budget;
};

static int add_strings(struct relabeller *relabeller)
{
	struct utsname system = {};

	uname(&system);

	const struct {
		uint32_t *index;
		const char *text;
	} strings[] = {
		{ &relabeller->service_key, SERVICE_LABEL },
		{ &relabeller->host_key, HOST_LABEL },
		{ &relabeller->time_key, PROFILE_TIME_LABEL },
		{ &relabeller->exe_key, task_label_key(LABEL_EXE) },
		{ &relabeller->program_key, relabeller->style->program_key ?: "" },
		{ &relabeller->our_host, system.nodename[0] ? system.nodename : "localhost" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
		int index = profile_add_string(relabeller->window, strings[i].text);

		if (index < 0)
			return index;
		*strings[i].index = index;
	}
	relabeller->service_keys = service_keys_of(relabeller->window);
	return 0;
}

/* 0 if the sample has no such label, or only a published one. */
static uint32_t text_of(const struct profile_sample *sample, uint32_t key)
{
	const struct profile_label *label = sample_label(sample, (int)key);

	return label && !label->is_published ? label->text : 0;
}

/* These two return the index of a string. */
static int convert_key(struct relabeller *relabeller, uint32_t key)
{
	const struct hashmap_entry *known = hashmap_find(&relabeller->keys, key);
	char text[MAX_LABEL_KEY];

	if (known)
		return (int)known->number;

	/* That leaves a byte to spare, for a style that puts one in front. */
	text_escape(text, sizeof(text) - 1, profile_string(relabeller->window, key), TEXT_DATA);

	int index = profile_add_string(relabeller->window, relabeller->style->convert_key(text));

	return index < 0 ? index : hashmap_put(&relabeller->keys, key, index) ?: index;
}

static int convert_value(struct relabeller *relabeller, const struct profile_label *label)
{
	struct profile *window = relabeller->window;
	char text[MAX_LABEL_VALUE + 1];

	if (!label->text && !relabeller->style->has_numbers)
		snprintf(text, sizeof(text), "%" PRId64, label->number);
	else if (interner_size(&window->strings, label->text) > MAX_LABEL_VALUE)
		text_escape(text, sizeof(text), profile_string(window, label->text), TEXT_DATA);
	else
		return (int)label->text;
	return profile_add_string(window, text);
}

static int add_label(struct relabeller *relabeller, struct sample_draft *draft, int key,
		     const struct profile_label *label)
{
	struct profile_sample so_far = { .labels = draft->labels.items,
					 .label_count = draft->labels.count };
	int text = key < 0 ? key : convert_value(relabeller, label);

	if (text < 0)
		return text;
	if (so_far.label_count == MAX_SERIES_LABELS + 2 || sample_label(&so_far, key)) {
		relabeller->has_lost_labels = true;
		return 0;
	}
	return vector_push(&draft->labels,
			   (struct profile_label){ .key = key,
						   .text = text,
						   .number = text ? 0 : label->number,
						   .is_published = label->is_published });
}

static int convert_task_keys(struct relabeller *relabeller)
{
	for (int label = 0; label < TASK_LABELS; label++) {
		int key = profile_add_string(relabeller->window, task_label_key(label));

		relabeller->task_keys[label] = key < 0 ? key : convert_key(relabeller, key);
		if (relabeller->task_keys[label] < 0)
			return relabeller->task_keys[label];
	}
	return 0;
}

static bool is_task_key(const struct relabeller *relabeller, int key)
{
	for (int label = 0; label < TASK_LABELS; label++)
		if (relabeller->task_keys[label] == key)
			return true;
	return key == (int)relabeller->program_key;
}

/*
 * Adds the program's own labels last, so that they cannot displace another label whose key converts
 * to the same.
 */
static int add_published(struct relabeller *relabeller, const struct profile_sample *sample,
			 struct sample_draft *draft)
{
	struct profile_label labels[MAX_PUBLISHED_LABELS];
	size_t count = 0;

	for (size_t i = 0; i < sample->label_count && count < MAX_PUBLISHED_LABELS; i++)
		if (sample->labels[i].is_published)
			labels[count++] = sample->labels[i];

	int result = label_budget_filter(&relabeller->budget, relabeller->window, labels, &count);

	relabeller->has_lost_labels |= result > 0;
	for (size_t i = 0; result >= 0 && i < count; i++) {
		int key = convert_key(relabeller, labels[i].key);

		if (is_task_key(relabeller, key))
			relabeller->has_lost_labels = true;
		else
			result = add_label(relabeller, draft, key, &labels[i]);
	}
	return MIN(result, 0);
}

/* @text may be a part of one of the window's strings. */
static int add_text(struct relabeller *relabeller, struct sample_draft *draft, uint32_t key,
		    const char *text)
{
	char copy[MAX_LABEL_VALUE + 1];

	text_escape(copy, sizeof(copy), text, TEXT_DATA);

	int index = profile_add_string(relabeller->window, copy);

	if (index <= 0)
		return index;
	return add_label(relabeller, draft, (int)key, &(struct profile_label){ .text = index });
}

/* The labels that the window lacks: the service, the host, and the program's name. */
static int add_derived(struct relabeller *relabeller, const struct profile_sample *sample,
		       struct sample_draft *draft)
{
	const struct profile *window = relabeller->window;
	uint32_t host = text_of(sample, relabeller->host_key) ?: relabeller->our_host;
	uint32_t exe = text_of(sample, relabeller->exe_key);
	char workload[WORKLOAD_SIZE];
	const char *service = service_of(window, relabeller->service_keys, sample, workload);
	int err = add_text(relabeller, draft, relabeller->service_key,
			   *service ? service : NO_SERVICE);

	err = err   ?:
		      add_text(relabeller, draft, relabeller->host_key,
			       profile_string(window, host));
	if (err || !relabeller->program_key)
		return err;
	return add_text(relabeller, draft, relabeller->program_key,
			base_name(profile_string(window, exe)));
}

static int relabel(void *context, const struct profile *window, struct sample_draft *draft)
{
	struct relabeller *relabeller = context;
	struct profile_sample sample = profile_sample(window, draft->index);
	const struct profile_label *time = NULL;

	draft->labels.count = 0;

	int err = add_derived(relabeller, &sample, draft);

	for (size_t i = 0; !err && i < sample.label_count; i++) {
		const struct profile_label *label = &sample.labels[i];

		if (label->key == relabeller->time_key && !label->text)
			time = label;
		else if (!label->is_published && label->key != relabeller->service_key &&
			 label->key != relabeller->host_key)
			err = add_label(relabeller, draft, convert_key(relabeller, label->key),
					label);
	}
	err = err ?: add_published(relabeller, &sample, draft);

	/* As a text, a sample's time would make it a series of its own. */
	if (!err && time && relabeller->style->has_numbers)
		err = vector_push(&draft->labels, *time);
	return err ?: 1;
}

/* Pyroscope refuses a sample type with a dash, as most events' names have. */
static int convert_type(struct profile *window, uint32_t *type)
{
	AUTO_FREE char *name = strdup(profile_string(window, *type));

	for (char *dash; name && (dash = strchr(name, '-'));)
		*dash = '_';

	int index = name ? profile_add_string(window, name) : -ENOMEM;

	*type = MAX(index, 0);
	return MIN(index, 0);
}

static int convert_types(struct profile *window)
{
	int err = convert_type(window, &window->period_type.type);

	vector_for_each(type, &window->sample_types)
		err = err ?: convert_type(window, &type->type);
	return err ?: convert_type(window, &window->default_sample_type);
}

int series_relabel(struct profile *window, const struct label_style *style, struct profile **copy,
		   bool *has_lost_labels)
{
	struct relabeller relabeller = {
		.window = window,
		.style = style,
		.budget = { MAX_SERIES_VALUES, MAX_SERIES_SETS, .exempts_ids = true },
	};
	CLEANUP(merge_deinit) struct merge merge = {};

	window->sealed = false;

	int err = add_strings(&relabeller) ?: convert_task_keys(&relabeller);

	err = err ?: convert_types(window);
	err = err ?: merge_add(&merge, window, relabel, &relabeller);
	label_budget_deinit(&relabeller.budget);
	hashmap_deinit(&relabeller.keys);
	*has_lost_labels = relabeller.has_lost_labels;
	if (!err)
		*copy = merge_take(&merge);
	return err;
}
