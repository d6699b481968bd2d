// SPDX-License-Identifier: BSD-2-Clause
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "base/os/worker_pool.h"
#include "tests/unit/unit.h"

#define LONG_TIME (50 * NSEC_PER_SEC)

/* The first byte of a request says what to do. */
enum {
	ECHO = 'e',
	READ_PIPE = 'r',
	FAIL = 'f',
	SPIN = 's',
	SWELL = 'w'
};

static int serve(void *context, struct broker_message *message)
{
	const struct worker_request *request = context;

	(void)message;
	return broker_notify(-1) ?: broker_copy(request->fds[1]);
}

static int read_pipe(char *byte)
{
	struct broker_message message = { .kind = BROKER_FIRST_FREE_KIND };
	AUTO_CLOSE int fd = broker_ask(NULL, NULL, &message);

	return read(fd, byte, 1) != 1;
}

/* The reply is the worker's pid, and then the request, with any byte that was read in front. */
static int work(struct worker_request *request, char_vector *reply)
{
	volatile char *what = request->data;
	pid_t pid = getpid();

	while (*what == SPIN)
		;
	if (*what == SWELL)
		memset(mmap(NULL, 8 * MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
		       8 * MIB);
	if (*what == FAIL || (*what == READ_PIPE && read_pipe(request->data)))
		return -EIO;
	return vector_assign(reply, (char *)&pid, sizeof(pid)) ?:
		       vector_splice(reply, sizeof(pid), 0, request->data, request->size);
}

static const struct worker_type type = { work, serve, .max_reply = 2 * MIB, .max_idle = 2 };
static struct worker_pool pool;

static int set_up(void **state)
{
	(void)state;
	pool = (struct worker_pool){ .type = &type, .epoll = epoll_create1(EPOLL_CLOEXEC) };
	return pool.epoll < 0;
}

static int tear_down(void **state)
{
	(void)state;
	worker_pool_deinit(&pool);
	return close(pool.epoll);
}

static struct worker_request request_to(char what, uint64_t key)
{
	static char data[3 * MIB];

	data[0] = what;
	return (struct worker_request){ .key = key,
					.data = data,
					.size = 1,
					.timeout = LONG_TIME,
					.stall_timeout = LONG_TIME,
					.max_memory = 1024 * MIB };
}

static struct worker_result next_result(void)
{
	struct worker_result result;

	while (!worker_pool_take(&pool, &result)) {
		require(worker_pool_is_busy(&pool));
		epoll_wait(pool.epoll, &(struct epoll_event){}, 1, 10);
	}
	return result;
}

/* Returns the pid of the worker that answered, or the error. */
static pid_t run(struct worker_request request)
{
	require(!worker_pool_submit(&pool, &request));

	CLEANUP(worker_result_deinit) struct worker_result result = next_result();

	if (result.error)
		return result.error;
	assert_int_equal(result.reply.count, sizeof(pid_t) + request.size);
	assert_memory_equal(result.reply.items + sizeof(pid_t), request.data, request.size);
	return *(pid_t *)result.reply.items;
}

TEST(a_worker_only_ever_gets_requests_with_one_key)
{
	pid_t pids[40], last = 0;
	uint64_t keys[ARRAY_SIZE(pids)];

	worker_pool_prestart(&pool, request_to(ECHO, 0).max_memory);
	for (size_t i = 0; i < ARRAY_SIZE(pids); last = pids[i++]) {
		keys[i] = random_below(4);
		pids[i] = run(request_to(ECHO, keys[i]));
		assert_true(pids[i] > 0);
		for (size_t j = 0; j < i; j++)
			assert_true(pids[j] != pids[i] || (keys[j] == keys[i] && keys[i]));
		if (i && keys[i] && keys[i] == keys[i - 1])
			assert_int_equal(pids[i], last);
	}
}

TEST(queued_requests_end_in_order_unless_they_are_cancelled)
{
	for (uint64_t id = 0; id < 20; id++) {
		struct worker_request request = request_to((char)('A' + id), 1);

		request.id = id;
		require(!worker_pool_submit(&pool, &request));
	}
	worker_pool_cancel(&pool, 0);
	worker_pool_cancel(&pool, 19);
	for (uint64_t id = 1; id < 19; id++) {
		CLEANUP(worker_result_deinit) struct worker_result result = next_result();

		assert_int_equal(result.id, id);
		assert_int_equal(result.reply.items[sizeof(pid_t)], 'A' + id);
	}
	assert_false(worker_pool_is_busy(&pool));
}

TEST(a_reply_wakes_the_epoll_descriptor_and_an_idle_worker_does_not)
{
	struct worker_request request = request_to(ECHO, 1);

	require(!worker_pool_submit(&pool, &request));
	assert_int_equal(epoll_wait(pool.epoll, &(struct epoll_event){}, 1, -1), 1);

	CLEANUP(worker_result_deinit) struct worker_result result = next_result();

	require(!result.error && !kill(*(pid_t *)result.reply.items, SIGKILL));
	assert_int_equal(epoll_wait(pool.epoll, &(struct epoll_event){}, 1, 50), 0);
}

TEST(failures_are_results_and_the_next_request_gets_a_new_worker)
{
	struct worker_request spinning = request_to(SPIN, 1), large;

	spinning.timeout = 30 * NSEC_PER_MSEC;
	assert_int_equal(run(spinning), -ETIMEDOUT);
	assert_int_equal(run(request_to(FAIL, 1)), -EPIPE);
	large = request_to(ECHO, 1);
	assert_true(run(large) > 0);
	large.size = MIB;
	assert_true(run(large) > 0);
	large.size = 3 * MIB;
	assert_int_equal(run(large), -EMSGSIZE);
	assert_true(run(request_to(ECHO, 1)) > 0);
}

/* The writing end of a pipe reports an error once no process has the other end. */
TEST(a_blocked_worker_holds_up_no_other_and_an_idle_one_holds_no_descriptor)
{
	for (int round = 0; round < 2; round++) {
		struct worker_request blocked = request_to(READ_PIPE, 1);
		int ends[2];

		require(!pipe(ends));
		blocked.fds[1] = ends[0];
		require(!worker_pool_submit(&pool, &blocked));
		close(ends[0]);
		assert_true(run(request_to(ECHO, 2)) > 0);
		require(write(ends[1], "x", 1) == 1);

		CLEANUP(worker_result_deinit) struct worker_result result = next_result();

		require(!result.error && result.reply.items[sizeof(pid_t)] == 'x');
		assert_int_equal(poll(&(struct pollfd){ .fd = ends[1] }, 1, 0), 1);
		assert_int_equal(run(request_to(ECHO, 1)), *(pid_t *)result.reply.items);
		close(ends[1]);
	}
}

TEST(a_stall_is_told_from_slowness_and_keeps_the_brokers_notices)
{
	struct worker_request blocked = request_to(READ_PIPE, 1);
	int ends[2];

	require(!pipe(ends));
	blocked.fds[1] = ends[0];
	blocked.stall_timeout = 200 * NSEC_PER_MSEC;
	require(!worker_pool_submit(&pool, &blocked));

	CLEANUP(worker_result_deinit) struct worker_result result = next_result();

	assert_true(result.error == -ETIMEDOUT && result.is_stalled && result.notices == 1);
	close(ends[0]);
	close(ends[1]);
}

TEST(large_unused_and_retired_workers_are_stopped)
{
	pid_t large = run(request_to(SWELL, 1));

	assert_int_equal(run(request_to(ECHO, 1)), large);
	worker_pool_trim(&pool, 0);

	pid_t unused = run(request_to(ECHO, 1));

	worker_pool_trim(&pool, clock_ns(CLOCK_MONOTONIC));

	pid_t retired = run(request_to(ECHO, 1));

	worker_pool_retire(&pool);
	assert_true(large != unused && unused != retired && retired != run(request_to(ECHO, 1)));
}

#define P(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

RUN_TESTS(P(a_worker_only_ever_gets_requests_with_one_key),
	  P(queued_requests_end_in_order_unless_they_are_cancelled),
	  P(a_reply_wakes_the_epoll_descriptor_and_an_idle_worker_does_not),
	  P(failures_are_results_and_the_next_request_gets_a_new_worker),
	  P(a_blocked_worker_holds_up_no_other_and_an_idle_one_holds_no_descriptor),
	  P(a_stall_is_told_from_slowness_and_keeps_the_brokers_notices),
	  P(large_unused_and_retired_workers_are_stopped))
