// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/collect/id_table.h"

#include <errno.h>

#include "base/util.h"

void dictionary_deinit(struct dictionary *dictionary)
{
	hashmap_deinit(&dictionary->places);
	vector_deinit(&dictionary->words);
}

/* It comes with room to spare. */
static size_t code_size(const struct code_record *code)
{
	return sizeof(*code) + code->name.size + code->file.size + code->table_size;
}

int dictionary_add(struct dictionary *dictionary, const struct record_header *record, size_t size)
{
	if (record->type == RECORD_CODE)
		size = MIN(size, code_size((const struct code_record *)record));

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

const void *dictionary_record(const struct dictionary *dictionary, uint64_t id,
			      enum record_type type)
{
	size_t size;

	return find(dictionary, id, type, &size);
}

const struct code_record *dictionary_code(const void *dictionary, uint64_t id)
{
	return dictionary_record(dictionary, id, RECORD_CODE);
}

static void find_extras(const struct dictionary *dictionary, const struct sample_key *key,
			struct raw_sample *sample)
{
	size_t size;

	sample->dictionary = dictionary;
	sample->interpreted = find(dictionary, key->interpreted, RECORD_INTERPRETED, &size);
	sample->labels_size = 0;
	sample->labels = find(dictionary, key->labels, RECORD_LABELS, &sample->labels_size);
}

static int adopt_interpreted(struct dictionary *dictionary, const struct raw_sample *sample)
{
	const struct interpreted_stack *stack = sample->interpreted;
	int err = dictionary_add(dictionary, &stack->header,
				 offsetof(struct interpreted_stack, frames[stack->depth]));

	for (size_t i = 0; !err && i < stack->depth; i++) {
		const struct code_record *code =
			dictionary_code(sample->dictionary, stack->frames[i].code);

		if (code)
			err = dictionary_add(dictionary, &code->header, code_size(code));
	}
	return err;
}

int dictionary_adopt(struct dictionary *dictionary, struct raw_sample *sample)
{
	struct sample_key key = {
		.interpreted = sample->interpreted ? sample->interpreted->header.id : 0,
		.labels = sample->labels ? sample->labels->id : 0,
	};
	int err = sample->interpreted ? adopt_interpreted(dictionary, sample) : 0;

	if (!err && sample->labels)
		err = dictionary_add(dictionary, sample->labels, sample->labels_size);
	find_extras(dictionary, &key, sample);
	return err;
}

bool dictionary_spell(const struct dictionary *dictionary, const struct sample_key *key,
		      struct raw_sample *sample)
{
	size_t size;

	sample->status = key->status;
	sample->time = key->time;
	sample->state = key->state;
	sample->task = find(dictionary, key->task, RECORD_TASK, &size);
	find_extras(dictionary, key, sample);
	sample->lacks_labels = key->labels && !sample->labels;
	return sample->task && (sample->interpreted || !key->interpreted) &&
	       find_stack(dictionary, key->user_stack, &sample->user_frames, &sample->user_depth) &&
	       find_stack(dictionary, key->kernel_stack, &sample->kernel_addresses,
			  &sample->kernel_depth);
}
