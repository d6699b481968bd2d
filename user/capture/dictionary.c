// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/dictionary.h"

#include <errno.h>

#include "base/util.h"

void dictionary_deinit(struct dictionary *dictionary)
{
	hashmap_deinit(&dictionary->places);
	vector_deinit(&dictionary->words);
}

int dictionary_add(struct dictionary *dictionary, const struct record_header *record, size_t size)
{
	size_t words = 1 + howmany(size, sizeof(uint64_t));

	if (record->id == HASHMAP_NO_KEY || hashmap_find(&dictionary->places, record->id))
		return 0;
	if (vector_reserve(&dictionary->words, words) ||
	    hashmap_put(&dictionary->places, record->id, dictionary->words.count))
		return -ENOMEM;

	uint64_t *copy = dictionary->words.items + dictionary->words.count;

	copy[0] = size;
	memcpy(copy + 1, record, size);
	dictionary->words.count += words;
	return 0;
}

static const void *find(const struct dictionary *dictionary, uint64_t id, enum record_type type,
			size_t *size)
{
	const struct hashmap_entry *entry = hashmap_find(&dictionary->places, id);

	if (!entry)
		return NULL;

	const uint64_t *copy = dictionary->words.items + entry->number;
	const struct record_header *record = (const void *)(copy + 1);

	*size = copy[0];
	return record->type == type ? record : NULL;
}

static bool find_stack(const struct dictionary *dictionary, uint64_t id, const uint64_t **frames,
		       size_t *depth)
{
	size_t size;
	const struct record_header *record = id ? find(dictionary, id, RECORD_STACK, &size) : NULL;

	*frames = record ? (const void *)(record + 1) : NULL;
	*depth = record ? (size - sizeof(*record)) / sizeof(uint64_t) : 0;
	return record || !id;
}

bool dictionary_spell(const struct dictionary *dictionary, const struct sample_key *key,
		      struct raw_sample *sample)
{
	size_t size;

	sample->status = key->status;
	sample->task = find(dictionary, key->task, RECORD_TASK, &size);
	return sample->task &&
	       find_stack(dictionary, key->user_stack, &sample->user_frames, &sample->user_depth) &&
	       find_stack(dictionary, key->kernel_stack, &sample->kernel_addresses,
			  &sample->kernel_depth);
}
