// SPDX-License-Identifier: BSD-2-Clause
/* What comes through the kernel's rings: side-band records, and programs' labels and events. */
#include "bpf/shared/label_records.h"
#include "tests/fuzz/fuzz.h"
#include "user/capture/collect/label_decode.h"
#include "user/capture/collect/published.h"
#include "user/capture/config/modes.h"
#include "user/capture/usdt/usdt_ring.h"
#include "user/process/processes.h"

/* mk/fuzz.mk has mapping.c call this in place of fopen(). */
FILE *fuzz_open_maps(const char *path, const char *mode);

static struct cursor maps_text;

FILE *fuzz_open_maps(const char *path, const char *mode)
{
	(void)path, (void)mode;
	return input_stream(maps_text);
}

static int poll_nothing(void *context)
{
	(void)context;
	return 0;
}

static void check_mappings(struct processes *processes, uint32_t pid, uint64_t address)
{
	CLEANUP(mapping_set_deinit) mapping_set all = {};
	const struct mapping *found;
	uint64_t end = 0;

	check(!processes_find(processes, pid, pid, address, &found));
	check(!found || (found->start <= address && address < found->end));

	bool is_mapped = found;

	check(!processes_copy(processes, pid, pid, &all));
	check(!is_mapped || mapping_set_find(&all, address));
	vector_for_each(mapping, &all) {
		check(end <= mapping->start && mapping->start < mapping->end);
		check(mapping->backing->references > 1);
		end = mapping->end;
	}
}

/* The text of /proc/PID/maps, and then records. An empty one stands for a sample. */
FUZZ(side_band)
{
	struct processes *processes = processes_create(poll_nothing, NULL);
	struct process_event event = {};

	check(processes);
	maps_text = take_sized(&input);
	while (input.left) {
		struct cursor bytes = take_sized(&input);
		AUTO_FREE void *record = copy_bytes(bytes);

		if (bytes.left) {
			side_band_is_throttle(record, bytes.left);
			check(!side_band_parse(record, bytes.left, &event));
			check(!event.mapping.backing == (event.kind != PROC_MAP));
			check(!processes_queue(processes, &event));
		} else {
			check(!processes_advance(processes, event.time));
			check_mappings(processes, event.pid, event.mapping.start);
		}
	}
	processes_destroy(processes);
}

enum record_id {
	LIBRARY_KEYS = 1,
	SDK_KEYS,
	LABELS,
};

/* The sizes in these records are the BPF program's, and so are true. The bytes are a program's. */
static void add_keys(struct id_table *id_table, enum record_type type, enum record_id id,
		     struct cursor bytes)
{
	AUTO_FREE struct keys_record *record = malloc(sizeof(*record) + bytes.left);

	check(record);
	if (!bytes.left)
		return;
	*record = (struct keys_record){ { .type = type, .id = id }, bytes.left };
	memcpy(record->bytes, bytes.at, bytes.left);
	check(!label_record_add(id_table, &record->header, sizeof(*record) + bytes.left));
}

static void add_labels(struct id_table *id_table, struct cursor *input)
{
	struct labels_record record = { { .type = RECORD_LABELS, .id = LABELS },
					.library_keys = LIBRARY_KEYS,
					.sdk_keys = SDK_KEYS };
	uint8_t *end = record.bytes;

	record.ids.trace[0] = cursor_u8(input);
	record.ids.span[0] = cursor_u8(input);
	for (int source = 0; source < LABEL_SOURCES; source++) {
		struct cursor bytes = take_sized(input);

		record.sizes[source] = MIN(bytes.left, MAX_SOURCE_SIZE);
		if (bytes.left)
			end = mempcpy(end, bytes.at, record.sizes[source]);
	}

	size_t size = end - (uint8_t *)&record;
	AUTO_FREE void *sent = copy_bytes(cursor_over(&record, size));

	check(!label_record_add(id_table, sent, size));
}

static void check_labels(const struct profile *profile, const struct label_set *set)
{
	check(set->count <= MAX_PUBLISHED_LABELS);
	for (size_t i = 0; i < set->count; i++) {
		const struct profile_label *label = &set->labels[i];
		const char *key = profile_string(profile, label->key);

		check(label->key && label->text && (!i || label[-1].key < label->key));
		check(is_utf8(key) && is_utf8(profile_string(profile, label->text)));
		check(!published_is_reserved(key) && strcmp(key, "secret") != 0);
	}
}

static void decode_event(struct cursor bytes)
{
	struct usdt_record sent = { .size = MIN(bytes.left, sizeof(sent.event)) };
	struct program_event event;

	if (!sent.size)
		return;
	memcpy(&sent.event, bytes.at, sent.size);
	if (event_decode(&sent, &event))
		check(strchr(event.value, 0) < (const char *)&sent.event + sent.size);
}

/* libstacktap's keys, an SDK's process context, two ids, each source of labels, and an event. */
FUZZ(labels)
{
	CLEANUP(id_table_deinit) struct id_table id_table = {};
	CLEANUP(label_budget_deinit)
	struct label_budget budget = label_budget_for(DEFAULT_MAX_STACKS);
	AUTO_PROFILE struct profile *profile =
		mode_new_profile((struct metric){ MODE_WALL, .period = 1 });
	struct capture_options options = { .dropped_labels = LIST_OF("program:secret") };
	struct raw_sample sample = {};
	struct label_set set = {};

	add_keys(&id_table, RECORD_KEYS, LIBRARY_KEYS, take_sized(&input));
	add_keys(&id_table, RECORD_OTEL_KEYS, SDK_KEYS, take_sized(&input));
	add_labels(&id_table, &input);
	id_table_resolve(&id_table, &(struct sample_key){ .labels = LABELS }, &sample);
	check(profile && published_add(profile, &budget, &options, &sample, &set) >= 0);
	check_labels(profile, &set);
	decode_event(input);
}
