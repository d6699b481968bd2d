// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/collect/label_decode.h"

#include "bpf/shared/label_records.h"
#include "user/profile/format/wire.h"
#include "user/profile/label_budget.h"

/* An index and a length are a byte each. */
#define MAX_KEYS 256
#define MAX_TEXT 255

struct key_table {
	size_t count;
	struct cursor keys[MAX_KEYS];
};

struct decoder {
	size_t count;
	struct cursor keys[MAX_PUBLISHED_LABELS];
	char *end; /* of ->labels.text */
	union {
		struct decoded_labels labels;
		char room[sizeof(struct decoded_labels) +
			  (size_t)MAX_PUBLISHED_LABELS * 2 * (MAX_TEXT + 1)];
	};
};

static bool equals(struct cursor text, const void *other, size_t size)
{
	return text.left == size && (!size || !memcmp(text.at, other, size));
}

static bool is_text(struct cursor text, const char *wanted)
{
	return equals(text, wanted, strlen(wanted));
}

static bool fits_a_string(struct cursor text)
{
	return text.left <= MAX_TEXT && !(text.left && memchr(text.at, 0, text.left));
}

static char *put_string(char *to, struct cursor text)
{
	if (text.left)
		to = mempcpy(to, text.at, text.left);
	*to = '\0';
	return to + 1;
}

/* Steps to the next field of that @number, and sets *@bytes to it. */
static bool next_field(struct cursor *message, uint64_t number, struct cursor *bytes)
{
	struct wire_field field;

	while (wire_next(message, &field)) {
		if (field.number == number && field.type == WIRE_BYTES) {
			*bytes = field.bytes;
			return true;
		}
	}
	return false;
}

static struct cursor field_of(struct cursor message, uint64_t number)
{
	struct cursor bytes = {};

	next_field(&message, number, &bytes);
	return bytes;
}

static struct cursor otel_attribute(struct cursor payload, const char *key)
{
	struct cursor attribute;

	while (next_field(&payload, OTEL_CONTEXT_ATTRIBUTES, &attribute))
		if (is_text(field_of(attribute, OTEL_ATTRIBUTE_KEY), key))
			return field_of(attribute, OTEL_ATTRIBUTE_VALUE);
	return (struct cursor){};
}

/* Keeps the key map as a directory would have it. Under an unknown schema, it is left. */
static int add_otel_keys(struct id_table *id_table, const struct keys_record *record)
{
	struct cursor payload = cursor_over(record->bytes, record->size), value;
	struct cursor schema =
		field_of(otel_attribute(payload, OTEL_SCHEMA_KEY), OTEL_VALUE_STRING);
	struct cursor map = field_of(otel_attribute(payload, OTEL_KEY_MAP_KEY), OTEL_VALUE_ARRAY);

	if (!is_text(schema, OTEL_SCHEMA) && !is_text(schema, OTEL_NEXT_SCHEMA))
		return 0;

	/* A key's NUL takes less room than its field's tag and length did. */
	AUTO_FREE struct keys_record *keys = malloc(sizeof(*keys) + record->size);

	if (!keys)
		return -ENOMEM;

	char *end = (char *)keys->bytes;

	for (int i = 0; i < MAX_KEYS && next_field(&map, OTEL_ARRAY_VALUES, &value); i++) {
		struct cursor key = field_of(value, OTEL_VALUE_STRING);

		end = put_string(end, fits_a_string(key) ? key : (struct cursor){});
	}
	keys->header = record->header;
	keys->header.type = RECORD_KEYS;
	keys->size = end - (char *)keys->bytes;
	return id_table_add(id_table, &keys->header, sizeof(*keys) + keys->size);
}

static bool find_keys(const struct id_table *id_table, uint64_t id, struct key_table *table)
{
	const struct keys_record *record = id_table_record(id_table, id, RECORD_KEYS);
	struct cursor list = record ? cursor_over(record->bytes, record->size) : (struct cursor){};

	for (table->count = 0; list.left && table->count < MAX_KEYS;) {
		const char *key = cursor_string(&list);

		table->keys[table->count++] = cursor_over(key, strlen(key));
	}
	return record;
}

static void add_label(struct decoder *decoder, struct cursor key, struct cursor value)
{
	for (size_t i = 0; i < decoder->count; i++)
		if (equals(key, decoder->keys[i].at, decoder->keys[i].left))
			return;
	if (!key.left || !fits_a_string(key) || !fits_a_string(value) ||
	    decoder->count == MAX_PUBLISHED_LABELS) {
		decoder->labels.is_partial = true;
		return;
	}
	decoder->keys[decoder->count++] = key;
	decoder->end = put_string(put_string(decoder->end, key), value);
}

/* As OTEP 4947 has it: an index's last value counts, and a truncated entry ends the list. */
static void add_attributes(struct decoder *decoder, const struct key_table *table,
			   struct cursor attributes)
{
	struct cursor values[MAX_KEYS] = {};

	while (attributes.left) {
		uint8_t index = cursor_u8(&attributes);
		struct cursor value = cursor_split(&attributes, cursor_u8(&attributes));

		if (attributes.failed || index >= table->count)
			decoder->labels.is_partial = true;
		else
			values[index] = value;
	}
	for (size_t i = 0; i < table->count; i++)
		if (values[i].at)
			add_label(decoder, table->keys[i], values[i]);
}

static void add_id(struct decoder *decoder, const char *key, const uint8_t *id, size_t size)
{
	static const struct otel_ids none;
	char text[2 * sizeof(none.trace) + 1];

	if (!memcmp(id, &none, size))
		return;
	for (size_t i = 0; i < size; i++)
		snprintf(text + 2 * i, 3, "%02x", id[i]);
	add_label(decoder, cursor_over(key, strlen(key)), cursor_over(text, 2 * size));
}

static void add_go_labels(struct decoder *decoder, struct cursor list)
{
	while (list.left) {
		uint8_t key_length = cursor_u8(&list), value_length = cursor_u8(&list);
		struct cursor key = cursor_split(&list, key_length);
		struct cursor value = cursor_split(&list, value_length);

		if (!list.failed)
			add_label(decoder, key, value);
	}
}

static int add_labels(struct id_table *id_table, const struct labels_record *record, size_t size)
{
	struct cursor bytes =
		cursor_over(record->bytes, size - offsetof(struct labels_record, bytes));
	struct cursor sources[LABEL_SOURCES];
	struct key_table library, sdk;
	struct decoder decoder;

	decoder.count = 0;
	decoder.end = decoder.labels.text;
	decoder.labels.header = record->header;
	decoder.labels.is_partial = record->is_partial;
	for (int source = 0; source < LABEL_SOURCES; source++)
		sources[source] = cursor_split(&bytes, record->sizes[source]);
	find_keys(id_table, record->library_keys, &library);

	if (find_keys(id_table, record->sdk_keys, &sdk)) {
		add_id(&decoder, TRACE_ID_LABEL, record->ids.trace, sizeof(record->ids.trace));
		add_id(&decoder, SPAN_ID_LABEL, record->ids.span, sizeof(record->ids.span));
	} else if (record->sdk_keys) {
		decoder.labels.is_partial = true;
	}
	add_attributes(&decoder, &library, sources[FROM_THREAD]);
	add_attributes(&decoder, &sdk, sources[FROM_SDK]);
	add_go_labels(&decoder, sources[FROM_GO]);
	add_attributes(&decoder, &library, sources[FROM_PROCESS]);
	return id_table_add(id_table, &decoder.labels.header, decoder.end - decoder.room);
}

int label_record_add(struct id_table *id_table, const struct record_header *record, size_t size)
{
	const struct keys_record *keys = (const void *)record;

	if (record->type == RECORD_LABELS)
		return add_labels(id_table, (const void *)record, size);
	if (record->type == RECORD_OTEL_KEYS)
		return add_otel_keys(id_table, keys);
	return id_table_add(id_table, record, sizeof(*keys) + keys->size);
}
