// SPDX-License-Identifier: BSD-2-Clause
/*
 * A new worker and its broker find their first request in the memory that they were forked with.
 * Each later request is sent to both, so the broker never has to believe the worker about it. A
 * request that does not fit in the sockets goes to a new worker, so sending never waits.
 *
 * When the work is done, the worker has its broker close the request's descriptors, and only then
 * sends the reply: its size, and its bytes. An idle pair therefore keeps no file or mount busy.
 */
#include "base/os/worker_pool.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>

#include "base/fs.h"
#include "base/util.h"

/* A worker that is blocked for longer than a disk takes no longer holds up the next request. */
#define MAX_HOLD_UP (50 * NSEC_PER_MSEC)

/*
 * The most anonymous memory that an idle worker may have. That includes its copy of our memory,
 * which turns into a cost of its own as we change or free our pages.
 */
#define MAX_IDLE_MEMORY (4 * MIB)

/* A worker's memory limit is fixed at its start. It may differ from a request's by an eighth. */
#define MEMORY_TOLERANCE 8

#define WAIT_INTERVAL_MS 100

#define for_each_slot(slot, pool)                  \
	for (__auto_type slot = &(pool)->slots[0]; \
	     slot < (pool)->slots + ARRAY_SIZE((pool)->slots); slot++)

/* The state of a worker or a broker. Each has its own copy of the current request. */
struct child {
	const struct worker_type *type;
	struct worker_request request;
	bool has_request;
	char_vector data; /* of a request that was sent */
};

static int send_request(int socket, const struct worker_request *request, bool with_fds)
{
	int err = socket_send(socket, request, sizeof(*request), -1);

	for (size_t i = 0; !err && with_fds && i < ARRAY_SIZE(request->fds); i++)
		if (request->fds[i] > 0)
			err = socket_send(socket, "", 1, request->fds[i]);
	return err ?: socket_send(socket, request->data, request->size, -1);
}

static int receive_request(int socket, struct child *child, bool with_fds)
{
	struct worker_request *request = &child->request;
	int none, err = socket_receive(socket, request, sizeof(*request), &none);

	for (size_t i = 0; !err && with_fds && i < ARRAY_SIZE(request->fds); i++)
		if (request->fds[i] > 0 &&
		    (socket_receive(socket, &(char){ 0 }, 1, &request->fds[i]) ||
		     request->fds[i] < 0))
			err = -EMFILE;
	err = err ?: vector_reserve(&child->data, request->size);
	request->data = child->data.items;
	return err || !request->size ? err :
				       socket_receive(socket, request->data, request->size, &none);
}

static int run_worker(void *context, int socket)
{
	struct child *child = context;

	for (; child->has_request || !receive_request(socket, child, false);
	     child->has_request = false) {
		AUTO_VECTOR char_vector reply = {};

		if (child->type->work(&child->request, &reply))
			break;
		if (child->type->broker && !child->request.skips_broker)
			broker_ask(NULL, NULL,
				   &(struct broker_message){ .kind = BROKER_END_REQUEST });
		if (socket_send(socket, &reply.count, sizeof(reply.count), -1) ||
		    socket_send(socket, reply.items, reply.count, -1) || !child->type->broker)
			break;
	}
	return EXIT_FAILURE;
}

static int run_broker(void *context, struct broker_message *message)
{
	struct child *child = context;
	struct worker_request *request = &child->request;

	if (!child->has_request) {
		if (receive_request(broker_orders(), child, true))
			_exit(EXIT_FAILURE);
		request->opened = -1;
	}
	child->has_request = message->kind != BROKER_END_REQUEST;
	if (child->has_request)
		return child->type->broker(request, message);
	cleanup_close(&request->opened);
	for (size_t i = 0; i < ARRAY_SIZE(request->fds); i++)
		if (request->fds[i] > 0)
			close(request->fds[i]);
	return BROKER_DONE;
}

static bool is_idle(const struct worker_slot *slot)
{
	return slot->worker.pid && !slot->is_busy;
}

/* If it fails, the slot has no worker. */
static void fork_worker(struct worker_pool *pool, struct worker_slot *slot,
			const struct worker_request *request, bool has_request)
{
	struct child child = { pool->type, *request, has_request, {} };
	struct worker_spec spec = { .main = run_worker,
				    .context = &child,
				    .keep = { request->fds[0], request->fds[1], request->fds[2],
					      pool->broker_fd },
				    .max_memory = request->max_memory,
				    .broker = pool->type->broker ? run_broker : NULL,
				    .keeps_priority = pool->type->keeps_priority };

	child.request.opened = -1;
	child.request.skips_broker = false;
	worker_stop(&slot->worker);
	*slot = (struct worker_slot){ .is_fresh = true, .max_memory = request->max_memory };
	pool->start_error = worker_start(&slot->worker, &spec);
	if (!pool->start_error)
		fcntl(slot->worker.socket, F_SETFL, O_NONBLOCK);
}

void worker_pool_prestart(struct worker_pool *pool, size_t max_memory)
{
	struct worker_request none = { .max_memory = max_memory };

	fork_worker(pool, &pool->slots[0], &none, false);
}

static bool can_reuse(const struct worker_slot *slot, const struct worker_request *request)
{
	return is_idle(slot) && request->key != WORKER_ALONE &&
	       (slot->is_fresh || slot->key == request->key) &&
	       magnitude((int64_t)(slot->max_memory - request->max_memory)) <=
		       request->max_memory / MEMORY_TOLERANCE;
}

/* Prefers a worker that can be reused, then an empty slot, and then an idle worker to replace. */
static struct worker_slot *choose_slot(struct worker_pool *pool,
				       const struct worker_request *request)
{
	struct worker_slot *spare = NULL;

	for_each_slot(slot, pool) {
		if (can_reuse(slot, request))
			return slot;
		if (!slot->is_busy && (!spare || spare->worker.pid))
			spare = slot;
	}
	return spare;
}

static int send_to_both(const struct worker_slot *slot, struct worker_request request)
{
	request.skips_broker &= !slot->is_fresh;

	int err = request.skips_broker ? 0 : send_request(slot->worker.orders, &request, true);

	return err ?: send_request(slot->worker.socket, &request, false);
}

static void start(struct worker_pool *pool, const struct worker_request *request)
{
	struct worker_slot *slot = choose_slot(pool, request);
	struct worker *worker = &slot->worker;

	if (!can_reuse(slot, request) || send_to_both(slot, *request))
		fork_worker(pool, slot, request, true);
	worker->deadline = clock_ns(CLOCK_MONOTONIC) + request->timeout;
	worker->stall_timeout = request->stall_timeout;
	*slot = (struct worker_slot){ .worker = *worker,
				      .is_busy = true,
				      .is_urgent = request->is_urgent,
				      .is_retired = request->key == WORKER_ALONE,
				      .key = request->key,
				      .max_memory = slot->max_memory,
				      .result = { .id = request->id, .fds = { -1, -1 } } };
	if (worker->pid)
		epoll_ctl(pool->epoll, EPOLL_CTL_ADD, worker->socket,
			  &(struct epoll_event){ .events = EPOLLIN });
}

static bool can_start(const struct worker_pool *pool, bool is_urgent)
{
	size_t busy = 0, ahead = 0;

	for_each_slot(slot, pool) {
		bool is_ahead = slot->is_busy && !slot->is_urgent && !is_urgent;

		if (is_ahead && worker_blocked_for(&slot->worker) < MAX_HOLD_UP)
			return false;
		busy += slot->is_busy;
		ahead += is_ahead;
	}
	return busy < ARRAY_SIZE(pool->slots) && ahead < WORKER_POOL_SIZE;
}

bool worker_pool_has_room(const struct worker_pool *pool, bool is_urgent)
{
	return (is_urgent || !pool->queue.count) && can_start(pool, is_urgent);
}

int worker_pool_submit(struct worker_pool *pool, const struct worker_request *request)
{
	if (worker_pool_has_room(pool, request->is_urgent)) {
		start(pool, request);
		return 0;
	}

	struct worker_request copy = *request;

	if (vector_reserve(&pool->queue, 1) || !(copy.data = malloc(copy.size + 1)))
		return -ENOMEM;
	if (copy.size)
		memcpy(copy.data, request->data, copy.size);
	pool->queue.items[pool->queue.count++] = copy;
	return 0;
}

static void dequeue(struct worker_pool *pool, size_t index)
{
	free(pool->queue.items[index].data);
	vector_move(pool->queue.items, &pool->queue.count, vector_item_size(&pool->queue), index, 1,
		    NULL, 0);
}

/* Reads on from *@done. Returns -EAGAIN until all @size bytes have come. */
static int receive_part(struct worker *worker, void *data, size_t size, size_t *done)
{
	while (*done < size) {
		int err = worker_poll(worker);
		ssize_t length = err ? 0 : read(worker->socket, (char *)data + *done, size - *done);

		if (length <= 0)
			return err ?: -EPIPE;
		*done += length;
	}
	return 0;
}

static int receive_reply(const struct worker_type *type, struct worker_slot *slot)
{
	char_vector *reply = &slot->result.reply;
	int err = receive_part(&slot->worker, &slot->reply_size, sizeof(slot->reply_size),
			       &slot->header_received);

	if (!err && slot->reply_size > type->max_reply)
		return -EMSGSIZE;
	err = err ?: vector_reserve(reply, slot->reply_size - reply->count);
	return err ?: receive_part(&slot->worker, reply->items, slot->reply_size, &reply->count);
}

static void receive_notices(const struct worker *worker, struct worker_result *result)
{
	while (worker->broker_pid && result->notices < ARRAY_SIZE(result->fds) &&
	       !socket_receive(worker->orders, &(char){ 0 }, 1, &result->fds[result->notices]))
		result->notices++;
}

static void stop_surplus_worker(struct worker_pool *pool)
{
	struct worker_slot *oldest = NULL;
	unsigned int idle = 0;

	for_each_slot(slot, pool) {
		idle += is_idle(slot);
		if (is_idle(slot) && (!oldest || slot->last_used < oldest->last_used))
			oldest = slot;
	}
	if (oldest && idle > pool->type->max_idle)
		worker_stop(&oldest->worker);
}

/* The slot's result passes to the caller. */
static struct worker_result finish(struct worker_pool *pool, struct worker_slot *slot, int error)
{
	struct worker_result result = slot->result;

	result.error = error;
	result.is_stalled = error == -ETIMEDOUT && worker_is_stalled(&slot->worker);
	if (error)
		vector_deinit(&result.reply);
	if (slot->worker.pid) {
		receive_notices(&slot->worker, &result);
		epoll_ctl(pool->epoll, EPOLL_CTL_DEL, slot->worker.socket, NULL);
	}
	slot->is_busy = false;
	slot->last_used = clock_ns(CLOCK_MONOTONIC);
	if (error || slot->is_retired)
		worker_stop(&slot->worker);
	stop_surplus_worker(pool);
	return result;
}

bool worker_pool_take(struct worker_pool *pool, struct worker_result *result)
{
	for_each_slot(slot, pool) {
		if (!slot->is_busy)
			continue;

		int err = slot->worker.pid ? receive_reply(pool->type, slot) : -ECHILD;

		if (err != -EAGAIN) {
			*result = finish(pool, slot, err);
			return true;
		}
	}
	if (pool->queue.count && can_start(pool, pool->queue.items[0].is_urgent)) {
		start(pool, &pool->queue.items[0]);
		dequeue(pool, 0);
	}
	return false;
}

void worker_result_deinit(struct worker_result *result)
{
	vector_deinit(&result->reply);
	cleanup_close(&result->fds[0]);
	cleanup_close(&result->fds[1]);
}

bool worker_pool_is_busy(const struct worker_pool *pool)
{
	for_each_slot(slot, pool)
		if (slot->is_busy)
			return true;
	return pool->queue.count;
}

static void cancel(struct worker_pool *pool, struct worker_slot *slot)
{
	struct worker_result result = finish(pool, slot, -ECANCELED);

	worker_result_deinit(&result);
}

void worker_pool_cancel(struct worker_pool *pool, uint64_t id)
{
	for (size_t i = pool->queue.count; i--;)
		if (pool->queue.items[i].id == id)
			dequeue(pool, i);
	for_each_slot(slot, pool)
		if (slot->is_busy && slot->result.id == id)
			cancel(pool, slot);
}

void worker_pool_retire(struct worker_pool *pool)
{
	for_each_slot(slot, pool) {
		slot->is_retired = true;
		if (is_idle(slot))
			worker_stop(&slot->worker);
	}
}

static bool is_small(pid_t pid)
{
	char path[32];
	long long kib;

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	return !read_field(path, "RssAnon:", 10, &kib) && kib * KIB <= MAX_IDLE_MEMORY;
}

void worker_pool_trim(struct worker_pool *pool, uint64_t unused_since)
{
	for_each_slot(slot, pool)
		if (is_idle(slot) &&
		    (slot->last_used < unused_since || !is_small(slot->worker.pid) ||
		     !is_small(slot->worker.broker_pid)))
			worker_stop(&slot->worker);
}

void worker_pool_deinit(struct worker_pool *pool)
{
	for_each_slot(slot, pool)
		if (slot->is_busy)
			cancel(pool, slot);
	worker_pool_retire(pool);
	vector_for_each(request, &pool->queue)
		free(request->data);
	vector_deinit(&pool->queue);
}

int worker_pool_pidfd(const struct worker_pool *pool, uint64_t id)
{
	for_each_slot(slot, pool)
		if (slot->is_busy && slot->result.id == id && slot->worker.pid)
			return slot->worker.pidfd;
	return pool->start_error ?: -ESRCH;
}

void worker_pool_wait(const struct worker_pool *pool)
{
	struct pollfd sockets[ARRAY_SIZE(pool->slots)];
	size_t count = 0;

	for_each_slot(slot, pool)
		if (slot->is_busy && slot->worker.pid)
			sockets[count++] = (struct pollfd){ slot->worker.socket, POLLIN, 0 };
	if (count)
		poll(sockets, count, WAIT_INTERVAL_MS);
}

int worker_call(const struct worker_type *type, const struct worker_request *request,
		char_vector *reply)
{
	CLEANUP(worker_pool_deinit) struct worker_pool pool = { .type = type, .epoll = -1 };
	CLEANUP(worker_result_deinit) struct worker_result result;

	start(&pool, request);
	while (!worker_pool_take(&pool, &result))
		worker_pool_wait(&pool);
	*reply = result.reply;
	result.reply = (char_vector){};
	return result.error;
}
