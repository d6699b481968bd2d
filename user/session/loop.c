// SPDX-License-Identifier: BSD-2-Clause
#include "user/session/loop.h"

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

/* This leaves a NULL in the list, so that a turn which is under way keeps its place. */
void loop_remove(struct loop *loop, const struct loop_source *source)
{
	vector_for_each(slot, &loop->sources)
		if (*slot == source)
			*slot = NULL;
}

/* Drops the removed sources, and fills ->watched to match. Returns the earliest deadline. */
static uint64_t prepare_poll(struct loop *loop)
{
	uint64_t deadline = LOOP_NEVER;

	vector_for_each(slot, &loop->sources) {
		struct loop_source *source = *slot;

		if (!source)
			continue;
		deadline = MIN(deadline, source->deadline);
		loop->sources.items[loop->watched.count] = source;
		loop->watched.items[loop->watched.count++] =
			(struct pollfd){ source->fd, source->events, 0 };
	}
	loop->sources.count = loop->watched.count;
	return deadline;
}

static int wait_for_sources(struct loop *loop)
{
	loop->watched.count = 0;
	if (vector_reserve(&loop->watched, loop->sources.count))
		return -ENOMEM;

	uint64_t deadline = prepare_poll(loop);
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	struct timespec timeout = ns_timespec(MAX(deadline, now) - now);

	if (ppoll(loop->watched.items, loop->watched.count, &timeout, NULL) >= 0 || errno == EINTR)
		return 0;

	/* ppoll() refuses more entries than RLIMIT_NOFILE, which another process can lower. */
	return log_error(errno == EINVAL ? -EMFILE : -errno, "cannot wait for events: %m");
}

int loop_turn(struct loop *loop)
{
	int result = wait_for_sources(loop);

	for (size_t i = 0; !result && i < loop->watched.count; i++) {
		const struct loop_source *source = loop->sources.items[i];
		short revents = loop->watched.items[i].revents;

		if (source && (revents || source->deadline <= clock_ns(CLOCK_MONOTONIC)))
			result = source->run(source->context, revents);
	}
	return result;
}
