/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The program on libstacktap's probe, which is loaded only if events are wanted. It has a ring of
 * its own, so that a flood of them costs no samples. A tick can interrupt it, so it stays out of
 * the scratch space.
 */
#pragma once

#include "bpf/core/filter.bpf.h"
#include "bpf/shared/usdt_layout.h"

/* Most events fit, and take a fifth of the room. */
#define SHORT_EVENT_SIZE 256

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} usdt_ring SEC(".maps");

DEFINE_MAP(events_lost, ARRAY, uint32_t, uint64_t, 1, 0);

/* By thread. Under overlayfs one file has many identities, and can get a probe for each. */
DEFINE_MAP(event_serials, LRU_HASH, uint32_t, uint64_t, SIZED_BY_LOADER, 0);

static inline bool is_repeat(uint32_t tid, const struct published_event *event)
{
	uint64_t serial, *last = bpf_map_lookup_elem(&event_serials, &tid);

	read_user(&serial, sizeof(serial), (uint64_t)&event->serial);
	if (last && *last == serial)
		return true;
	bpf_map_update_elem(&event_serials, &tid, &serial, BPF_ANY);
	return false;
}

static inline int64_t clock_offset(struct task_struct *task)
{
	if (!bpf_core_field_exists(struct time_namespace, offsets))
		return 0;

	struct time_namespace *clocks = BPF_CORE_READ(task, nsproxy, time_ns);

	return BPF_CORE_READ(clocks, offsets.monotonic.tv_sec) * 1000000000 +
	       BPF_CORE_READ(clocks, offsets.monotonic.tv_nsec);
}

/* Puts a time of the program's on our clock, and within the life of its process. */
GLOBAL uint64_t place_in_life(uint64_t time, uint64_t now)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	uint64_t born = BPF_CORE_READ(task, group_leader, start_time);
	uint64_t own_now = now + clock_offset(task);
	uint64_t age = time < own_now ? own_now - time : 0;

	return age < now - born ? now - age : born;
}

static __always_inline bool pass_on(const struct task_identity *identity, const void *event,
				    uint64_t size, uint64_t room)
{
	uint64_t used = bpf_ringbuf_query(&usdt_ring, BPF_RB_AVAIL_DATA);
	bool is_filling = used > bpf_ringbuf_query(&usdt_ring, BPF_RB_RING_SIZE) / 16;
	struct usdt_record *record = bpf_ringbuf_reserve(
		&usdt_ring, __builtin_offsetof(struct usdt_record, event) + room, 0);

	if (!record)
		return false;
	record->time = bpf_ktime_get_ns();
	record->pid = identity->pid;
	record->tid = identity->tid;
	record->size = size;
	if (size > room || read_user(&record->event, BOUNDED(size, room), (uint64_t)event))
		record->size = 0;
	if (record->event.type != USDT_MARK) {
		record->event.from = place_in_life(record->event.from, record->time);
		record->event.to = place_in_life(record->event.to, record->time);
	}
	bpf_ringbuf_submit(record, is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	return true;
}

SEC("uprobe")
int stacktap_event(struct cpu_regs *regs)
{
	const struct published_event *event = (void *)arch_first_argument(regs);
	uint64_t size = arch_second_argument(regs);
	uint32_t zero = 0;
	struct task_identity identity;
	uint64_t *lost = bpf_map_lookup_elem(&events_lost, &zero);

	if (!lost || !is_current_wanted(&identity) || is_repeat(identity.tid, event))
		return 0;
	if (size <= SHORT_EVENT_SIZE ? !pass_on(&identity, event, size, SHORT_EVENT_SIZE) :
				       !pass_on(&identity, event, size, sizeof(*event)))
		__sync_fetch_and_add(lost, 1);
	return 0;
}
