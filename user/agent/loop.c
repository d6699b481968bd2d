// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/loop.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"

void loop_deinit(struct loop *loop)
{
	vector_deinit(&loop->sources);
	vector_deinit(&loop->watched);
}

int loop_add(struct loop *loop, struct loop_source *source)
{
	return vector_push(&loop->sources, source);
}

/* This leaves a hole, so that a turn which is under way keeps its place. */
void loop_remove(struct loop *loop, const struct loop_source *source)
{
	vector_for_each(slot, &loop->sources)
		if (*slot == source)
			*slot = NULL;
}

static void close_holes(struct loop *loop)
{
	size_t kept = 0;

	vector_for_each(slot, &loop->sources)
		if (*slot)
			loop->sources.items[kept++] = *slot;
	loop->sources.count = kept;
}

static int wait_for_sources(struct loop *loop)
{
	uint64_t deadline = LOOP_NEVER;

	loop->watched.count = 0;
	vector_for_each(slot, &loop->sources) {
		if (vector_push(&loop->watched, (struct pollfd){ (*slot)->fd, (*slot)->events, 0 }))
			return -ENOMEM;
		deadline = MIN(deadline, (*slot)->deadline);
	}

	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	struct timespec timeout = ns_timespec(MAX(deadline, now) - now);

	if (ppoll(loop->watched.items, loop->watched.count, &timeout, NULL) < 0 && errno != EINTR)
		return log_error(-errno, "cannot wait for events: %m");
	return 0;
}

int loop_turn(struct loop *loop)
{
	close_holes(loop);

	int result = wait_for_sources(loop);

	for (size_t i = 0; !result && i < loop->watched.count; i++) {
		const struct loop_source *source = loop->sources.items[i];
		short revents = loop->watched.items[i].revents;

		if (source && (revents || source->deadline <= clock_ns(CLOCK_MONOTONIC)))
			result = source->run(source->context, revents);
	}
	return result;
}
