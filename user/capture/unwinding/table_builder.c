// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/unwinding/table_builder.h"

#include <errno.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/os/worker.h"
#include "base/shortage.h"
#include "base/util.h"
#include "user/capture/unwinding/table_worker.h"
#include "user/unwind/describe.h"

/* For one table. A cold disk answers well within the first. */
#define STALL_TIMEOUT (2 * NSEC_PER_SEC)
#define MAX_TIME      (10 * NSEC_PER_SEC)
#define MAX_MEMORY    (1024 * MIB)

/* One worker does all the work, unless a table has had to queue for this long. */
#define MAX_QUEUE_TIME (200 * NSEC_PER_MSEC)

/* Two are enough to find out that a device is stalled, and leave the rest to other devices. */
#define LANES_PER_DEVICE 2
#define MAX_LANES	 16

/* A large program meets some hundreds of new chunks in its first second. */
#define MAX_QUEUED 4096

struct order {
	uint64_t frame; /* the first of its chunk; 0 for no order */
	uint64_t device, time;
};

struct lane {
	struct worker worker;
	struct order order;
	struct hashmap files; /* that the worker has been given */
	bool must_close;      /* one of those, so it ends after this order */
};

struct table_builder {
	struct files *files;
	struct runtimes *runtimes;
	int epoll;		    /* the sockets of the lanes that have an order */
	struct hashmap asked;	    /* the chunks in the queue and in the lanes */
	VECTOR(struct order) queue; /* oldest first */
	struct lane lanes[MAX_LANES];
};

static int start(struct lane *lane)
{
	struct worker_spec spec = { .main = table_worker_run,
				    .keep = { -1, -1 },
				    .max_memory = MAX_MEMORY,
				    .broker = table_worker_serve };

	lane->worker.stall_timeout = STALL_TIMEOUT;
	if (lane->worker.pid)
		return 0;
	hashmap_deinit(&lane->files);
	lane->must_close = false;
	return worker_start(&lane->worker, &spec);
}

struct table_builder *table_builder_create(struct files *files, struct runtimes *runtimes)
{
	AUTO_FREE struct table_builder *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return NULL;
	reader->files = files;
	reader->runtimes = runtimes;
	reader->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (reader->epoll < 0) {
		shortage_note(-errno);
		return NULL;
	}
	start(&reader->lanes[0]);
	return TAKE(reader);
}

void table_builder_destroy(struct table_builder *reader)
{
	if (!reader)
		return;
	for (struct lane *lane = reader->lanes; lane < reader->lanes + MAX_LANES; lane++) {
		worker_stop(&lane->worker);
		hashmap_deinit(&lane->files);
	}
	close(reader->epoll);
	hashmap_deinit(&reader->asked);
	vector_deinit(&reader->queue);
	free(reader);
}

int table_builder_fd(const struct table_builder *reader)
{
	return reader->epoll;
}

bool table_builder_is_asked(const struct table_builder *reader, uint64_t frame)
{
	return hashmap_find(&reader->asked, frame_chunk(frame));
}

bool table_builder_is_busy(const struct table_builder *reader)
{
	return reader->asked.count;
}

bool table_builder_ask(struct table_builder *reader, uint64_t frame)
{
	struct file_ref ref;

	if (table_builder_is_asked(reader, frame))
		return true;
	if (reader->queue.count >= MAX_QUEUED || vector_reserve(&reader->queue, 1) ||
	    hashmap_put(&reader->asked, frame_chunk(frame), 0))
		return false;
	files_get(reader->files, frame_file(frame), &ref);
	reader->queue.items[reader->queue.count++] =
		(struct order){ frame & -CHUNK_SIZE, ref.key.device, clock_ns(CLOCK_MONOTONIC) };
	return true;
}

/* With no @rows, the chunk is left to frame pointers. */
static int deliver(struct table_builder *reader, struct arena *arena, uint64_t frame,
		   const struct rows *rows)
{
	struct rows none = {};
	int err = rows ? 0 : describe_chunk(NULL, frame_offset(frame), &none);

	err = err ?: arena_add(arena, frame_chunk(frame), rows ?: &none);
	vector_deinit(&none.list);
	hashmap_remove(&reader->asked, frame_chunk(frame));
	return err;
}

static int take_note(struct table_builder *reader, uint32_t file, const struct row_answer *answer)
{
	struct file_ref ref;

	files_set_fingerprint(reader->files, file, answer->fingerprint);
	files_get(reader->files, file, &ref);
	return runtimes_learn(reader->runtimes, file, ref.path, &answer->findings);
}

/* By now the worker has only to copy the rows, so no file can keep us waiting. */
static int receive(struct table_builder *reader, struct lane *lane, struct rows *rows)
{
	struct row_answer answer = {};
	int err = worker_receive(&lane->worker, &answer, sizeof(answer));

	if (err || !answer.count || answer.count > CHUNK_SIZE)
		return err ?: -EBADMSG;
	err = take_note(reader, frame_file(lane->order.frame), &answer);
	err = err ?: vector_reserve(&rows->list, answer.count);
	rows->list.count = err ? 0 : answer.count;
	if (err)
		return err;
	return worker_receive(&lane->worker, rows->list.items, answer.count * sizeof(struct row));
}

static int collect(struct table_builder *reader, struct arena *arena, struct lane *lane)
{
	uint64_t frame = lane->order.frame;
	int failure = frame ? worker_poll(&lane->worker) : -EAGAIN;
	struct rows rows = {};

	if (failure == -EAGAIN)
		return 0;
	failure = failure ?: receive(reader, lane, &rows);
	epoll_ctl(reader->epoll, EPOLL_CTL_DEL, lane->worker.socket, NULL);
	lane->order.frame = 0;
	if (failure == -ETIMEDOUT && worker_is_stalled(&lane->worker))
		files_set_stalled(reader->files, frame_file(frame));
	else if (failure == -ETIMEDOUT)
		files_give_up(reader->files, frame_file(frame));
	if (failure || lane->must_close)
		worker_stop(&lane->worker);

	int err = deliver(reader, arena, frame, failure ? NULL : &rows);

	vector_deinit(&rows.list);
	return err;
}

/* NULL if the order has to go on waiting. */
static struct lane *choose_lane(struct table_builder *reader, const struct order *order,
				uint64_t now)
{
	struct lane *idle = NULL, *unused = NULL;
	int busy = 0, on_device = 0;

	for (struct lane *lane = reader->lanes; lane < reader->lanes + MAX_LANES; lane++) {
		if (!lane->worker.pid) {
			unused = unused ?: lane;
		} else if (!lane->order.frame) {
			idle = idle ?: lane;
		} else {
			busy++;
			on_device += lane->order.device == order->device;
			if (on_device == LANES_PER_DEVICE ||
			    frame_file(lane->order.frame) == frame_file(order->frame))
				return NULL;
		}
	}
	if (idle)
		return idle;
	return !busy || now - order->time > MAX_QUEUE_TIME ? unused : NULL;
}

static int send_order(struct table_builder *reader, struct lane *lane, const struct order *order)
{
	struct row_request request = { .file = frame_file(order->frame),
				       .offset = frame_offset(order->frame) };
	struct worker *worker = &lane->worker;

	files_get(reader->files, request.file, &request.ref);
	worker->deadline = clock_ns(CLOCK_MONOTONIC) + MAX_TIME;

	int fd = request.ref.path_fd >= 0 ? request.ref.path_fd : request.ref.root;
	int err = start(lane) ?: hashmap_put(&lane->files, request.file, true);

	err = err ?: socket_send(worker->orders, &request, sizeof(request), fd);
	if (!err && epoll_ctl(reader->epoll, EPOLL_CTL_ADD, worker->socket,
			      &(struct epoll_event){ .events = EPOLLIN }))
		err = -errno;
	if (err)
		worker_stop(worker);
	else
		lane->order = *order;
	return err;
}

/* A worker that cannot be had now may be later, so the chunk is left for the next sample to ask. */
static void place_order(struct table_builder *reader, struct lane *lane, const struct order *order)
{
	if (send_order(reader, lane, order))
		hashmap_remove(&reader->asked, frame_chunk(order->frame));
}

static int dispatch(struct table_builder *reader, struct arena *arena)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	size_t kept = 0;
	int err = 0;

	vector_for_each(order, &reader->queue) {
		bool is_stalled = files_is_stalled(reader->files, frame_file(order->frame));
		struct lane *lane = choose_lane(reader, order, now);

		if (err || (!is_stalled && !lane))
			reader->queue.items[kept++] = *order;
		else if (is_stalled)
			err = deliver(reader, arena, order->frame, NULL);
		else
			place_order(reader, lane, order);
	}
	reader->queue.count = kept;
	return err;
}

static void stop_spare_workers(struct table_builder *reader)
{
	int idle = 0;

	for (struct lane *lane = reader->lanes; lane < reader->lanes + MAX_LANES; lane++)
		if (lane->worker.pid && !lane->order.frame && idle++)
			worker_stop(&lane->worker);
}

int table_builder_poll(struct table_builder *reader, struct arena *arena)
{
	size_t asked = reader->asked.count;
	int err = 0;

	if (!asked)
		return 0;
	for (struct lane *lane = reader->lanes; lane < reader->lanes + MAX_LANES; lane++)
		err = err ?: collect(reader, arena, lane);
	err = err ?: dispatch(reader, arena);
	stop_spare_workers(reader);
	return err ?: (int)(asked - reader->asked.count);
}

void table_builder_close(struct table_builder *reader, uint32_t file)
{
	for (struct lane *lane = reader->lanes; lane < reader->lanes + MAX_LANES; lane++) {
		lane->must_close |= lane->worker.pid && hashmap_find(&lane->files, file);
		if (lane->must_close && !lane->order.frame)
			worker_stop(&lane->worker);
	}
}

static bool has_released_file(const struct table_builder *reader, const struct lane *lane)
{
	hashmap_for_each(file, &lane->files)
		if (!files_is_held(reader->files, file->key))
			return true;
	return false;
}

void table_builder_let_go(struct table_builder *reader)
{
	for (struct lane *lane = reader->lanes; lane < reader->lanes + MAX_LANES; lane++) {
		if (!lane->worker.pid || !has_released_file(reader, lane) ||
		    (lane->order.frame && vector_splice(&reader->queue, 0, 0, &lane->order, 1)))
			continue;
		epoll_ctl(reader->epoll, EPOLL_CTL_DEL, lane->worker.socket, NULL);
		lane->order.frame = 0;
		worker_stop(&lane->worker);
	}
}
