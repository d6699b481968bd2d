// SPDX-License-Identifier: BSD-2-Clause
/*
 * A pprof file's fields can come in any order, and refer to each other by id. The reader therefore
 * makes four passes: strings, then the tables that refer only to strings, then locations, then
 * samples. pprof.proto has the schema.
 *
 * The file is untrusted. wire.h decodes it one field at a time, so that an error can give its
 * offset and the limits of reading.h apply before memory is spent.
 */
#include "user/profile/format/pprof_read.h"

#include <inttypes.h>

#include "user/profile/format/wire.h"

/* One more than the highest field number in any message below Profile. */
#define FIELDS 11

/* A message counts as one entry, and as one more for each field that it has beyond these. */
#define USUAL_FIELDS 16

enum {
	VALUE_TYPE_TYPE = 1,
	VALUE_TYPE_UNIT
};
enum {
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE,
	SAMPLE_LABEL
};
enum {
	LABEL_KEY = 1,
	LABEL_TEXT,
	LABEL_NUMBER,
	LABEL_UNIT
};
enum {
	ID = 1
};
enum {
	MAPPING_START = 2,
	MAPPING_LIMIT,
	MAPPING_OFFSET,
	MAPPING_FILE,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES,
	MAPPING_HAS_INLINES
};
enum {
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS,
	LOCATION_LINE,
	LOCATION_IS_FOLDED
};
enum {
	LINE_FUNCTION = 1,
	LINE_LINE,
	LINE_COLUMN
};
enum {
	FUNCTION_NAME = 2,
	FUNCTION_SYSTEM_NAME,
	FUNCTION_FILE,
	FUNCTION_START_LINE
};

/* From ids to indexes. Nearly every producer counts 1, 2, 3..., which needs no hashing. */
struct id_table {
	VECTOR(uint32_t) in_order;
	struct hashmap others; /* by id - 1 */
};

struct reader {
	struct profile *profile;
	struct read_error *error;
	size_t offset;		     /* of the Profile's field that is being read */
	uint64_t frames, max_frames; /* in all stacks */
	size_t entries, max_entries;

	VECTOR(uint32_t) strings;
	struct id_table mappings, functions, locations;

	VECTOR(char) text;
	VECTOR(uint32_t) stack;
	VECTOR(int64_t) values;
	VECTOR(struct profile_label) labels;
};

#define fail(reader, format, ...) \
	read_failure((reader)->error, "offset %zu: " format, (reader)->offset, ##__VA_ARGS__)

static int malformed(struct reader *reader, const char *what)
{
	return fail(reader, "a %s is malformed; the file is corrupt", what);
}

static int count_entry(struct reader *reader)
{
	if (++reader->entries <= reader->max_entries)
		return 0;
	return fail(reader, "there are more entries than the limit of %zu for a file of this size",
		    reader->max_entries);
}

/* Collects a message's numbers by field. Only field @nested may hold something else. */
static int read_numbers(struct reader *reader, const struct wire_field *message, const char *what,
			uint64_t nested, uint64_t numbers[FIELDS])
{
	struct cursor cursor = message->bytes;
	bool fits = message->type == WIRE_BYTES;
	size_t fields = 0;

	memset(numbers, 0, FIELDS * sizeof(*numbers));
	for (struct wire_field field; fits && wire_next(&cursor, &field);) {
		if (++fields > USUAL_FIELDS && count_entry(reader))
			return -EBADMSG;
		if (field.number >= FIELDS)
			continue;
		fits = field.type == (field.number == nested ? WIRE_BYTES : WIRE_VARINT);
		numbers[field.number] = field.value;
	}
	return fits && !cursor.failed ? 0 : malformed(reader, what);
}

static int get_string(struct reader *reader, uint64_t number, uint32_t *index)
{
	if (number >= reader->strings.count)
		return fail(reader,
			    "there is no string %" PRIu64 "; the file is cut short or corrupt",
			    number);
	*index = reader->strings.items[number];
	return 0;
}

static bool find_id(const struct id_table *table, uint64_t id, uint32_t *index)
{
	if (id - 1 < table->in_order.count) {
		*index = table->in_order.items[id - 1];
		return true;
	}

	const struct hashmap_entry *entry = id ? hashmap_find(&table->others, id - 1) : NULL;

	if (entry)
		*index = entry->number;
	return entry;
}

static void id_table_deinit(struct id_table *table)
{
	vector_deinit(&table->in_order);
	hashmap_deinit(&table->others);
}

static int define(struct reader *reader, struct id_table *table, const char *what, uint64_t id,
		  int index)
{
	if (index < 0)
		return index;
	if (!id || find_id(table, id, &(uint32_t){ 0 }))
		return fail(reader, "a %s has the id %" PRIu64 ", which is %s", what, id,
			    id ? "taken" : "reserved");
	if (id - 1 == table->in_order.count)
		return vector_push(&table->in_order, index);
	return hashmap_put(&table->others, id - 1, index);
}

static int look_up(struct reader *reader, const struct id_table *table, const char *what,
		   uint64_t id, uint32_t *index)
{
	if (find_id(table, id, index))
		return 0;
	return fail(reader, "there is no %s %" PRIu64 "; the file is cut short or corrupt", what,
		    id);
}

static int read_string(struct reader *reader, const struct wire_field *field)
{
	if (field->type != WIRE_BYTES)
		return malformed(reader, "string");
	if (field->bytes.left > MAX_TEXT_SIZE)
		return fail(reader, "a string is longer than the limit of %zu bytes",
			    MAX_TEXT_SIZE);
	if (!reader->strings.count && field->bytes.left)
		return fail(reader, "the first string is not empty");
	if (vector_reserve(&reader->text, TEXT_ESCAPED_SIZE(field->bytes.left)))
		return -ENOMEM;

	char *end = reader->text.items;

	for (size_t i = 0; i < field->bytes.left; i++)
		if (field->bytes.at[i])
			*end++ = (char)field->bytes.at[i];
		else
			end = stpcpy(end, "\\x00");
	*end = '\0';

	int index = profile_add_string(reader->profile, reader->text.items);

	return index < 0 ? index : vector_push(&reader->strings, index);
}

static int read_value_type(struct reader *reader, const struct wire_field *field,
			   struct profile_value_type *type)
{
	uint64_t numbers[FIELDS];
	int err = read_numbers(reader, field, "value type", 0, numbers);

	err = err ?: get_string(reader, numbers[VALUE_TYPE_TYPE], &type->type);
	return err ?: get_string(reader, numbers[VALUE_TYPE_UNIT], &type->unit);
}

static int read_sample_type(struct reader *reader, const struct wire_field *field)
{
	struct profile_value_type type;

	if (reader->profile->sample_types.count == MAX_SAMPLE_TYPES)
		return fail(reader, "there are more sample types than the limit of %d",
			    MAX_SAMPLE_TYPES);
	return read_value_type(reader, field, &type) ?:
		       vector_push(&reader->profile->sample_types, type);
}

static int read_mapping(struct reader *reader, const struct wire_field *field)
{
	struct profile *profile = reader->profile;
	uint64_t numbers[FIELDS];
	int err = read_numbers(reader, field, "mapping", 0, numbers);
	struct profile_mapping mapping = {
		.start = numbers[MAPPING_START],
		.limit = numbers[MAPPING_LIMIT],
		.offset = numbers[MAPPING_OFFSET],
		.is_bare = !numbers[MAPPING_HAS_FUNCTIONS],
		.has_files = numbers[MAPPING_HAS_FILES],
		.has_lines = numbers[MAPPING_HAS_LINES],
		.has_inlines = numbers[MAPPING_HAS_INLINES],
	};

	err = err ?: get_string(reader, numbers[MAPPING_FILE], &mapping.file);
	err = err ?: get_string(reader, numbers[MAPPING_BUILD_ID], &mapping.build_id);
	if (!err)
		err = define(reader, &reader->mappings, "mapping", numbers[ID],
			     (int)profile->mappings.count);
	return err ?: vector_push(&profile->mappings, mapping);
}

static int read_function(struct reader *reader, const struct wire_field *field)
{
	uint64_t numbers[FIELDS];
	int err = read_numbers(reader, field, "function", 0, numbers);
	struct profile_function function = { .start_line = (int64_t)numbers[FUNCTION_START_LINE] };

	err = err ?: get_string(reader, numbers[FUNCTION_NAME], &function.name);
	err = err ?: get_string(reader, numbers[FUNCTION_SYSTEM_NAME], &function.system_name);
	err = err ?: get_string(reader, numbers[FUNCTION_FILE], &function.file);
	if (err)
		return err;
	return define(reader, &reader->functions, "function", numbers[ID],
		      profile_add_function(reader->profile, function));
}

static int read_line(struct reader *reader, const struct wire_field *field, uint32_t location)
{
	uint64_t numbers[FIELDS];
	int err = read_numbers(reader, field, "line", 0, numbers);
	struct profile_line line = { .line = (int64_t)numbers[LINE_LINE],
				     .column = MIN(numbers[LINE_COLUMN], UINT32_MAX) };

	if (!err)
		err = look_up(reader, &reader->functions, "function", numbers[LINE_FUNCTION],
			      &line.function);
	return err ?: profile_append_line(reader->profile, location, line);
}

static int read_location(struct reader *reader, const struct wire_field *field)
{
	uint64_t numbers[FIELDS];
	int err = read_numbers(reader, field, "location", LOCATION_LINE, numbers);
	int index = err ?: profile_add_location(reader->profile);

	err = define(reader, &reader->locations, "location", numbers[ID], index);
	if (err)
		return err;

	/* Like pprof, take an unknown mapping for none. */
	struct profile_location *location = &reader->profile->locations.items[index];

	struct cursor cursor = field->bytes;

	find_id(&reader->mappings, numbers[LOCATION_MAPPING], &location->mapping);
	location->address = numbers[LOCATION_ADDRESS];
	location->is_folded = numbers[LOCATION_IS_FOLDED];
	for (struct wire_field line; !err && wire_next(&cursor, &line);)
		if (line.number == LOCATION_LINE)
			err = read_line(reader, &line, index);
	return err;
}

static bool is_list(const struct wire_field *field)
{
	return field->type == WIRE_VARINT || field->type == WIRE_BYTES;
}

static int read_stack(struct reader *reader, struct cursor ids, size_t *depth)
{
	while (ids.left) {
		uint32_t index;
		int err =
			look_up(reader, &reader->locations, "location", cursor_uleb(&ids), &index);

		if (err)
			return err;
		*depth += reader->profile->locations.items[index].line_count ?: 1;
		if (*depth > MAX_STACK_DEPTH)
			return fail(reader, "a stack is deeper than the limit of %d frames",
				    MAX_STACK_DEPTH);
		if (vector_push(&reader->stack, index))
			return -ENOMEM;
	}
	return 0;
}

static int read_values(struct reader *reader, struct cursor values)
{
	while (values.left && reader->values.count <= MAX_SAMPLE_TYPES)
		if (vector_push(&reader->values, (int64_t)cursor_uleb(&values)))
			return -ENOMEM;
	return values.failed ? malformed(reader, "value") : 0;
}

static int read_label(struct reader *reader, const struct wire_field *field)
{
	uint64_t numbers[FIELDS];
	struct profile_label label = {};
	int err = read_numbers(reader, field, "label", 0, numbers);

	err = err ?: get_string(reader, numbers[LABEL_KEY], &label.key);
	err = err ?: get_string(reader, numbers[LABEL_TEXT], &label.text);
	if (!err && !label.text) {
		label.number = (int64_t)numbers[LABEL_NUMBER];
		err = get_string(reader, numbers[LABEL_UNIT], &label.unit);
	}

	/* pprof drops an empty label, which is why our writer gives a zero its key for a unit. */
	if (err || (!label.text && !label.number && !label.unit))
		return err;
	if (!label.number && label.unit == label.key)
		label.unit = 0;
	if (reader->labels.count == MAX_SAMPLE_LABELS)
		return fail(reader, "a sample has more labels than the limit of %d",
			    MAX_SAMPLE_LABELS);
	return vector_push(&reader->labels, label);
}

static int add_sample(struct reader *reader)
{
	if (reader->values.count != reader->profile->sample_types.count)
		return fail(reader, "a sample has %zu values for %zu sample types",
			    reader->values.count, reader->profile->sample_types.count);
	profile_sort_labels(reader->labels.items, reader->labels.count);

	struct profile_sample sample = { reader->stack.items, reader->stack.count,
					 reader->labels.items, reader->labels.count,
					 reader->values.items };
	int index = profile_add_sample(reader->profile, &sample);

	return index == -EOVERFLOW ? fail(reader, "the values add up to more than 63 bits") :
				     MIN(index, 0);
}

static int read_sample(struct reader *reader, const struct wire_field *message)
{
	struct cursor cursor = message->bytes;
	size_t depth = 0, fields = 0;
	int err = message->type == WIRE_BYTES ? 0 : malformed(reader, "sample");

	reader->stack.count = reader->values.count = reader->labels.count = 0;
	for (struct wire_field field; !err && wire_next(&cursor, &field);) {
		if (field.number <= SAMPLE_VALUE && !is_list(&field))
			cursor_fail(&cursor);
		else if (field.number == SAMPLE_LOCATION)
			err = read_stack(reader, field.bytes, &depth);
		else if (field.number == SAMPLE_VALUE)
			err = read_values(reader, field.bytes);
		else if (field.number == SAMPLE_LABEL)
			err = read_label(reader, &field);

		/* Fields that add nothing to the sample count toward the limit on entries. */
		if (!err && ++fields > USUAL_FIELDS + reader->stack.count + reader->values.count +
					       reader->labels.count)
			err = count_entry(reader);
	}
	reader->frames += depth;
	if (!err && reader->frames > reader->max_frames)
		return fail(reader,
			    "the stacks have more frames than the limit of %" PRIu64
			    " for a file of this size",
			    reader->max_frames);
	return err ?: cursor.failed ? malformed(reader, "sample") : add_sample(reader);
}

static int read_comments(struct reader *reader, const struct wire_field *field)
{
	struct cursor list = field->bytes;
	int err = 0;

	for (uint32_t index; !err && is_list(field) && list.left;) {
		err = count_entry(reader) ?: get_string(reader, cursor_uleb(&list), &index);
		err = err ?: vector_push(&reader->profile->comments, index);
	}
	return err ?: is_list(field) && !list.failed ? 0 : malformed(reader, "comment");
}

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_DROP_FRAMES,
	PROFILE_KEEP_FRAMES,
	PROFILE_TIME,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_SAMPLE_TYPE,
	PROFILE_DOC_URL,
};

static int read_scalar(struct reader *reader, const struct wire_field *field)
{
	struct profile *profile = reader->profile;

	if (field->type != WIRE_VARINT)
		return malformed(reader, "number");
	switch (field->number) {
	case PROFILE_TIME:
		if (profile->time)
			return fail(reader,
				    "a second profile starts; give each as a file of its own");
		profile->time = (int64_t)field->value;
		return 0;
	case PROFILE_DURATION:
		profile->duration = (int64_t)field->value;
		return 0;
	case PROFILE_PERIOD:
		profile->period = (int64_t)field->value;
		return 0;
	case PROFILE_DROP_FRAMES:
		return get_string(reader, field->value, &profile->drop_frames);
	case PROFILE_KEEP_FRAMES:
		return get_string(reader, field->value, &profile->keep_frames);
	case PROFILE_DOC_URL:
		return get_string(reader, field->value, &profile->doc_url);
	default:
		return get_string(reader, field->value, &profile->default_sample_type);
	}
}

static int read_period_type(struct reader *reader, const struct wire_field *field)
{
	return read_value_type(reader, field, &reader->profile->period_type);
}

enum pass {
	PASS_STRINGS,
	PASS_TABLES,
	PASS_LOCATIONS,
	PASS_SAMPLES,
	PASSES
};

static const struct handler {
	enum pass pass;
	int (*read)(struct reader *reader, const struct wire_field *field);
} handlers[] = {
	[PROFILE_STRING] = { PASS_STRINGS, read_string },
	[PROFILE_SAMPLE_TYPE] = { PASS_TABLES, read_sample_type },
	[PROFILE_MAPPING] = { PASS_TABLES, read_mapping },
	[PROFILE_FUNCTION] = { PASS_TABLES, read_function },
	[PROFILE_DROP_FRAMES] = { PASS_TABLES, read_scalar },
	[PROFILE_KEEP_FRAMES] = { PASS_TABLES, read_scalar },
	[PROFILE_TIME] = { PASS_TABLES, read_scalar },
	[PROFILE_DURATION] = { PASS_TABLES, read_scalar },
	[PROFILE_PERIOD_TYPE] = { PASS_TABLES, read_period_type },
	[PROFILE_PERIOD] = { PASS_TABLES, read_scalar },
	[PROFILE_COMMENT] = { PASS_TABLES, read_comments },
	[PROFILE_DEFAULT_SAMPLE_TYPE] = { PASS_TABLES, read_scalar },
	[PROFILE_DOC_URL] = { PASS_TABLES, read_scalar },
	[PROFILE_LOCATION] = { PASS_LOCATIONS, read_location },
	[PROFILE_SAMPLE] = { PASS_SAMPLES, read_sample },
};

static int read_pass(struct reader *reader, struct cursor cursor, enum pass pass)
{
	size_t size = cursor.left;
	int err = 0;

	reader->offset = 0;
	for (struct wire_field field; !err && wire_next(&cursor, &field);) {
		if (pass == PASS_STRINGS)
			err = count_entry(reader);
		if (!err && field.number < ARRAY_SIZE(handlers) &&
		    handlers[field.number].pass == pass)
			err = handlers[field.number].read(reader, &field);
		reader->offset = size - cursor.left;
	}
	if (err)
		return err;
	if (cursor.failed && !reader->offset)
		return fail(reader, "this is neither pprof nor folded text, or it is cut short");
	if (cursor.failed)
		return fail(reader, "no whole field starts here; the file is cut short or corrupt");
	if (pass == PASS_TABLES && !reader->profile->sample_types.count)
		return fail(reader,
			    "the file ends without a sample type; it is cut short, or no pprof");
	return 0;
}

bool pprof_peek_time(const void *data, size_t size, int64_t *time, int64_t *duration)
{
	struct cursor cursor = cursor_over(data, size);

	*time = *duration = 0;
	for (struct wire_field field; wire_next(&cursor, &field);) {
		if (field.number == PROFILE_TIME)
			*time = (int64_t)field.value;
		if (field.number == PROFILE_DURATION)
			*duration = (int64_t)field.value;
	}
	return *time && *duration;
}

int pprof_read(const void *data, size_t size, size_t stored, struct profile **profile,
	       struct read_error *error)
{
	uint64_t max_frames = FRAMES_ALWAYS_ALLOWED + (uint64_t)size * MAX_FRAMES_PER_BYTE;
	AUTO_PROFILE struct profile *new = profile_create();
	struct reader reader = { .profile = new,
				 .error = error,
				 .max_frames = max_frames,
				 .max_entries = max_entries(stored) };
	int err = new ? 0 : -ENOMEM;

	for (int pass = 0; !err && pass < PASSES; pass++)
		err = read_pass(&reader, cursor_over(data, size), pass);
	if (!err)
		*profile = TAKE(new);

	vector_deinit(&reader.strings);
	id_table_deinit(&reader.mappings);
	id_table_deinit(&reader.functions);
	id_table_deinit(&reader.locations);
	vector_deinit(&reader.text);
	vector_deinit(&reader.stack);
	vector_deinit(&reader.values);
	vector_deinit(&reader.labels);
	return err;
}
