// SPDX-License-Identifier: BSD-2-Clause
#include "base/os/worker_call.h"

#include <errno.h>

#include "base/util.h"

/* The names in a gigabyte of DWARF come to far less. */
#define MAX_REPLY_SIZE (1024 * MIB)

void errand_start(struct errand *errand, const struct worker_job *job)
{
	errand->size_received = 0;
	vector_deinit(&errand->reply);
	worker_start_watched(&errand->worker, job, errand->epoll);
}

void errand_stop(struct errand *errand)
{
	worker_stop_watched(&errand->worker, errand->epoll);
}

static int receive(struct errand *errand, void *data, size_t size, size_t *done)
{
	while (*done < size) {
		int err = worker_poll(&errand->worker);
		ssize_t length =
			err ? 0 : read(errand->worker.socket, (char *)data + *done, size - *done);

		if (length <= 0)
			return err ?: -EPIPE;
		*done += length;
	}
	return 0;
}

static int receive_reply(struct errand *errand)
{
	char_vector *reply = &errand->reply;
	int err = receive(errand, &errand->size, sizeof(errand->size), &errand->size_received);

	if (!err && errand->size > MAX_REPLY_SIZE)
		return -EMSGSIZE;
	err = err ?: vector_reserve(reply, errand->size - reply->count);
	return err ?: receive(errand, reply->items, errand->size, &reply->count);
}

int errand_poll(struct errand *errand)
{
	int err = errand->worker.pid ? receive_reply(errand) : -ECHILD;

	if (err == -EAGAIN)
		return err;
	if (err)
		vector_deinit(&errand->reply);
	errand_stop(errand);
	return err;
}

int errand_reply(int socket, const char_vector *reply)
{
	return socket_send(socket, &reply->count, sizeof(reply->count), -1) ||
	       socket_send(socket, reply->items, reply->count, -1);
}
