// SPDX-License-Identifier: BSD-2-Clause
#include "base/os/worker_call.h"

#include <errno.h>

#include "base/util.h"

/* The names in a gigabyte of DWARF come to far less. */
#define MAX_REPLY_SIZE (1024 * MIB)

void worker_call_start(struct worker_call *worker_call, const struct worker_spec *spec)
{
	worker_call->size_received = 0;
	vector_deinit(&worker_call->reply);
	worker_start_watched(&worker_call->worker, spec, worker_call->epoll);
}

void worker_call_stop(struct worker_call *worker_call)
{
	worker_stop_watched(&worker_call->worker, worker_call->epoll);
}

static int receive(struct worker_call *worker_call, void *data, size_t size, size_t *done)
{
	while (*done < size) {
		int err = worker_poll(&worker_call->worker);
		ssize_t length =
			err ? 0 :
			      read(worker_call->worker.socket, (char *)data + *done, size - *done);

		if (length <= 0)
			return err ?: -EPIPE;
		*done += length;
	}
	return 0;
}

static int receive_reply(struct worker_call *worker_call)
{
	char_vector *reply = &worker_call->reply;
	int err = receive(worker_call, &worker_call->size, sizeof(worker_call->size),
			  &worker_call->size_received);

	if (!err && worker_call->size > MAX_REPLY_SIZE)
		return -EMSGSIZE;
	err = err ?: vector_reserve(reply, worker_call->size - reply->count);
	return err ?: receive(worker_call, reply->items, worker_call->size, &reply->count);
}

int worker_call_poll(struct worker_call *worker_call)
{
	int err = worker_call->worker.pid ? receive_reply(worker_call) : -ECHILD;

	if (err == -EAGAIN)
		return err;
	if (err)
		vector_deinit(&worker_call->reply);
	worker_call_stop(worker_call);
	return err;
}

int worker_call_reply(int socket, const char_vector *reply)
{
	return socket_send(socket, &reply->count, sizeof(reply->count), -1) ||
	       socket_send(socket, reply->items, reply->count, -1);
}
