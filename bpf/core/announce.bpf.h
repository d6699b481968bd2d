/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Ids, and telling user space once what each one stands for. */
#pragma once

#include "bpf/core/maps.bpf.h"

enum id_kind {
	ID_TASK = 1,
	ID_USER_STACK,
	ID_KERNEL_STACK,
	ID_INTERPRETED,
	ID_CODE,
	ID_PROCESS,
	ID_FRAME,
	ID_LABELS,
	ID_KEYS,
	ID_FILE,
	ID_MAPPINGS,
};

static inline uint64_t hash_start(const struct sample *sample, enum id_kind kind)
{
	return hash_word(hash_word(0, sample->generation), kind);
}

/* For a sample that has its ->process_key. */
static inline uint64_t hash_process(const struct sample *sample, enum id_kind kind)
{
	const struct process_key *key = &sample->process_key;
	uint64_t hash = hash_word(hash_start(sample, kind), key->pid);

	return hash_word(hash_word(hash, key->start_time), key->exec_count);
}

static inline uint64_t ring_used(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

/* How much of a @reserve a sample must leave alone. Each wider scope may use half of it more. */
static inline uint64_t reserved_from(const struct sample *sample, uint64_t reserve)
{
	return config.has_reserves ? reserve / 2 * (SCOPE_PROGRAM - sample->key.scope) : 0;
}

/* The last sixteenth of the ring is its reserve; see count.bpf.h. */
static inline bool is_in_ring_reserve(const struct sample *sample, uint64_t size)
{
	return ring_used() + size > config.ring_size - reserved_from(sample, config.ring_size / 16);
}

/* @size must be a constant. Returns NULL if the record would have to go in the reserve. */
static __always_inline void *reserve_record(const struct sample *sample, uint64_t size)
{
	return is_in_ring_reserve(sample, size) ? NULL : bpf_ringbuf_reserve(&ring, size, 0);
}

static inline uint64_t *announced_slot(uint64_t id)
{
	uint32_t slot = id % ANNOUNCED_SLOTS;

	return bpf_map_lookup_elem(&announced, &slot);
}

static inline bool is_announced(uint64_t id)
{
	uint64_t *slot = announced_slot(id);

	return !id || (slot && *slot == id);
}

static inline void mark_announced(uint64_t id)
{
	uint64_t *slot = announced_slot(id);

	if (slot)
		*slot = id;
}

/* Nothing waits for these records, so let them pile up. */
static inline uint64_t wake_if_filling(void)
{
	return ring_used() > config.ring_size / 8 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

/* Sends @size bytes that start with @header. Only a record that went out marks its id. */
static __always_inline bool announce(const struct sample *sample, struct record_header *header,
				     enum record_type type, uint64_t id, uint64_t size)
{
	uint64_t *slot = announced_slot(id);

	*header = (struct record_header){ type, sample->generation, id };
	if (!slot || is_in_ring_reserve(sample, size) ||
	    bpf_ringbuf_output(&ring, header, size, wake_if_filling()))
		return false;
	*slot = id;
	return true;
}

/* The stack in sample->stack. */
static inline bool announce_stack(struct sample *sample, uint64_t id, uint32_t words)
{
	return is_announced(id) ||
	       announce(sample, &sample->stack.header, RECORD_STACK, id,
			sizeof(struct record_header) +
				sizeof(uint64_t) * BOUNDED(words, MAX_STACK_WORDS));
}

/* If the record cannot be sent, user space asks for the frame's name when it drains the counts. */
GLOBAL int announce_frame(struct sample *sample, uint64_t id, uint64_t position)
{
	if (!sample)
		return 0;

	uint64_t hash = hash_word(hash_word(hash_process(sample, ID_FRAME), id), position);
	struct frame_record *record =
		is_announced(hash) ? NULL : reserve_record(sample, sizeof(*record));

	if (!record)
		return 0;
	record->header = (struct record_header){ RECORD_FRAME, sample->generation, hash };
	record->process = sample->process_key;
	record->frame = (struct runtime_frame){ id, position };

	/* A name can be read only while its process lives. One sample's frames share a wake-up. */
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
	mark_announced(hash);
	return 0;
}
