// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/unwinding/table_builder.h"

#include <errno.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/shortage.h"
#include "base/util.h"
#include "user/decode/instruction.h"
#include "user/unwind/describe.h"

/* These limits are for one table. */
#define MAX_TIME   (10 * NSEC_PER_SEC)
#define MAX_MEMORY (1024 * MIB)

/* One worker does all the work, unless a table has had to queue for this long. */
#define MAX_QUEUE_TIME (200 * NSEC_PER_MSEC)

/* Two are enough to find out that a device is stalled, and leave the rest to other devices. */
#define MAX_RUNNING_PER_DEVICE 2

/* Any file may follow any other in a worker. docs/security.md says what that allows. */
#define SHARED_KEY 1

/* A large program meets some hundreds of new chunks in its first second. */
#define MAX_QUEUED 4096

struct order {
	uint64_t frame; /* the first of its chunk; also the id of its request */
	uint64_t device, time;
};

struct table_builder {
	struct files *files;
	file_probed_fn *on_probed;
	void *context;
	struct worker_pool pool;
	struct hashmap open_files; /* those that a worker may have open, unless it is retired */

	struct hashmap asked;	    /* the chunks of all orders */
	VECTOR(struct order) queue; /* oldest first */
	struct order running[WORKER_POOL_SIZE];
	size_t running_count;
};

struct table_builder *table_builder_create(struct files *files, file_probed_fn *on_probed,
					   void *context)
{
	AUTO_FREE struct table_builder *builder = calloc(1, sizeof(*builder));

	if (!builder)
		return NULL;
	builder->files = files;
	builder->on_probed = on_probed;
	builder->context = context;
	builder->pool.type = &table_worker;
	builder->pool.epoll = epoll_create1(EPOLL_CLOEXEC);
	if (builder->pool.epoll < 0) {
		shortage_note(-errno);
		return NULL;
	}

	/* No worker can load the decoder itself. Those that read runtimes use it too. */
	instruction_prepare();
	worker_pool_prestart(&builder->pool, MAX_MEMORY);
	return TAKE(builder);
}

void table_builder_destroy(struct table_builder *builder)
{
	if (!builder)
		return;
	worker_pool_deinit(&builder->pool);
	close(builder->pool.epoll);
	hashmap_deinit(&builder->open_files);
	hashmap_deinit(&builder->asked);
	vector_deinit(&builder->queue);
	free(builder);
}

int table_builder_fd(const struct table_builder *builder)
{
	return builder->pool.epoll;
}

bool table_builder_is_asked(const struct table_builder *builder, uint64_t frame)
{
	return hashmap_find(&builder->asked, frame_chunk(frame));
}

bool table_builder_is_busy(const struct table_builder *builder)
{
	return builder->asked.count;
}

bool table_builder_ask(struct table_builder *builder, uint64_t frame)
{
	struct file_ref ref;

	if (table_builder_is_asked(builder, frame))
		return true;
	if (builder->queue.count >= MAX_QUEUED || vector_reserve(&builder->queue, 1) ||
	    hashmap_put(&builder->asked, frame_chunk(frame), 0))
		return false;
	files_get(builder->files, frame_file(frame), &ref);
	builder->queue.items[builder->queue.count++] =
		(struct order){ frame & -CHUNK_SIZE, ref.key.device, clock_ns(CLOCK_MONOTONIC) };
	return true;
}

/* If @rows is NULL, the chunk gets a table that says to follow frame pointers. */
static int deliver(struct table_builder *builder, struct arena *arena, uint64_t frame,
		   const struct rows *rows, bool is_for_any_chunk)
{
	struct rows none = {};
	int err = rows ? 0 : describe_chunk(NULL, frame_offset(frame), &none);

	if (!err && !(is_for_any_chunk && arena_find(arena, frame)))
		err = arena_add(arena,
				is_for_any_chunk ? frame_any_chunk(frame) : frame_chunk(frame),
				rows ?: &none);
	vector_deinit(&none.list);
	hashmap_remove(&builder->asked, frame_chunk(frame));
	return err;
}

static int learn_about_file(struct table_builder *builder, uint32_t file,
			    const struct row_answer *answer)
{
	struct file_ref ref;

	files_set_fingerprint(builder->files, file, answer->fingerprint);
	files_get(builder->files, file, &ref);
	return builder->on_probed(builder->context, file, ref.path, &answer->probes);
}

static int read_reply(struct table_builder *builder, const struct worker_result *result,
		      struct row_answer *answer, struct rows *rows)
{
	const char_vector *reply = &result->reply;

	if (reply->count < sizeof(*answer) + sizeof(struct row))
		return -EBADMSG;
	memcpy(answer, reply->items, sizeof(*answer));
	return learn_about_file(builder, frame_file(result->id), answer) ?:
		       vector_assign(&rows->list, reply->items + sizeof(*answer),
				     (reply->count - sizeof(*answer)) / sizeof(struct row));
}

static int collect(struct table_builder *builder, struct arena *arena,
		   const struct worker_result *result)
{
	uint64_t frame = result->id;
	struct rows rows = {};

	for (size_t i = 0; i < builder->running_count; i++)
		if (builder->running[i].frame == frame)
			builder->running[i] = builder->running[--builder->running_count];

	/* A worker that could not be started now may start later, so the next sample asks again. */
	if (result->error == -ECHILD) {
		hashmap_remove(&builder->asked, frame_chunk(frame));
		return 0;
	}
	if (result->is_stalled)
		files_set_stalled(builder->files, frame_file(frame));
	else if (result->error == -ETIMEDOUT)
		files_give_up(builder->files, frame_file(frame));

	struct row_answer answer;
	bool is_read = !read_reply(builder, result, &answer, &rows);
	int err = deliver(builder, arena, frame, is_read ? &rows : NULL,
			  is_read && answer.is_for_any_chunk);

	vector_deinit(&rows.list);
	return err;
}

static bool can_start(const struct table_builder *builder, const struct order *order,
		      bool is_urgent)
{
	int on_device = 0;

	for (size_t i = 0; i < builder->running_count; i++) {
		on_device += builder->running[i].device == order->device;
		if (on_device == MAX_RUNNING_PER_DEVICE ||
		    frame_file(builder->running[i].frame) == frame_file(order->frame))
			return false;
	}
	return builder->running_count < ARRAY_SIZE(builder->running) &&
	       worker_pool_has_room(&builder->pool, is_urgent);
}

static int start(struct table_builder *builder, const struct order *order, bool is_urgent)
{
	struct row_request row = { .file = frame_file(order->frame),
				   .offset = frame_offset(order->frame) };

	files_get_to_read(builder->files, row.file, COPY_CODE, &row.ref);

	struct worker_request request = { .id = order->frame,
					  .key = SHARED_KEY,
					  .data = &row,
					  .size = sizeof(row),
					  .fds = { row.ref.path_fd, row.ref.root },
					  .timeout = MAX_TIME,
					  .max_memory = MAX_MEMORY,
					  .is_urgent = is_urgent };

	builder->running[builder->running_count++] = *order;
	return hashmap_put(&builder->open_files, row.file, true) ?:
		       worker_pool_submit(&builder->pool, &request);
}

/*
 * Orders wait in our queue and not in the pool's, since a file's descriptors can change meanwhile.
 */
static int dispatch(struct table_builder *builder, struct arena *arena)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	size_t kept = 0;
	int err = 0;

	vector_for_each(order, &builder->queue) {
		bool is_urgent = now - order->time > MAX_QUEUE_TIME;

		if (!err && files_is_stalled(builder->files, frame_file(order->frame)))
			err = deliver(builder, arena, order->frame, NULL, false);
		else if (!err && can_start(builder, order, is_urgent))
			err = start(builder, order, is_urgent);
		else
			builder->queue.items[kept++] = *order;
	}
	builder->queue.count = kept;
	return err;
}

int table_builder_poll(struct table_builder *builder, struct arena *arena)
{
	size_t asked = builder->asked.count;
	struct worker_result result;
	int err = 0;

	/* Each worker gets its next order at once, or the pool would stop it as one too many. */
	for (size_t left = builder->running_count;
	     !err && left && worker_pool_take(&builder->pool, &result); left--) {
		err = collect(builder, arena, &result) ?: dispatch(builder, arena);
		worker_result_deinit(&result);
	}
	err = err ?: dispatch(builder, arena);
	return err ?: (int)(asked - builder->asked.count);
}

void table_builder_close(struct table_builder *builder, uint32_t file)
{
	if (!hashmap_find(&builder->open_files, file))
		return;
	worker_pool_retire(&builder->pool);
	hashmap_deinit(&builder->open_files);
}

void table_builder_close_released(struct table_builder *builder)
{
	hashmap_for_each(entry, &builder->open_files) {
		if (!files_is_held(builder->files, entry->key)) {
			table_builder_close(builder, entry->key);
			return;
		}
	}
}
