// SPDX-License-Identifier: BSD-2-Clause
/* What reaches a running agent: requests by HTTP and its socket, files, and servers' answers. */
#include <limits.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/text.h"
#include "tests/fuzz/fuzz.h"
#include "user/agent/http/http_address.h"
#include "user/agent/http/http_library.h"
#include "user/agent/http/http_query.h"
#include "user/agent/http/http_token.h"
#include "user/agent/push/protocol.h"
#include "user/agent/push/spool.h"
#include "user/control/control.h"
#include "user/control/control_socket.h"
#include "user/control/mark_request.h"
#include "user/control/snapshot_body.h"
#include "user/session/label_list.h"

/* mk/fuzz.mk has http_query.c call these in place of syscall() and cgroup_mount_point(). */
long fuzz_pidfd_open(long number, ...);
bool fuzz_cgroup_root(char path[PATH_MAX]);

long fuzz_pidfd_open(long number, ...)
{
	(void)number;
	return dup(STDOUT_FILENO);
}

bool fuzz_cgroup_root(char path[PATH_MAX])
{
	return snprintf(path, PATH_MAX, "%s", scratch_folder());
}

/* Like libmicrohttpd's, a value lasts as long as its request. */
static string_list values;

/* In place of libmicrohttpd, which would also have decoded each %NN. */
static int list_parameters(struct MHD_Connection *connection, enum MHD_ValueKind kind,
			   MHD_KeyValueIteratorN take, void *context)
{
	for (struct cursor *query = (void *)connection; query->left;) {
		struct cursor value = take_until(query, '&'), key = take_until(&value, '=');
		AUTO_FREE char *key_text = copy_text(key);
		char *value_text = value.left ? copy_text(value) : NULL;

		check(!vector_push(&values, value_text));
		if (take(context, kind, key_text, key.left, value_text, value.left) == MHD_NO)
			break;
	}
	return 0;
}

static void ask_by_http(struct cursor request)
{
	AUTO_FREE char *host = copy_text(take_until(&request, '?'));
	struct http_client client = { .connection = (void *)&request };
	struct http_query query;

	http_host_is_literal(host);
	mhd.get_connection_values_n = list_parameters;

	const char *problem = http_query_parse(&client, &query);

	string_list_free(&values);
	if (problem)
		return;
	check(query.duration <= 600 * NSEC_PER_SEC && query.pid <= INT32_MAX);
	check(!query.cgroup[0] || !strcmp(query.cgroup, "/"));
}

static int on_status(void *labels, FILE *status)
{
	return MIN(fprintf(status, "labels: %zu\n", ((string_list *)labels)->count), 0);
}

static int on_switch(void *labels, bool is_on)
{
	(void)labels, (void)is_on;
	return 0;
}

static int on_clear(void *labels)
{
	string_list_free(labels);
	return 0;
}

static int on_label(void *labels, const char *pair)
{
	return label_list_set(labels, pair);
}

static int on_mark(void *labels, const char *name, const char *metadata)
{
	char line[CONTROL_MAX_REQUEST];
	struct mark_request again;

	(void)labels;
	check(mark_request_write(line, name, metadata) && mark_request_read(line, &again));
	check(!strcmp(again.name, name) && !strcmp(again.metadata, metadata));
	return 0;
}

static int on_snapshot(void *labels, subscriber_done *done, void *context,
		       struct subscriber **subscriber)
{
	(void)labels, (void)done, (void)context, (void)subscriber;
	return -ENODATA;
}

static void on_stop(void *context)
{
	(void)context;
}

static void ask_by_socket(struct cursor request)
{
	static const struct control_ops ops = {
		.status = on_status,
		.pause = on_switch,
		.clear = on_clear,
		.label = on_label,
		.timing = on_switch,
		.mark = on_mark,
		.snapshot = on_snapshot,
	};
	CLEANUP(string_list_free) string_list labels = {};
	CLEANUP(loop_deinit) struct loop loop = {};
	AUTO_CLOSE int client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct control_options options = { address.sun_path, &ops, &labels, .stop = on_stop };
	struct control *control;
	char answer[CONTROL_MAX_REQUEST] = "";

	snprintf(address.sun_path, sizeof(address.sun_path), "%s/control", scratch_folder());
	check(!label_list_set(&labels, "a=b") && !control_create(&options, &loop, &control));
	check(!connect(client, (void *)&address, sizeof(address)));
	check(write(client, request.at, request.left) >= 0 && write(client, "\n", 1) == 1);
	check(!loop_turn(&loop) && !loop_turn(&loop)); /* to accept, and to answer */
	control_destroy(control, 0);
	check(read(client, answer, sizeof(answer) - 1) > 0 && is_printable(answer));
	check(starts_with(answer, CONTROL_OK) || starts_with(answer, CONTROL_ERROR));
}

static void read_snapshot(struct cursor body)
{
	AUTO_PROFILE struct profile *profile = NULL;
	char_vector bytes = { .items = (char *)body.at, .count = body.left };

	check(snapshot_body_read(&bytes, &profile) != -ENOMEM);
}

static void judge_answer(struct cursor body)
{
	struct answer answer = { .status = (long)cursor_unsigned(&body, 2) };

	answer.size = MIN(body.left, MAX_ANSWER);
	if (answer.size)
		memcpy(answer.body, body.at, answer.size);
	check(otlp_protocol.classify(&answer) != VERDICT_ACCEPTED || answer.status / 100 == 2);
	check(strlen(answer.body) <= MAX_ANSWER);
}

/* The first byte says which it is. */
FUZZ(requests)
{
	static void (*const kinds[])(struct cursor) = { ask_by_http, ask_by_socket, read_snapshot,
							judge_answer };
	uint8_t kind = cursor_u8(&input);

	kinds[kind % ARRAY_SIZE(kinds)](input);
}

static void read_secrets(struct cursor bytes)
{
	const char *path = scratch_file("secret", bytes);
	struct credentials credentials;
	struct problem problem;
	struct http_token token;
	AUTO_FREE char *line = copy_text(take_until(&bytes, '\n'));

	line[strcspn(line, "\r")] = '\0';
	if (!http_token_read(path, &token))
		check(http_token_matches(&token, line) && !http_token_matches(&token, line + 1));
	if (!credentials_read(&(struct push_server){ .tenant_file = path }, &credentials, &problem))
		check(!strcmp(credentials.tenant, line) && is_printable(line));
	if (!credentials_read(&(struct push_server){ .auth_file = path }, &credentials, &problem))
		check(!strcmp(credentials.secret, line) &&
		      credentials_appear_in(&credentials, line));
}

/* Whatever is listed is either read back or counted as damaged. */
static void empty_spool(const struct spool *spool, struct cursor content)
{
	AUTO_VECTOR spool_entries entries = {};
	AUTO_VECTOR byte_vector request = {};

	check(!spool_scan(spool, &entries) && entries.count <= 1);
	if (!entries.count)
		return;

	int err = spool_read(spool, entries.items, &request);

	if (err)
		check(err == -ENOENT &&
		      spool->shared_counters->dropped[PUSH_DROP_CORRUPT] == entries.items->samples);
	else
		check(memmem(content.at, content.left, request.items, request.count));
}

/* The name of a file, a slash and its content, which also has to serve as each file of secrets. */
FUZZ(spool)
{
	AUTO_FREE char *name = copy_text(take_until(&input, '/'));
	struct push_options options = { .spool = scratch_folder(), .spool_age = UINT64_MAX };
	struct shared_counters shared_counters = { .protocol = PUSH_OTLP };
	CLEANUP(spool_close) struct spool spool;

	check(!spool_open(&spool, &options, &shared_counters));
	read_secrets(input);
	if (!name[strspn(name, ".")] || strlen(name) > NAME_MAX)
		return;

	AUTO_FREE char *within = format_text("%s/%s", push_protocol_name(PUSH_OTLP), name);
	const char *path = scratch_file(within, input);

	empty_spool(&spool, input);
	unlink(path);
}
