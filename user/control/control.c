// SPDX-License-Identifier: BSD-2-Clause
/*
 * A client sends one line and gets one answer; control_socket.h describes the protocol. Most
 * requests are answered at once. Two keep the client waiting:
 *
 * - `snapshot` waits for the subject to name its frames. A forked async task then writes the
 *   profile to the socket, so that a slow reader cannot block the event loop.
 * - `stop` is answered by control_destroy(), after the outputs have been written.
 */
#include "user/control/control.h"

#include <sys/socket.h>

#include "base/text.h"
#include "user/control/control_socket.h"
#include "user/control/mark_request.h"
#include "user/control/snapshot_body.h"
#include "user/control/spare_descriptor.h"
#include "user/session/async_task.h"

/* When all slots are taken, the client that has been slowest to send its request is dropped. */
#define MAX_CLIENTS 16

/* Limits memory. Each snapshot holds a profile, and forks a process to send it. */
#define MAX_SNAPSHOTS 4

#define REQUEST_TIMEOUT (30 * NSEC_PER_SEC)
#define SEND_TIMEOUT	(60 * NSEC_PER_SEC)

#define NO_DESCRIPTOR "the running stacktap has too many open files; raise its ulimit -n"

/* If accept() fails, the socket stays readable. Pause, or the loop would spin. */
#define ACCEPT_PAUSE (100 * NSEC_PER_MSEC)

enum client_state {
	CLIENT_NONE,
	CLIENT_READING_REQUEST,
	CLIENT_SNAPSHOT, /* waiting for the profile, or being sent it */
	CLIENT_STOPPING,
};

struct client {
	struct control *control;
	enum client_state state;
	struct loop_source source;
	char request[CONTROL_MAX_REQUEST];
	size_t length;

	struct subscriber *subscriber;
	struct async_task async_task;
	const struct profile *profile; /* for the async task to send */
};

struct control {
	struct control_options options;
	struct loop *loop;
	struct control_socket socket;
	struct loop_source source;
	struct client clients[MAX_CLIENTS];
};

static void hang_up(struct client *client)
{
	if (client->subscriber)
		client->control->options.ops->cancel(TAKE(client->subscriber));
	async_task_cancel(&client->async_task);
	loop_remove(client->control->loop, &client->source);
	close(client->source.fd);
	client->state = CLIENT_NONE;
}

/* Never blocks or truncates, since these answers are far smaller than a socket's buffer. */
static void send_answer(int fd, const char *verdict, const char *text)
{
	struct iovec parts[] = { { (char *)verdict, strlen(verdict) },
				 { (char *)text, strlen(text) } };

	sendmsg(fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) },
		MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void answer(struct client *client, const char *body)
{
	send_answer(client->source.fd, CONTROL_OK, body);
	hang_up(client);
}

static void refuse(struct client *client, const char *message)
{
	send_answer(client->source.fd, CONTROL_ERROR, message);
	hang_up(client);
}

/* Answers the client, and returns @error, which ends the event loop unless it is 0. */
static int answer_or_fail(struct client *client, int error)
{
	if (error)
		refuse(client, "the capture has failed; see its messages");
	else
		answer(client, "");
	return error;
}

static int do_status(struct client *client)
{
	const struct control_options *options = &client->control->options;
	char text[4 * KIB] = "";
	FILE *out = fmemopen(text, sizeof(text) - 1, "w");

	if (!out)
		return answer_or_fail(client, -ENOMEM);
	fprintf(out, "pid: %d\n", getpid());

	int err = options->ops->status(options->subject, out);

	if (options->describe)
		options->describe(options->context, out);
	fclose(out);
	if (err)
		return answer_or_fail(client, err);
	answer(client, text);
	return 0;
}

static int do_label(struct client *client, const char *pair)
{
	const struct control_options *options = &client->control->options;
	int err = options->ops->label(options->subject, pair);

	if (err == -EINVAL)
		refuse(client, "label takes KEY=VALUE, or KEY= to remove one");
	else if (err == -EPERM)
		refuse(client, "that label's key is reserved; choose another");
	else if (err == -E2BIG)
		refuse(client, "there are too many labels; remove one with label KEY=");
	else
		return answer_or_fail(client, err);
	return 0;
}

static int do_timing(struct client *client, bool on)
{
	const struct control_options *options = &client->control->options;

	if (options->ops->timing)
		return answer_or_fail(client, options->ops->timing(options->subject, on));
	refuse(client, "timing is for stacktap trace; this one takes samples");
	return 0;
}

static int do_mark(struct client *client, const char *request)
{
	const struct control_options *options = &client->control->options;
	struct mark_request mark;

	if (!options->ops->mark || !mark_request_read(request, &mark)) {
		refuse(client, "mark takes a name, and is for stacktap record and agent");
		return 0;
	}

	int err = options->ops->mark(options->subject, mark.name, mark.metadata);

	if (err != -ENODATA)
		return answer_or_fail(client, err);
	refuse(client, "no profile is being taken now, to put a mark in; see ctl status");
	return 0;
}

/* In the async task's process, where it does no harm to wait for a slow reader. */
static int send_profile(void *context, int fd)
{
	const struct client *client = context;
	const struct control_options *options = &client->control->options;
	AUTO_FCLOSE FILE *stream = fdopen(fd, "w");

	if (stream && options->save && options->save(options->context, client->profile))
		return fputs(CONTROL_ERROR "the marks could not be written; see its messages",
			     stream) < 0 ?
			       -errno :
			       0;
	if (!stream || fputs(CONTROL_OK, stream) < 0)
		return -errno;
	return snapshot_body_write(stream, client->profile);
}

/* The client can tell from the gzip stream whether it has it all. */
static void on_profile_sent(void *context, int error)
{
	(void)error;
	hang_up(context);
}

static void refuse_snapshot(struct client *client, int error)
{
	if (error == -ENODATA)
		refuse(client, "there is nothing to take a snapshot of yet; see ctl status");
	else if (error == -EMFILE)
		refuse(client, NO_DESCRIPTOR);
	else
		refuse(client, "there is no memory for a snapshot; try again later");
}

static void on_snapshot(void *context, int error, const struct capture_result *result)
{
	struct client *client = context;

	client->subscriber = NULL;
	client->profile = result ? result->profile : NULL;
	client->async_task = (struct async_task){ .work = send_profile,
						  .done = on_profile_sent,
						  .context = client };
	client->source.deadline = clock_ns(CLOCK_MONOTONIC) + SEND_TIMEOUT;
	error = error ?:
			async_task_start(&client->async_task, client->control->loop,
					 client->source.fd);
	if (error)
		refuse_snapshot(client, error);
}

/* From here on, the client is watched only for hanging up. */
static void keep_waiting(struct client *client, enum client_state state)
{
	client->state = state;
	client->source.events = 0;
	client->source.deadline = LOOP_NEVER;
}

static void do_snapshot(struct client *client)
{
	struct control *control = client->control;
	const struct control_options *options = &control->options;
	int snapshots = 0;

	for (int i = 0; i < MAX_CLIENTS; i++)
		snapshots += control->clients[i].state == CLIENT_SNAPSHOT;
	if (snapshots == MAX_SNAPSHOTS) {
		refuse(client, "too many snapshots are under way; try again later");
		return;
	}
	keep_waiting(client, CLIENT_SNAPSHOT);

	int err =
		options->ops->snapshot(options->subject, on_snapshot, client, &client->subscriber);

	if (err)
		refuse_snapshot(client, err);
}

static int handle_request(struct client *client, const char *request)
{
	const struct control_options *options = &client->control->options;

	if (!strcmp(request, "status"))
		return do_status(client);
	if (!strcmp(request, "pause"))
		return answer_or_fail(client, options->ops->pause(options->subject, true));
	if (!strcmp(request, "resume"))
		return answer_or_fail(client, options->ops->pause(options->subject, false));
	if (!strcmp(request, "clear"))
		return answer_or_fail(client, options->ops->clear(options->subject));
	if (starts_with(request, "label "))
		return do_label(client, request + strlen("label "));
	if (starts_with(request, MARK_REQUEST))
		return do_mark(client, request);
	if (!strcmp(request, "timing on") || !strcmp(request, "timing off"))
		return do_timing(client, ends_with(request, "on"));

	if (!strcmp(request, "snapshot")) {
		do_snapshot(client);
	} else if (!strcmp(request, "stop")) {
		keep_waiting(client, CLIENT_STOPPING);
		options->stop(options->context);
	} else {
		refuse(client,
		       "the running stacktap does not know that request; check its version");
	}
	return 0;
}

static int on_client(void *context, short revents)
{
	struct client *client = context;
	char *rest = client->request + client->length;
	ssize_t length = 0;

	if (revents && client->state == CLIENT_READING_REQUEST)
		length = recv(client->source.fd, rest, sizeof(client->request) - client->length,
			      MSG_DONTWAIT);
	if (length <= 0) {
		hang_up(client);
		return 0;
	}
	client->length += length;

	char *newline = memchr(rest, '\n', length);

	if (newline) {
		*newline = '\0';
		return handle_request(client, client->request);
	}
	if (client->length == sizeof(client->request))
		refuse(client, "the request is too long");
	return 0;
}

/* The socket's mode already keeps other users out, but someone may have changed that mode. */
static bool is_trusted(int fd)
{
	struct ucred peer;

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) &&
	       (!peer.uid || peer.uid == geteuid());
}

static struct client *make_room(struct control *control)
{
	struct client *slowest = NULL;

	for (struct client *client = control->clients; client < control->clients + MAX_CLIENTS;
	     client++) {
		if (client->state == CLIENT_NONE)
			return client;
		if (client->state == CLIENT_READING_REQUEST &&
		    (!slowest || client->source.deadline < slowest->source.deadline))
			slowest = client;
	}
	if (slowest)
		refuse(slowest, "there are too many clients; try again");
	return slowest;
}

static void admit(struct control *control, struct client *client, int fd)
{
	*client = (struct client){
		.control = control,
		.state = CLIENT_READING_REQUEST,
		.source = { fd, POLLIN, clock_ns(CLOCK_MONOTONIC) + REQUEST_TIMEOUT, on_client,
			    client },
	};
	if (loop_add(control->loop, &client->source))
		hang_up(client);
}

/* One at a time, so that a flood of connections takes turns with everything else. */
static int on_connection(void *context, short revents)
{
	struct control *control = context;

	spare_descriptor_refuse_client(control->socket.fd, CONTROL_ERROR NO_DESCRIPTOR);

	AUTO_CLOSE int fd = accept4(control->socket.fd, NULL, NULL, SOCK_CLOEXEC);
	bool must_pause = fd < 0 && errno != EAGAIN;

	(void)revents;
	control->source.events = must_pause ? 0 : POLLIN;
	control->source.deadline =
		must_pause ? clock_ns(CLOCK_MONOTONIC) + ACCEPT_PAUSE : LOOP_NEVER;
	if (fd < 0)
		return 0;
	if (!is_trusted(fd)) {
		send_answer(fd, CONTROL_ERROR, "only root may steer stacktap; run with sudo");
		return 0;
	}

	struct client *client = make_room(control);

	if (client)
		admit(control, client, take_fd(&fd));
	else
		send_answer(fd, CONTROL_ERROR, "there are too many clients; try again");
	return 0;
}

int control_create(const struct control_options *options, struct loop *loop,
		   struct control **control)
{
	struct control *new = calloc(1, sizeof(*new));

	if (!new)
		return -ENOMEM;
	new->options = *options;
	new->loop = loop;
	spare_descriptor_open();

	int err = control_socket_open(&new->socket, options->path);

	new->source =
		(struct loop_source){ new->socket.fd, POLLIN, LOOP_NEVER, on_connection, new };
	err = err ?: loop_add(loop, &new->source);
	if (err)
		control_destroy(new, err);
	else
		*control = new;
	return err;
}

void control_drop_snapshots(struct control *control)
{
	for (int i = 0; control && i < MAX_CLIENTS; i++)
		if (control->clients[i].state == CLIENT_SNAPSHOT)
			hang_up(&control->clients[i]);
}

void control_destroy(struct control *control, int error)
{
	if (!control)
		return;
	loop_remove(control->loop, &control->source);
	control_socket_close(&control->socket);
	for (struct client *client = control->clients; client < control->clients + MAX_CLIENTS;
	     client++) {
		if (client->state == CLIENT_STOPPING && error)
			refuse(client, "it has stopped, but with a failure; see its messages");
		else if (client->state == CLIENT_STOPPING)
			answer(client, "");
		else if (client->state != CLIENT_NONE)
			hang_up(client);
	}
	free(control);
}
