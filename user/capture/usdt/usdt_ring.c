// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/usdt/usdt_ring.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/cursor.h"
#include "base/util.h"

/* It holds some 14,000 short events or 2,600 long ones, in case the reader is delayed. */
#define RING_SIZE (4 * MIB)

/* The size of event_serials. An entry need last only between two probes on one instruction. */
#define THREADS_IN_A_PROBE 4096

struct bpf_program *usdt_ring_program(const struct bpf_object *object)
{
	return bpf_object__find_program_by_name(object, "stacktap_event");
}

void usdt_ring_configure(struct bpf_object *object, bool is_wanted)
{
	struct bpf_map *ring = bpf_object__find_map_by_name(object, "usdt_ring");
	struct bpf_map *serials = bpf_object__find_map_by_name(object, "event_serials");

	bpf_program__set_autoload(usdt_ring_program(object), is_wanted);
	bpf_map__set_max_entries(ring, RING_SIZE);
	bpf_map__set_max_entries(serials, THREADS_IN_A_PROBE);
	bpf_map__set_autocreate(ring, is_wanted);
	bpf_map__set_autocreate(serials, is_wanted);
}

bool event_decode(const struct usdt_record *record, struct program_event *event)
{
	const struct published_event *sent = &record->event;
	struct cursor text = cursor_over(sent, record->size);

	*event = (struct program_event){
		sent->type,  record->time, sent->from,	sent->to,
		sent->vm_kb, sent->rss_kb, record->pid, .tid = record->tid
	};
	cursor_skip(&text, offsetof(struct published_event, text));
	event->name = cursor_string(&text);
	event->value = cursor_string(&text);
	return !text.failed && *event->name && sent->type >= USDT_MARK &&
	       sent->type <= USDT_PROCESS_PAST;
}

static int pass_event(void *context, const void *record, size_t size)
{
	struct usdt_ring *ring = context;
	struct program_event event;

	(void)size;
	if (event_decode(record, &event))
		return ring->sink.take(ring->sink.context, &event);
	ring->sink.lose(ring->sink.context, 1);
	return 0;
}

int usdt_ring_open(struct usdt_ring *ring, const struct bpf_object *object,
		   const struct event_sink *sink)
{
	*ring = (struct usdt_ring){
		.sink = *sink,
		.fd = bpf_object__find_map_fd_by_name(object, "usdt_ring"),
		.lost_fd = bpf_object__find_map_fd_by_name(object, "events_lost"),
	};
	return bpf_ring_map(&ring->buffer, ring->fd);
}

void usdt_ring_close(struct usdt_ring *ring)
{
	bpf_ring_unmap(&ring->buffer);
}

int usdt_ring_read(struct usdt_ring *ring)
{
	uint64_t lost = ring->lost;

	if (!ring->buffer.producer)
		return 0;

	int result = bpf_ring_read(&ring->buffer, pass_event, ring);

	bpf_map_lookup_elem(ring->lost_fd, &(uint32_t){ 0 }, &ring->lost);
	if (ring->lost != lost)
		ring->sink.lose(ring->sink.context, ring->lost - lost);
	return result;
}
