// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/jit/map_growth.h"

#include "base/clock.h"
#include "base/util.h"
#include "symbolize/jit_map.h"
#include "user/process/file_ref.h"

void map_growth_look(map_growth *growth, const struct jit_files *files, uint32_t pid,
		     const struct jit_author *author)
{
	uint64_t now = kernel_clock_ns();
	AUTO_CLOSE int fd = jit_find_live_map(files, pid, author);
	struct file_status status;

	if (fd < 0 || file_status(fd, &status))
		return;

	struct map_size *last = growth->count ? &growth->items[growth->count - 1] : NULL;
	uint64_t age = clock_ns(CLOCK_REALTIME) - status.modified;

	if (last && last->size == status.key.size) {
		last->last_seen = now;
		return;
	}

	/* A file server's clock can give a date in the future, which makes the age wrap. */
	uint64_t written = age < now ? now - age : now;

	vector_push(growth,
		    ((struct map_size){ status.key.size, last ? last->size : 0, written, now }));
}

static size_t first_since(const map_growth *growth, uint64_t time)
{
	return bisect(i, growth->count, growth->items[i].last_seen >= time);
}

uint64_t map_growth_size_at(const map_growth *growth, uint64_t time)
{
	size_t index = first_since(growth, time);

	return index < growth->count ? growth->items[index].size : JIT_LATEST;
}

uint64_t map_growth_least_at(const map_growth *growth, uint64_t time)
{
	const struct map_size *found =
		&growth->items[MIN(first_since(growth, time), growth->count - 1)];

	return time >= found->written ? found->size : MIN(found->earlier_size, found->size);
}

void map_growth_trim(map_growth *growth, uint64_t time)
{
	size_t old = first_since(growth, time);

	if (old && old < growth->count)
		vector_move(growth->items, &growth->count, vector_item_size(growth), 0, old, NULL,
			    0);
}
