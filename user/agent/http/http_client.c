// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/http/http_client.h"

#include <stdarg.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/util.h"

/* A request fits in one packet. This leaves time for two retransmissions. */
#define REQUEST_TIMEOUT (5 * NSEC_PER_SEC)

/* Enough for a profile of 10 MiB at 1.5 Mbit/s. */
#define RESPONSE_TIMEOUT (60 * NSEC_PER_SEC)

/* A header goes with the answers of one status, or with all if that is 0. */
static const struct header {
	unsigned int status;
	const char *name, *value;
} headers[] = {
	{ 0, "Connection", "close" },
	{ 0, "Cache-Control", "no-store" },
	{ 0, "X-Content-Type-Options", "nosniff" },
	{ 0, "X-Frame-Options", "DENY" },
	{ 0, "Cross-Origin-Resource-Policy", "same-origin" },
	{ MHD_HTTP_UNAUTHORIZED, "WWW-Authenticate", "Bearer realm=\"stacktap\"" },
	{ MHD_HTTP_UNAUTHORIZED, "WWW-Authenticate", "Basic realm=\"stacktap\"" },
	{ MHD_HTTP_METHOD_NOT_ALLOWED, "Allow", "GET, HEAD" },
};

static void set_deadline(struct http_client *client, uint64_t time)
{
	client->watch.fd = -1;
	client->watch.deadline = clock_ns(CLOCK_MONOTONIC) + time;
}

static void stop_waiting(struct http_client *client)
{
	if (client->stage == HTTP_WAITING) {
		mhd.resume_connection(client->connection);
		client->all->daemon.deadline = 0;
	}
	client->stage = HTTP_ANSWERED;
	set_deadline(client, RESPONSE_TIMEOUT);
}

static void notify_gone(struct http_client *client)
{
	if (client->on_gone)
		TAKE(client->on_gone)(client->context);
}

/* Drops a client that has timed out or hung up. libmicrohttpd then finds the socket shut down. */
static int drop(void *context, short revents)
{
	struct http_client *client = context;

	(void)revents;
	client->all->counters.dropped++;
	shutdown(client->socket, SHUT_RDWR);
	stop_waiting(client);
	notify_gone(client);
	return 0;
}

struct http_client *http_client_create(struct http_clients *all, struct MHD_Connection *connection)
{
	int fd = mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	AUTO_FREE struct http_client *client = calloc(1, sizeof(*client));

	if (!client || loop_add(all->loop, &client->watch)) {
		shutdown(fd, SHUT_RDWR);
		return NULL;
	}
	client->all = all;
	client->connection = connection;
	client->socket = fd;
	client->watch = (struct loop_source){ .events = POLLRDHUP, .run = drop, .context = client };
	set_deadline(client, REQUEST_TIMEOUT);
	return TAKE(client);
}

void http_client_destroy(struct http_client *client)
{
	if (!client)
		return;
	notify_gone(client);
	loop_remove(client->all->loop, &client->watch);
	if (client->response)
		mhd.destroy_response(client->response);
	free(client);
}

const char *http_client_header(const struct http_client *client, const char *name)
{
	return mhd.lookup_connection_value(client->connection, MHD_HEADER_KIND, name);
}

/* The library does not watch a suspended connection, so we do. */
void http_client_wait(struct http_client *client)
{
	mhd.suspend_connection(client->connection);
	client->stage = HTTP_WAITING;
	client->watch.fd = client->socket;
	client->watch.deadline = LOOP_NEVER;
}

enum MHD_Result http_client_flush(struct http_client *client)
{
	if (client->stage == HTTP_WAITING)
		return MHD_YES;
	if (!client->response)
		return MHD_NO;
	return mhd.queue_response(client->connection, client->status, client->response);
}

static bool add_headers(struct MHD_Response *response, unsigned int status, const char *type)
{
	for (const struct header *header = headers; header < headers + ARRAY_SIZE(headers);
	     header++)
		if ((!header->status || header->status == status) &&
		    !mhd.add_response_header(response, header->name, header->value))
			return false;

	/* Without this, pprof shows an error's status and not its text. */
	if (status != MHD_HTTP_OK && !mhd.add_response_header(response, "X-Go-Pprof", "1"))
		return false;
	return mhd.add_response_header(response, "Content-Type", type);
}

static void answer(struct http_client *client, unsigned int status, const char *type,
		   struct MHD_Response *response)
{
	if (response && !add_headers(response, status, type))
		mhd.destroy_response(TAKE(response));
	client->status = status;
	client->response = response;
	client->all->counters.by_status[status]++;
	stop_waiting(client);
}

static struct MHD_Response *copy_text(const char *text)
{
	return mhd.create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
}

void http_answer_text(struct http_client *client, const char *type, const char *text)
{
	answer(client, MHD_HTTP_OK, type, copy_text(text));
}

void http_answer_file(struct http_client *client, const char *type, int fd)
{
	struct MHD_Response *response = NULL;
	struct stat status;

	if (!fstat(fd, &status))
		response = mhd.create_response_from_fd64(status.st_size, fd);
	if (!response)
		close(fd);
	answer(client, MHD_HTTP_OK, type, response);
}

void http_answer_error(struct http_client *client, unsigned int status, const char *format, ...)
{
	char message[256], line[sizeof(message) + 1];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	snprintf(line, sizeof(line), "%s\n", message);
	answer(client, status, "text/plain; charset=utf-8", copy_text(line));
}
