/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The labels that a task publishes, through libstacktap, an OpenTelemetry SDK or Go.
 * They are copied as they are, and user space makes sense of them. A failure never costs a sample.
 */
#pragma once

#include "bpf/labels/go_labels.bpf.h"
#include "bpf/labels/publishers.bpf.h"

/* For labels that another CPU is changing. */
#define PROCESS_TRIES 6

/* Most lists of keys fit in this. */
#define SMALL_KEYS_SIZE 1024

/* @room must be a constant, as the size of a reservation must. */
static __always_inline struct keys_record *copy_keys(struct label_reader *reader, uint64_t address,
						     uint64_t size, uint64_t room)
{
	struct keys_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record) + room, 0);

	if (!record)
		return NULL;
	record->size = size;
	if (peek(reader, record->bytes, BOUNDED(size, room), address))
		return record;
	bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
	return NULL;
}

struct keys_source {
	struct record_header header;
	uint64_t address, size;
	uint64_t time_at, time; /* a word that must be the same afterwards; both 0 for none */
};

GLOBAL int announce_keys(struct label_reader *reader, struct keys_source *keys)
{
	uint64_t *slot = keys ? announced_slot(keys->header.id) : NULL;

	if (!USABLE(reader) || !slot || *slot == keys->header.id || keys->size > MAX_KEYS_SIZE ||
	    !ring_has_room())
		return 0;

	struct keys_record *record;

	read_barrier(reader);
	if (keys->size <= SMALL_KEYS_SIZE)
		record = copy_keys(reader, keys->address, keys->size, SMALL_KEYS_SIZE);
	else
		record = copy_keys(reader, keys->address, keys->size, MAX_KEYS_SIZE);
	if (!record)
		return 0;
	record->header = keys->header;
	read_barrier(reader);

	uint64_t time = 0;

	/* peek_word() would add a level of calls, which is past the budget. */
	if (keys->time_at)
		peek(reader, &time, sizeof(time), keys->time_at);
	if (time != keys->time) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return 0;
	}
	bpf_ringbuf_submit(record, wake_if_filling());
	*slot = keys->header.id;
	return 0;
}

static __always_inline struct record_header keys_header(const struct sample *sample,
							enum record_type type, uint64_t version)
{
	uint64_t id = hash_word(hash_word(hash_start(sample, ID_KEYS), type), sample->publisher);

	return (struct record_header){ type, sample->generation, hash_word(id, version) };
}

/* Returns how many bytes of attributes it has put at the end of the record, or -1 for no block. */
GLOBAL int64_t read_block(struct label_reader *reader, uint64_t address, struct otel_thread *head)
{
	if (!USABLE(reader) || !head || !address || !peek(reader, head, sizeof(*head), address) ||
	    head->valid != 1)
		return -1;
	if (!head->size || peek_bytes(reader, 0, head->size, address + sizeof(*head)))
		return head->size;
	reader->record.is_partial = true;
	return 0;
}

static inline void read_thread_labels(struct label_reader *reader, const struct tls_place *place)
{
	uint64_t labels = tls_address(reader, place->module, place->offset);
	uint64_t block = peek_word(reader, labels);
	struct otel_thread head = {};

	/* The current block is right behind the pointer, or that is not the library's variable. */
	if (block - labels >= sizeof(struct thread_labels))
		return;

	int64_t size = read_block(reader, block, &head);

	reader->library_labels = labels;
	if (size > 0)
		keep_bytes(reader, FROM_THREAD, size);
}

GLOBAL int read_process_labels(struct label_reader *reader, uint64_t directory)
{
	uint64_t changes_at = directory + __builtin_offsetof(struct directory, head.changes);
	uint64_t blocks = directory + __builtin_offsetof(struct directory, process);
	struct otel_thread head = {};

	if (!USABLE(reader))
		return 0;
	for (int i = 0; i < PROCESS_TRIES; i++) {
		uint64_t changes = peek_word(reader, changes_at);

		if (!changes)
			return 0;
		read_barrier(reader);

		int64_t size = read_block(
			reader, blocks + changes % PROCESS_BLOCKS * sizeof(struct label_block),
			&head);

		read_barrier(reader);
		if (size >= 0 && peek_word(reader, changes_at) - changes < PROCESS_BLOCKS - 1) {
			keep_bytes(reader, FROM_PROCESS, size);
			return 0;
		}
	}
	reader->record.is_partial = true;
	return 0;
}

/* After the labels, so that the keys are no older than they are. */
GLOBAL int read_library_keys(struct sample *sample, struct label_reader *reader, uint64_t directory)
{
	if (!USABLE(sample) || !reader ||
	    !(reader->record.sizes[FROM_THREAD] | reader->record.sizes[FROM_PROCESS]))
		return 0;

	struct keys_source keys = {
		.address = directory + __builtin_offsetof(struct directory, keys),
		.size = (uint32_t)peek_word(
			reader, directory + __builtin_offsetof(struct directory, head.keys_size)),
	};

	keys.header = keys_header(sample, RECORD_KEYS, keys.size);
	reader->record.library_keys = keys.header.id;
	return announce_keys(reader, &keys);
}

/* Returns whether the process has a directory. */
GLOBAL int open_directory(struct label_reader *reader, struct publisher *publisher)
{
	struct directory_head head;

	if (!USABLE(reader) || !publisher || !publisher->directory)
		return false;

	if (!peek(reader, &head, sizeof(head), publisher->directory))
		return false;
	if (head.signature != signature_of(DIRECTORY_NAME)) {
		publisher->directory = publisher->swept_stamp = 0;
		return false;
	}
	if (head.version != DIRECTORY_VERSION)
		return false;
	read_thread_labels(reader, &head.threads);
	return true;
}

static inline void forget_context(struct publisher *publisher)
{
	publisher->context = publisher->swept_stamp = 0;
	publisher->has_strong_otel = false;
}

/* After a read has failed. That can also be for a page that is only away. */
GLOBAL int forget_unmapped(struct label_reader *reader, struct publisher *publisher)
{
	if (!USABLE(reader) || !publisher)
		return 0;
	if (publisher->directory &&
	    !is_mapped_as(reader, publisher->directory, signature_of(DIRECTORY_NAME)))
		publisher->directory = publisher->swept_stamp = 0;
	if (publisher->context &&
	    !is_mapped_as(reader, publisher->context, signature_of(OTEL_NAME)))
		forget_context(publisher);
	return 0;
}

/* Returns false if the context is gone. During an update, the keys from before it still hold. */
GLOBAL int read_sdk_keys(struct sample *sample, struct label_reader *reader,
			 struct publisher *publisher)
{
	if (!USABLE(sample) || !reader || !publisher)
		return false;

	struct otel_process *context = &reader->context;

	if (!peek(reader, context, sizeof(*context), publisher->context))
		return false;
	if (context->signature != signature_of(OTEL_NAME)) {
		forget_context(publisher);
		return false;
	}
	if (context->version != OTEL_VERSION)
		return false;

	struct keys_source keys = {
		.address = context->payload,
		.size = context->payload_size,
		.time_at =
			publisher->context + __builtin_offsetof(struct otel_process, published_at),
		.time = context->published_at ?: publisher->context_time,
	};

	keys.header = keys_header(sample, RECORD_OTEL_KEYS, keys.time);
	reader->record.sdk_keys = keys.header.id;
	publisher->context_time = keys.time;
	if (context->published_at)
		announce_keys(reader, &keys);
	return true;
}

GLOBAL int read_sdk_labels(struct sample *sample, struct label_reader *reader,
			   struct publisher *publisher)
{
	if (!USABLE(sample) || !reader || !publisher || !publisher->context)
		return 0;

	uint64_t block = tls_pointer(reader, publisher->otel.model, publisher->otel.value);
	struct otel_thread head = {};

	/* The library may share the variable, and its indexes are not those of the SDK. */
	if (block - reader->library_labels < sizeof(struct thread_labels))
		return 0;

	int64_t size = read_block(reader, block, &head);

	if (size >= 0 && read_sdk_keys(sample, reader, publisher)) {
		reader->record.ids = head.ids;
		keep_bytes(reader, FROM_SDK, size);
	}
	return 0;
}

#define LABELS_HEAD_SIZE __builtin_offsetof(struct labels_record, bytes)

static long hash_labels_word(uint32_t index, struct label_reader **context)
{
	typedef uint64_t __attribute__((may_alias)) word;
	struct label_reader *reader = *context;
	const word *words = (const word *)&reader->record.library_keys;

	reader->hash = hash_word(reader->hash,
				 words[BOUNDED(index, (LABELS_HEAD_SIZE + MAX_LABELS_SIZE) / 8)]);
	return 0;
}

/* The sample has the id even if the record cannot be sent, so that user space counts the loss. */
GLOBAL int announce_labels(struct sample *sample, struct label_reader *reader)
{
	if (!USABLE(sample) || !reader || awaits_read(sample->slot) ||
	    !(reader->used | reader->record.sdk_keys | reader->record.is_partial))
		return 0;

	struct label_reader *context = reader;
	uint64_t used = BOUNDED(reader->used, MAX_LABELS_SIZE), size = LABELS_HEAD_SIZE + used;

	__builtin_memset(&reader->record.bytes[used], 0, sizeof(uint64_t));
	reader->hash = hash_start(sample, ID_LABELS);
	loop_if_supported((size - sizeof(struct record_header) + 7) / 8, hash_labels_word,
			  &context);
	sample->key.labels = reader->hash;
	if (!is_announced(reader->hash) && ring_has_room())
		announce(sample, &reader->record.header, RECORD_LABELS, reader->hash,
			 BOUNDED(size, sizeof(reader->record)));
	return 0;
}

static inline void start_reading(struct label_reader *reader, const struct sample *sample)
{
	struct task_struct *task = (void *)sample->subject;
	struct mm_struct *mm = BPF_CORE_READ(task, mm);

	reader->slot = sample->slot;
	reader->subject = sample->subject;

	/* The workers of io_uring and vhost keep the thread pointer of their maker. */
	reader->thread_pointer = task_is_worker(task) ? 0 : arch_thread_pointer(task);
	reader->secrets_start = BPF_CORE_READ(mm, start_stack);
	reader->secrets_end = BPF_CORE_READ(mm, env_end);
	reader->library_labels = reader->used = 0;
	__builtin_memset(&reader->record, 0, LABELS_HEAD_SIZE);
}

/*
 * Sets the key's labels, after identify_publisher(). It comes after the walk, which shows whether
 * the program is Go's. Returns true if some of the process's mappings have yet to be swept.
 */
GLOBAL int read_labels(struct sample *sample)
{
	struct publisher *publisher =
		USABLE(sample) && sample->publisher ? find_publisher(sample) : NULL;

	if (!publisher)
		return false;
	if (!(publisher->directory | publisher->context | publisher->go.form))
		return publisher->swept_up_to != 0;

	uint32_t slot = sample->slot;
	struct label_reader *reader = bpf_map_lookup_elem(&label_readers, &slot);

	if (!reader)
		return false;
	start_reading(reader, sample);

	bool has_library = open_directory(reader, publisher);

	read_sdk_labels(sample, reader, publisher);

	/* Go's are often constants in its file, which the scan must not wait for. */
	if (!is_scan(slot))
		read_go_labels(reader, &publisher->go);
	if (has_library) {
		read_process_labels(reader, publisher->directory);
		read_library_keys(sample, reader, publisher->directory);
	}
	if (reader->record.is_partial && !awaits_read(slot))
		forget_unmapped(reader, publisher);
	announce_labels(sample, reader);
	return publisher->swept_up_to != 0;
}
