// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/collect/id_table.h"

#include <errno.h>

#include "base/util.h"

void id_table_deinit(struct id_table *id_table)
{
	hashmap_deinit(&id_table->places);
	vector_deinit(&id_table->words);
}

int id_table_add(struct id_table *id_table, const struct record_header *record, size_t size)
{
	/* A function's record comes with room to spare. */
	if (record->type == RECORD_CODE)
		size = MIN(size, code_record_size((const struct code_record *)record));

	size_t words = 1 + howmany(size, sizeof(uint64_t));

	if (record->id == HASHMAP_NO_KEY || hashmap_find(&id_table->places, record->id))
		return 0;
	if (vector_reserve(&id_table->words, words) ||
	    hashmap_put(&id_table->places, record->id, id_table->words.count))
		return -ENOMEM;

	uint64_t *copy = id_table->words.items + id_table->words.count;

	copy[0] = size;
	memcpy(copy + 1, record, size);
	id_table->words.count += words;
	return 0;
}

static const void *find(const struct id_table *id_table, uint64_t id, enum record_type type,
			size_t *size)
{
	const struct hashmap_entry *entry = hashmap_find(&id_table->places, id);

	if (!entry)
		return NULL;

	const uint64_t *copy = id_table->words.items + entry->number;
	const struct record_header *record = (const void *)(copy + 1);

	*size = copy[0];
	return record->type == type ? record : NULL;
}

static bool find_stack(const struct id_table *id_table, uint64_t id, const uint64_t **frames,
		       size_t *depth)
{
	size_t size;
	const struct record_header *record = id ? find(id_table, id, RECORD_STACK, &size) : NULL;

	*frames = record ? (const void *)(record + 1) : NULL;
	*depth = record ? (size - sizeof(*record)) / sizeof(uint64_t) : 0;
	return record || !id;
}

const void *id_table_record(const struct id_table *id_table, uint64_t id, enum record_type type)
{
	size_t size;

	return find(id_table, id, type, &size);
}

const struct code_record *id_table_code(const void *id_table, uint64_t id)
{
	return id_table_record(id_table, id, RECORD_CODE);
}

static void find_extras(const struct id_table *id_table, const struct sample_key *key,
			struct raw_sample *sample)
{
	size_t size;

	sample->id_table = id_table;
	sample->interpreted = find(id_table, key->interpreted, RECORD_INTERPRETED, &size);
	sample->labels_size = 0;
	sample->labels = find(id_table, key->labels, RECORD_LABELS, &sample->labels_size);
}

static int adopt_interpreted(struct id_table *id_table, const struct raw_sample *sample)
{
	const struct interpreted_stack *stack = sample->interpreted;
	int err = id_table_add(id_table, &stack->header, interpreted_stack_size(stack->depth));

	for (size_t i = 0; !err && i < stack->depth; i++) {
		const struct code_record *code =
			id_table_code(sample->id_table, stack->frames[i].code);

		if (code)
			err = id_table_add(id_table, &code->header, code_record_size(code));
	}
	return err;
}

int id_table_adopt(struct id_table *id_table, struct raw_sample *sample)
{
	struct sample_key key = {
		.interpreted = sample->interpreted ? sample->interpreted->header.id : 0,
		.labels = sample->labels ? sample->labels->id : 0,
	};
	int err = sample->interpreted ? adopt_interpreted(id_table, sample) : 0;

	if (!err && sample->labels)
		err = id_table_add(id_table, sample->labels, sample->labels_size);
	find_extras(id_table, &key, sample);
	return err;
}

bool id_table_resolve(const struct id_table *id_table, const struct sample_key *key,
		      struct raw_sample *sample)
{
	size_t size;

	sample->status = key->status;
	sample->time = key->time;
	sample->id = key_id(key);
	sample->extra = key->extra;
	sample->state = key->state;
	sample->scope = key->scope;
	sample->task = find(id_table, key->task, RECORD_TASK, &size);
	find_extras(id_table, key, sample);
	sample->lacks_labels = key->labels && !sample->labels;
	return sample->task && (sample->interpreted || !key->interpreted) &&
	       find_stack(id_table, key->user_stack, &sample->user_frames, &sample->user_depth) &&
	       find_stack(id_table, key->kernel_stack, &sample->kernel_addresses,
			  &sample->kernel_depth);
}

size_t task_record_size(const struct task_record *task)
{
	const char *end = task->names;

	for (int i = 0; i < task->cgroup.parts + task->exe.parts; i++)
		end += strlen(end) + 1;
	return end + task->cmdline_size - (const char *)task;
}
