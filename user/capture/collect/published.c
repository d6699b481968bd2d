// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/collect/published.h"

#include "base/text.h"
#include "user/capture/collect/label_decode.h"
#include "user/capture/config/memory_budget.h"
#include "user/capture/config/modes.h"

static bool is_word(const char *text, size_t length, const char *word)
{
	return strlen(word) == length && !memcmp(text, word, length);
}

/* Where the key starts in such a @name, or NULL if it names no single label. */
static const char *key_in(const char *name, size_t length)
{
	size_t prefix = strlen(PUBLISHED_LABELS ":");

	if (is_word(name, length, TRACE_ID_LABEL) || is_word(name, length, SPAN_ID_LABEL))
		return name;
	return length > prefix && starts_with(name, PUBLISHED_LABELS ":") ? name + prefix : NULL;
}

bool published_is_named(const char *name, size_t length)
{
	return is_word(name, length, PUBLISHED_LABELS) || key_in(name, length);
}

static bool names(const char *name, size_t length, const char *key)
{
	const char *named = key_in(name, length);

	return is_word(name, length, PUBLISHED_LABELS) ||
	       (key && named && is_word(named, name + length - named, key));
}

bool published_is_dropped(const struct capture_options *options, const char *key)
{
	vector_for_each(list, &options->dropped_labels) {
		for (const char *name = *list; *name; name += *name == ',') {
			size_t length = strcspn(name, ",");

			if (names(name, length, key))
				return true;
			name += length;
		}
	}
	return false;
}

struct label_budget published_budget(uint64_t max_stacks)
{
	return label_budget_for(memory_limit(MEMORY_STACKS, max_stacks));
}

bool published_is_reserved(const char *key)
{
	return task_label_find(key, strlen(key)) >= 0 || starts_with(key, "pprof::") ||
	       !strcmp(key, PROFILE_TIME_LABEL);
}

static bool is_taken(const struct profile *profile, const struct label_set *set, const char *key)
{
	char stored[TEXT_ESCAPED_SIZE(UINT8_MAX)];
	struct profile_sample so_far = { .labels = set->labels, .label_count = set->count };

	text_escape(stored, sizeof(stored), key, TEXT_DATA);
	return published_is_reserved(key) || mode_sets_label(mode_of_profile(profile), key) ||
	       sample_label(&so_far, profile_find_string(profile, stored));
}

/* Two keys can be stored alike, so the set is asked again. Returns 1 if it has the key by now. */
static int add_one(struct profile *profile, const struct label_text *label, struct label_set *set)
{
	if (!label->value || is_taken(profile, set, label->key))
		return 1;

	int err = labels_add(profile, label->key, label->value, 0, set);

	if (!err)
		set->labels[set->count - 1].is_published = true;
	return err;
}

int published_add(struct profile *profile, struct label_budget *budget,
		  const struct capture_options *options, const struct raw_sample *sample,
		  struct label_set *set)
{
	const struct decoded_labels *decoded = (const void *)sample->labels;

	if (!decoded)
		return sample->lacks_labels;

	const char *end = (const char *)decoded + sample->labels_size;
	struct label_text labels[MAX_PUBLISHED_LABELS];
	size_t count = 0, first = set->count;
	bool is_partial = decoded->is_partial;

	for (const char *key = decoded->text, *value; key < end; key = strchr(value, 0) + 1) {
		value = strchr(key, 0) + 1;
		if (!*value || published_is_dropped(options, key))
			continue;
		if (is_taken(profile, set, key))
			is_partial = true;
		else
			labels[count++] = (struct label_text){ key, value };
	}

	int result = label_budget_admit(budget, labels, count);

	for (size_t i = 0; result >= 0 && i < count; i++) {
		result = add_one(profile, &labels[i], set);
		is_partial |= result > 0;
	}
	profile_sort_labels(set->labels + first, set->count - first);
	return result < 0 ? result : is_partial;
}
