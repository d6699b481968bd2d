// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/label_budget.h"

struct label_budget label_budget_for(uint64_t max_stacks)
{
	size_t values = howmany(max_stacks, 8);

	return (struct label_budget){ .max_values = values, .max_sets = 2 * values };
}

void label_budget_deinit(struct label_budget *budget)
{
	interner_deinit(&budget->keys);
	interner_deinit(&budget->values);
	interner_deinit(&budget->sets);
	vector_deinit(&budget->value_counts);
}

/* This and the next return an id, -ENOENT if there is no room, or -ENOMEM. */
static int admit(struct interner *known, const void *data, size_t size, bool has_room)
{
	if (has_room && known->bytes.count < MAX_PUBLISHED_BYTES)
		return interner_add(known, data, size);
	return interner_find(known, data, size);
}

static int admit_label(struct label_budget *budget, const struct label_text *label)
{
	int key = admit(&budget->keys, label->key, strlen(label->key),
			interner_count(&budget->keys) < MAX_PUBLISHED_KEYS);

	if (key < 0)
		return key;

	size_t length = strlen(label->value), before = interner_count(&budget->values);
	AUTO_FREE char *pair = malloc(sizeof(key) + length);

	if (!pair || vector_extend(&budget->value_counts, interner_count(&budget->keys)))
		return -ENOMEM;
	memcpy(mempcpy(pair, &key, sizeof(key)), label->value, length);

	size_t *count = &budget->value_counts.items[key];
	int id = admit(&budget->values, pair, sizeof(key) + length, *count < budget->max_values);

	*count += interner_count(&budget->values) - before;
	return id;
}

static bool is_exempt(const struct label_budget *budget, const struct label_text *label)
{
	return budget->exempts_ids &&
	       (!strcmp(label->key, TRACE_ID_LABEL) || !strcmp(label->key, SPAN_ID_LABEL));
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

int label_budget_admit(struct label_budget *budget, struct label_text *labels, size_t count)
{
	int ids[MAX_PUBLISHED_LABELS], refused = 0, set = 0;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		if (is_exempt(budget, &labels[i]))
			continue;
		ids[kept] = admit_label(budget, &labels[i]);
		if (ids[kept] == -ENOMEM)
			return -ENOMEM;
		if (ids[kept] >= 0)
			kept++;
		else
			labels[i].value = NULL;
	}
	qsort(ids, kept, sizeof(ids[0]), compare_ids);
	if (kept)
		set = admit(&budget->sets, ids, kept * sizeof(ids[0]),
			    interner_count(&budget->sets) < budget->max_sets);
	for (size_t i = 0; i < count; i++) {
		if (set < 0 && !is_exempt(budget, &labels[i]))
			labels[i].value = NULL;
		refused += !labels[i].value;
	}
	return set == -ENOMEM ? set : refused;
}

int label_budget_filter(struct label_budget *budget, const struct profile *profile,
			struct profile_label *labels, size_t *count)
{
	struct label_text texts[MAX_PUBLISHED_LABELS];
	size_t published = 0, next = 0, kept = 0;

	for (size_t i = 0; i < *count && published < MAX_PUBLISHED_LABELS; i++)
		if (labels[i].is_published)
			texts[published++] =
				(struct label_text){ profile_string(profile, labels[i].key),
						     profile_string(profile, labels[i].text) };
	if (label_budget_admit(budget, texts, published) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < *count; i++)
		if (!labels[i].is_published || (next < published && texts[next++].value))
			labels[kept++] = labels[i];

	int removed = (int)(*count - kept);

	*count = kept;
	return removed;
}
