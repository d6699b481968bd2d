/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Which processes publish labels, and where.
 *
 * A publisher names a mapping, so a process's first sample sweeps its mappings, at the cost of one
 * flag each. It is swept again when they have changed, on a budget. What only an ELF file can say
 * comes from user space, once for each file. All of it is a hint, checked whenever it is used, so
 * the CPUs share it without a lock.
 */
#pragma once

#include "bpf/core/task.bpf.h"
#include "bpf/core/vma.bpf.h"
#include "bpf/labels/label_reader.bpf.h"

/* A longer sweep goes on at the next sample. */
#define LEAVES_PER_SAMPLE 32

/* After its first sweep and these leaves, a process gets one more for every few samples. */
#define SPARE_LEAVES	 256
#define SAMPLES_PER_LEAF 4

/* Naming a mapping, or replacing one, need not show in their number. */
#define SAMPLES_PER_SWEEP 1024

struct publisher {
	uint64_t directory, context; /* libstacktap's and an SDK's; 0 for none */
	uint64_t context_time;	     /* when that was last seen whole */
	struct tls_access otel;
	struct go_layout go;
	uint32_t go_file; /* that a sample was in, and that the next sweep is to find */
	uint64_t not_go;  /* a hash of the last file that was not Go's, and of the epoch */
	bool has_strong_otel;

	bool has_swept;
	uint64_t swept_up_to; /* 0 between sweeps */
	uint64_t swept_stamp;
	uint32_t samples;
	int32_t debt; /* in samples */
};

/* A process that drops out is swept anew. A file loses its labels until it is read again. */
#define MAX_PUBLISHERS	4096
#define MAX_LABEL_FILES 1024
DEFINE_MAP(publishers, LRU_HASH, uint64_t, struct publisher, MAX_PUBLISHERS, 0);
DEFINE_MAP(label_files, LRU_HASH, uint32_t, struct label_file, MAX_LABEL_FILES, 0);

/* Leave the other half of the ring to what a sample cannot do without. */
static inline bool ring_has_room(void)
{
	return ring_used() < config.ring_size / 2;
}

/* @task is the sample's subject. */
static __always_inline void identify_publisher(struct sample *sample, struct task_struct *task)
{
	sample->publisher = 0;
	if (!config.read_labels || task->flags & PF_KTHREAD || !task->mm || !task->mm->start_code)
		return;

	uint64_t hash = hash_word(task->tgid, task->group_leader->start_time);

	sample->publisher =
		hash_word(hash_word(hash, task->self_exec_id), (uint64_t)BPF_CORE_READ(task, mm));
	sample->mappings = task->mm->exec_vm << 32 | (uint32_t)task->mm->map_count;
}

/* The first eight bytes of a memfd's name, or of an anonymous mapping's. */
static inline uint64_t mapping_name(struct vm_area_struct *vma)
{
	struct file *file = BPF_CORE_READ(vma, vm_file);
	const void *text = NULL;
	uint64_t name;

	if (file)
		text = BPF_CORE_READ(file, f_path.dentry, d_name.name) + sizeof("memfd:") - 1;
	else if (bpf_core_field_exists(vma->anon_name) &&
		 bpf_core_type_exists(struct anon_vma_name))
		text = (void *)BPF_CORE_READ(vma, anon_name) +
		       bpf_core_field_offset(struct anon_vma_name, name);
	bpf_probe_read_kernel(&name, sizeof(name), text);
	return name;
}

static __always_inline bool is_mapped_as(const struct label_reader *reader, uint64_t address,
					 uint64_t name)
{
	uint64_t vma = 0;

	return find_vma(reader->subject, address, &vma) == LOOKUP_FOUND &&
	       mapping_name((void *)vma) == name;
}

static inline void examine_data(const struct sample *sample, struct publisher *publisher,
				struct vm_area_struct *vma)
{
	uint64_t name = mapping_name(vma), start = BPF_CORE_READ(vma, vm_start);
	struct signed_process head;

	if (name != signature_of(DIRECTORY_NAME) && name != signature_of(OTEL_NAME))
		return;
	read_subject(sample->slot, &head, sizeof(head), start);
	if (awaits_read(sample->slot))
		return;
	if (head.otel.signature != name)
		publisher->swept_stamp = 0; /* it may be signed in a moment */
	else if (name == signature_of(DIRECTORY_NAME))
		publisher->directory = start;
	else if (head.library != signature_of(DIRECTORY_NAME))
		publisher->context = start;
}

static inline bool wants_otel_file(const struct publisher *publisher)
{
	return publisher->context && !publisher->has_strong_otel;
}

/* An SDK's library may never be sampled. This is a snapshot with nothing but a file to look at. */
GLOBAL int ask_about_file(struct sample *sample, struct file_key *key, uint64_t address)
{
	if (!USABLE(sample) || !key)
		return 0;

	uint64_t id = hash_word(hash_start(sample, ID_FILE), sample->task.identity.pid);

	id = hash_word(hash_word(id, key->inode), address);

	uint64_t *slot = announced_slot(id);

	if (!slot || *slot == id || !ring_has_room())
		return 0;

	struct snapshot_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record)
		return 0;
	record->header = (struct record_header){ RECORD_FILE, sample->generation, id };
	record->time = bpf_ktime_get_ns();
	record->pid = sample->task.identity.pid;
	record->tid = sample->task.identity.tid;
	record->unknown_file = *key;
	record->state.pc = address;
	record->state.pc_is_exact = true;
	record->is_32_bit = false;
	record->lacks_mappings = config.lists_mappings;
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
	*slot = id;
	return 0;
}

static __always_inline struct tls_access placed_at(struct tls_access access, uint64_t file_start)
{
	if (access.model > TLS_LOCAL_EXEC)
		access.value += (int64_t)file_start;
	return access;
}

static inline void examine_code(struct sample *sample, struct publisher *publisher,
				struct vm_area_struct *vma)
{
	uint64_t start = BPF_CORE_READ(vma, vm_start);
	uint64_t offset = BPF_CORE_READ(vma, vm_pgoff) << config.page_shift;
	struct file_key key = file_key_of(BPF_CORE_READ(vma, vm_file));
	uint32_t *id = bpf_map_lookup_elem(&file_ids, &key);
	struct label_file *file = id ? bpf_map_lookup_elem(&label_files, id) : NULL;

	if (!id && key.inode && wants_otel_file(publisher))
		ask_about_file(sample, &key, start);
	if (!file || offset >= file->code_end)
		return;
	if (file->otel.model && !publisher->has_strong_otel) {
		publisher->otel = placed_at(file->otel, start - offset);
		publisher->has_strong_otel = !file->otel_is_weak;
	}
	if (file->go.form) {
		publisher->go = file->go;
		publisher->go.goroutine = placed_at(file->go.goroutine, start - offset);
		publisher->go_file = 0;
	}
}

/* @entry need not be a VMA, since a leaf has slots that are not in use. */
GLOBAL int examine_mapping(struct sample *sample, struct publisher *publisher, uint64_t entry)
{
	struct vm_area_struct *vma = (void *)entry;

	if (!USABLE(sample) || !publisher || (int64_t)vma >= 0)
		return 0;

	struct task_struct *task = (void *)sample->subject;
	uint64_t flags = vma_flags(vma);
	bool is_code = flags & VM_EXEC && (wants_otel_file(publisher) || publisher->go_file);

	if ((!is_code && !(flags & (VM_DONTCOPY | VM_DONTDUMP))) ||
	    BPF_CORE_READ(vma, vm_mm) != BPF_CORE_READ(task, mm))
		return 0;
	if (is_code)
		examine_code(sample, publisher, vma);
	else
		examine_data(sample, publisher, vma);
	return 0;
}

struct sweep {
	struct sample *sample;
	struct publisher *publisher;
};

static long sweep_leaf(uint32_t index, struct sweep *sweep)
{
	struct publisher *publisher = sweep->publisher;
	uint64_t start = publisher->swept_up_to;

	(void)index;
	if (next_vmas(sweep->sample, &publisher->swept_up_to))
		for (int i = 0; i < LEAF_SLOTS; i++)
			examine_mapping(sweep->sample, publisher, sweep->sample->vmas[i]);
	if (awaits_read(sweep->sample->slot)) {
		publisher->swept_up_to = start ?: 1;
		return 1;
	}
	publisher->debt += publisher->has_swept * SAMPLES_PER_LEAF;
	publisher->has_swept |= !publisher->swept_up_to;
	return !publisher->swept_up_to;
}

GLOBAL int sweep_if_due(struct sample *sample, struct publisher *publisher)
{
	if (!USABLE(sample) || !publisher || publisher->debt > SPARE_LEAVES * SAMPLES_PER_LEAF)
		return 0;

	uint64_t stamp = hash_word(sample->mappings, publisher->samples / SAMPLES_PER_SWEEP);

	if (!publisher->swept_up_to) {
		if (stamp == publisher->swept_stamp && !wants_otel_file(publisher) &&
		    !publisher->go_file)
			return 0;
		publisher->swept_stamp = stamp;
	}

	struct sweep sweep = { sample, publisher };

	loop_if_supported(LEAVES_PER_SAMPLE, sweep_leaf, &sweep);
	return 0;
}

/* Go names no mapping, but its samples are in a file that user space has then looked at. */
static inline void notice_go(const struct sample *sample, struct publisher *publisher)
{
	uint64_t leaf = sample->depth ? sample->stack.frames[0] : sample->unfinished_frame;
	uint32_t id = frame_file(leaf);
	uint64_t question = hash_word(hash_word(0, id), epoch);

	if (publisher->go.form || leaf & FRAME_ANONYMOUS || publisher->not_go == question)
		return;

	struct label_file *file = bpf_map_lookup_elem(&label_files, &id);

	if (file && file->go.form)
		publisher->go_file = id;
	else
		publisher->not_go = question;
}

static inline struct publisher *find_publisher(struct sample *sample)
{
	static const struct publisher unswept;
	uint64_t key = sample->publisher;
	struct publisher *publisher = bpf_map_lookup_elem(&publishers, &key);

	if (!publisher) {
		bpf_map_update_elem(&publishers, &key, &unswept, BPF_NOEXIST);
		publisher = bpf_map_lookup_elem(&publishers, &key);
	}
	if (!publisher)
		return NULL;

	bool had_context = publisher->context;

	publisher->samples++;
	publisher->debt -= publisher->debt > 0;
	if (!is_scan(sample->slot))
		notice_go(sample, publisher);
	sweep_if_due(sample, publisher);
	if (!had_context && publisher->context)
		sweep_if_due(sample, publisher);
	return publisher;
}
