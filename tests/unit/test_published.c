// SPDX-License-Identifier: BSD-2-Clause
#include "bpf/shared/label_records.h"
#include "tests/unit/unit.h"
#include "user/capture/collect/accumulator.h"
#include "user/capture/collect/collector.h"
#include "user/capture/collect/label_decode.h"
#include "user/capture/collect/published.h"

#define KEYS 20

enum {
	LIBRARY_KEYS = 1,
	SDK_KEYS,
	LABELS
};

/* The keys "A" and "B", in the first attribute, and the schema, in the second. */
static const char payload[] = "\x12\x2f\x0a\x1dthreadlocal.attribute_key_map"
			      "\x12\x0e\x2a\x0c\x0a\x03\x0a\x01\x41\x0a\x03\x0a\x01\x42\x0a\x00"
			      "\x12\x26\x0a\x1athreadlocal.schema_version\x12\x08\x0a\x06tls_v1";

/* In an allocation of just that size, so that the sanitizer sees any read past it. */
static void add_keys(struct id_table *id_table, enum record_type type, uint64_t id,
		     const void *bytes, size_t size)
{
	AUTO_FREE struct keys_record *record = malloc(sizeof(*record) + size);

	require(record);
	*record = (struct keys_record){ { .type = type, .id = id }, size };
	memcpy(record->bytes, bytes, size);
	require(!label_record_add(id_table, &record->header, sizeof(*record) + size));
}

static void add_letters(struct id_table *id_table)
{
	char letters[KEYS][2] = {};

	for (int i = 0; i < KEYS; i++)
		letters[i][0] = (char)('A' + i);
	add_keys(id_table, RECORD_KEYS, LIBRARY_KEYS, letters, sizeof(letters));
}

/* Decodes @record, whose bytes take @used, and returns whether that lost a label. */
static bool read_into(struct id_table *id_table, struct labels_record *record, size_t used,
		      struct profile *profile, struct label_set *set)
{
	struct label_budget budget = label_budget_for(DEFAULT_MAX_STACKS);
	struct raw_sample sample = {};

	record->header = (struct record_header){ .type = RECORD_LABELS, .id = LABELS };
	record->library_keys = LIBRARY_KEYS;
	record->sdk_keys = SDK_KEYS;
	require(!label_record_add(id_table, &record->header,
				  offsetof(struct labels_record, bytes) + used));
	id_table_resolve(id_table, &(struct sample_key){ .labels = LABELS }, &sample);

	int result = published_add(profile, &budget, &(struct capture_options){}, &sample, set);

	require(result >= 0);
	label_budget_deinit(&budget);
	id_table_deinit(id_table);
	return result;
}

/* Adds random labels with values of one letter. Where @expected has none yet, they go there. */
static size_t fill_source(uint8_t *bytes, enum label_source source, char expected[KEYS])
{
	char own[KEYS] = "";
	uint8_t *end = bytes;

	for (uint64_t left = random_below(10); left--;) {
		uint8_t key = random_below(source == FROM_SDK ? 2 : KEYS);
		uint8_t value = 'a' + random_below(26);

		if (source != FROM_GO)
			end = mempcpy(end, (uint8_t[]){ key, 1, value }, 3);
		else if (own[key])
			continue;
		else
			end = mempcpy(end, (uint8_t[]){ 1, 1, 'A' + key, value }, 4);
		own[key] = (char)value;
	}
	for (int key = 0; key < KEYS; key++)
		if (!expected[key])
			expected[key] = own[key];
	return end - bytes;
}

TEST(first_source_and_its_last_value_win)
{
	for (int round = 0; round < 500; round++) {
		AUTO_PROFILE struct profile *profile = profile_create();
		struct id_table id_table = {};
		struct labels_record record = {};
		struct label_set set = {};
		char expected[KEYS] = "", found[KEYS] = "";
		size_t used = 0;

		add_letters(&id_table);
		add_keys(&id_table, RECORD_OTEL_KEYS, SDK_KEYS, payload, sizeof(payload) - 1);
		for (int source = 0; source < LABEL_SOURCES; source++) {
			record.sizes[source] = fill_source(record.bytes + used, source, expected);
			used += record.sizes[source];
		}
		assert_false(read_into(&id_table, &record, used, profile, &set));
		for (size_t i = 0; i < set.count; i++)
			found[*profile_string(profile, set.labels[i].key) - 'A'] =
				*profile_string(profile, set.labels[i].text);
		assert_memory_equal(found, expected, KEYS);
	}
}

static void scramble(void *bytes, size_t size, uint64_t one_in)
{
	for (size_t i = 0; i < size; i++)
		if (!random_below(one_in))
			((uint8_t *)bytes)[i] = random_below(random_below(4) ? 8 : 256);
}

TEST(any_bytes_give_a_bounded_set_with_no_key_twice)
{
	size_t most = 0;

	for (int round = 0; round < 1000; round++) {
		AUTO_PROFILE struct profile *profile = profile_create();
		struct id_table id_table = {};
		struct labels_record record = {};
		struct label_set set = {};
		char keys[600], damaged[sizeof(payload)];
		size_t used = 0;

		memcpy(damaged, payload, sizeof(payload));
		scramble(damaged, sizeof(damaged), 50);
		scramble(keys, sizeof(keys), 1);
		scramble(record.bytes, 2000, 1);
		add_keys(&id_table, RECORD_KEYS, LIBRARY_KEYS, keys, random_below(sizeof(keys)));
		add_keys(&id_table, RECORD_OTEL_KEYS, SDK_KEYS, damaged, sizeof(damaged) - 1);
		for (int source = 0; source < LABEL_SOURCES; source++)
			used += record.sizes[source] = random_below(500);
		read_into(&id_table, &record, used, profile, &set);
		for (size_t i = 1; i < set.count; i++)
			assert_true(set.labels[i - 1].key < set.labels[i].key &&
				    set.labels[i].text);
		most = MAX(most, set.count);
	}
	assert_in_range(most, 10, MAX_PUBLISHED_LABELS);
}

/* A slice of one sample, with a label that is always the same and one that never is. */
static void add_request(struct accumulator *accumulator, int number)
{
	struct capture_result slice = { .profile = mode_new_profile(
						(struct metric){ MODE_CPU, .period = 1 }),
					.stats = { .samples = 1, .in_kernel = 1 } };
	struct label_set set = {};
	char value[16];

	snprintf(value, sizeof(value), "%d", number);
	require(slice.profile && !labels_add(slice.profile, "request", value, 0, &set) &&
		!labels_add(slice.profile, "tenant", "acme", 0, &set));
	set.labels[0].is_published = set.labels[1].is_published = true;

	uint32_t location = profile_add_location(slice.profile);

	require(!profile_add_line(slice.profile, location,
				  &(struct profile_source){ .name = "f", .system_name = "f" }));
	profile_add_sample(slice.profile, &(struct profile_sample){ &location, 1, set.labels, 2,
								    (int64_t[]){ 1, 1 } });
	require(!accumulator_add(accumulator, &slice, NULL));
	capture_result_deinit(&slice);
}

TEST(sum_of_slices_has_a_budget_of_its_own)
{
	struct accumulator accumulator;

	accumulator_init(&accumulator, 80, 0);
	for (int i = 0; i < 1000; i++)
		add_request(&accumulator, i);

	const struct capture_result *sum = accumulator_result(&accumulator);

	require(sum);
	assert_int_equal(total_lost(&sum->stats), 0);
	assert_int_equal(sum->stats.labels_dropped, 1000 - 80 / 8);
	assert_int_equal(profile_sample_count(sum->profile), 80 / 8 + 1);
	assert_int_equal(profile_sample(sum->profile, 80 / 8).label_count, 1);
	accumulator_deinit(&accumulator);
}

RUN_TESTS(T(first_source_and_its_last_value_win), T(any_bytes_give_a_bounded_set_with_no_key_twice),
	  T(sum_of_slices_has_a_budget_of_its_own))
