/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The labels of Go's runtime/pprof. A goroutine points to a set of them, which never changes. */
#pragma once

#include "bpf/labels/label_reader.bpf.h"
#include "bpf/shared/unwind_step.h"

#define MAX_GO_LABELS 32

/* A map of that many has at most this many buckets, as a power of two, and a few that overflow. */
#define MAX_GO_MAP_BITS	  3
#define MAX_GO_BUCKETS	  32
#define GO_BUCKET_SLOTS	  8
#define GO_FIRST_TAG	  5 /* lower ones mark a slot that is empty, or has moved */
#define GO_SAME_SIZE_GROW 8

struct go_string {
	uint64_t bytes, length;
};

struct go_map {
	uint64_t count;
	uint8_t flags, bits;
	uint64_t buckets, old_buckets;
};

struct go_bucket {
	uint8_t tags[GO_BUCKET_SLOTS];
	struct go_string keys[GO_BUCKET_SLOTS], values[GO_BUCKET_SLOTS];
	uint64_t overflow;
};

GLOBAL int read_go_label(struct label_reader *reader, uint64_t key_at, uint64_t value_at)
{
	struct go_string key, value;

	if (!USABLE(reader))
		return 0;
	if (!peek(reader, &key, sizeof(key), key_at) ||
	    !peek(reader, &value, sizeof(value), value_at) ||
	    (key.length | value.length) > UINT8_MAX ||
	    reader->record.sizes[FROM_GO] + 2 + key.length + value.length > MAX_SOURCE_SIZE ||
	    !peek_bytes(reader, 2, key.length, key.bytes) ||
	    !peek_bytes(reader, 2 + key.length, value.length, value.bytes)) {
		reader->record.is_partial = true;
		return 0;
	}

	uint8_t *lengths = &reader->record.bytes[BOUNDED(reader->used, MAX_LABELS_SIZE)];

	lengths[0] = key.length;
	lengths[1] = value.length;
	keep_bytes(reader, FROM_GO, 2 + key.length + value.length);
	return 0;
}

GLOBAL int read_go_slice(struct label_reader *reader, uint64_t slice)
{
	if (!USABLE(reader))
		return 0;

	uint64_t pairs = peek_word(reader, slice), count = peek_word(reader, slice + 8);

	if (count > MAX_GO_LABELS)
		reader->record.is_partial = true;
	for (uint64_t i = 0; i < MAX_GO_LABELS && i < count; i++)
		read_go_label(reader, pairs + 2 * i * sizeof(struct go_string),
			      pairs + (2 * i + 1) * sizeof(struct go_string));
	return 0;
}

/* Returns the bucket that it overflows into, or 0. */
static __always_inline uint64_t read_go_bucket(struct label_reader *reader, uint64_t bucket)
{
	uint64_t tags = peek_word(reader, bucket);
	uint64_t keys = bucket + __builtin_offsetof(struct go_bucket, keys);
	uint64_t values = bucket + __builtin_offsetof(struct go_bucket, values);

	for (uint64_t i = 0; i < GO_BUCKET_SLOTS; i++)
		if ((uint8_t)(tags >> 8 * i) >= GO_FIRST_TAG)
			read_go_label(reader, keys + i * sizeof(struct go_string),
				      values + i * sizeof(struct go_string));
	return peek_word(reader, bucket + __builtin_offsetof(struct go_bucket, overflow));
}

struct go_chains {
	struct label_reader *reader;
	uint64_t next, end;	    /* of the array that is being read */
	uint64_t old_next, old_end; /* of the one after it */
	uint64_t overflow;
};

static long read_next_go_bucket(uint32_t index, struct go_chains *chains)
{
	uint64_t bucket = chains->overflow ?: chains->next;

	(void)index;
	chains->next += chains->overflow ? 0 : sizeof(struct go_bucket);
	chains->overflow = read_go_bucket(chains->reader, bucket);
	if (chains->overflow || chains->next != chains->end)
		return 0;
	chains->next = chains->old_next;
	chains->end = chains->old_end;
	chains->old_next = 0;
	return !chains->next;
}

/* A map moves its entries bit by bit when it grows, so some may be in the old buckets for good. */
static __always_inline int read_go_map(struct label_reader *reader, uint64_t address)
{
	struct go_map map;

	if (!address || !peek(reader, &map, sizeof(map), address) || !map.buckets)
		return 0;
	if (map.bits > MAX_GO_MAP_BITS) {
		reader->record.is_partial = true;
		return 0;
	}

	uint64_t size = sizeof(struct go_bucket) << map.bits;
	uint64_t old_size = map.flags & GO_SAME_SIZE_GROW ? size : size / 2;
	struct go_chains chains = { reader,
				    map.buckets,
				    map.buckets + size,
				    map.old_buckets,
				    map.old_buckets + old_size,
				    0 };

	loop_if_supported(2 * MAX_GO_BUCKETS, read_next_go_bucket, &chains);
	return 0;
}

static inline uint64_t running_goroutine(struct label_reader *reader, const struct go_layout *go)
{
#ifdef __TARGET_ARCH_arm64
	/* Here Go keeps it in thread-local storage only if the program has C code. */
	uint64_t *registers = task_pt_regs(bpf_get_current_task_btf()), goroutine;

	(void)reader;
	(void)go;
	bpf_probe_read_kernel(&goroutine, sizeof(goroutine), registers + ABI_GO_GOROUTINE_REG);
	return goroutine;
#else
	return tls_pointer(reader, go->goroutine.model, go->goroutine.value);
#endif
}

/* As in Go's own profiles, the work that the runtime does for a goroutine has its labels. */
GLOBAL int read_go_labels(struct label_reader *reader, struct go_layout *go)
{
	uint64_t running = USABLE(reader) && go && go->form ? running_goroutine(reader, go) : 0;
	uint64_t thread = running ? peek_word(reader, running + GO_THREAD) : 0;
	uint64_t current = thread ? peek_word(reader, thread + go->current_at) : 0;

	/* C code may have put anything in the register. */
	if (!current || peek_word(reader, current + GO_THREAD) != thread)
		return 0;

	uint64_t labels = peek_word(reader, current + go->labels_at);

	if (!labels)
		return 0;
	if (go->form == GO_LABEL_SLICE)
		return read_go_slice(reader, labels);
	return read_go_map(reader, peek_word(reader, labels));
}
