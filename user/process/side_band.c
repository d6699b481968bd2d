// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/side_band.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"

static int parse_map(struct cursor *body, struct process_event *event)
{
	struct mapping *mapping = &event->mapping;

	event->pid = cursor_u32(body);
	cursor_u32(body); /* the thread */
	mapping->start = cursor_u64(body);
	mapping->end = mapping->start + cursor_u64(body);
	mapping->offset = cursor_u64(body);

	uint32_t major_number = cursor_u32(body);
	uint32_t minor_number = cursor_u32(body);
	uint64_t inode = cursor_u64(body);

	cursor_skip(body, 12); /* inode generation, protection */

	uint32_t flags = cursor_u32(body);
	const char *path = cursor_string(body);

	if (body->failed || !event->pid || mapping->start >= mapping->end)
		return 0;
	mapping->backing =
		backing_create(path, makedev(major_number, minor_number), inode, event->time);
	if (!mapping->backing)
		return -ENOMEM;
	if (flags & MAP_SHARED)
		backing_note_shared(mapping->backing);
	event->kind = PROC_MAP;
	return 0;
}

static void parse_fork_or_exit(struct cursor *body, bool is_fork, struct process_event *event)
{
	event->pid = cursor_u32(body);
	event->parent = cursor_u32(body);

	bool is_main_thread = cursor_u32(body) == event->pid;

	if (event->pid && is_main_thread)
		event->kind = is_fork ? PROC_FORK : PROC_EXIT;
}

int side_band_parse(const void *record, size_t size, struct process_event *event)
{
	struct cursor cursor = cursor_over(record, size);
	uint32_t type = cursor_u32(&cursor);
	uint16_t misc = cursor_unsigned(&cursor, 2);

	cursor_skip(&cursor, 2); /* the size */

	struct cursor body = cursor_split(&cursor, cursor.left - sizeof(event->time));

	*event = (struct process_event){ .kind = PROC_NONE, .time = cursor_u64(&cursor) };
	switch (cursor.failed ? 0 : type) {
	case PERF_RECORD_MMAP2:
		return parse_map(&body, event);
	case PERF_RECORD_COMM:
		event->pid = cursor_u32(&body);
		if (event->pid && misc & PERF_RECORD_MISC_COMM_EXEC)
			event->kind = PROC_EXEC;
		return 0;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		parse_fork_or_exit(&body, type == PERF_RECORD_FORK, event);
		return 0;
	case PERF_RECORD_LOST:
		event->kind = PROC_LOST;
		return 0;
	default:
		return 0;
	}
}

bool side_band_is_throttle(const void *record, size_t size)
{
	struct cursor cursor = cursor_over(record, size);
	uint32_t type = cursor_u32(&cursor);

	cursor_skip(&cursor, 4 + 3 * sizeof(uint64_t)); /* the header's rest, a time and two ids */
	return type == PERF_RECORD_THROTTLE && cursor_u32(&cursor);
}
