// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/http/http.h"

#include <strings.h>

#include "base/shortage.h"
#include "user/agent/http/http_profile.h"
#include "user/agent/http/http_token.h"
#include "user/agent/http/tcp_peer.h"
#include "user/control/spare_descriptor.h"

/* Leaves enough descriptors for the capture. Further connections wait in the listen backlog. */
#define MAX_CONNECTIONS 64U

/* For a request's line and headers, and the headers of its answer. */
#define CONNECTION_MEMORY (16 * KIB)

/*
 * At shutdown, libmicrohttpd needs three runs to resume a connection, fetch its answer and send it.
 * The fixed number keeps a slow client from delaying the exit.
 */
#define LAST_RUNS 3

#define BEARER "Bearer "

struct http_server {
	struct MHD_Daemon *daemon;
	int socket; /* the listening socket, which the daemon owns */
	struct http_clients clients;
	struct http_profiles profiles;
	struct metrics_sources sources;
	struct http_token token;
	bool is_loopback, is_public;
};

static void serve_flame_graph(struct http_server *server, struct http_client *client)
{
	http_serve_flame_graph(&server->profiles, client);
}

static void serve_history(struct http_server *server, struct http_client *client)
{
	http_serve_history(&server->profiles, client);
}

static void serve_pprof(struct http_server *server, struct http_client *client)
{
	http_serve_pprof(&server->profiles, client);
}

static void serve_metrics(struct http_server *server, struct http_client *client)
{
	AUTO_FREE char *text = NULL;
	int err = metrics_format(&server->sources, &server->clients.counters, &text);

	if (err)
		http_answer_error(client, MHD_HTTP_INTERNAL_SERVER_ERROR,
				  "cannot read the counters: %s", strerror(-err));
	else
		http_answer_text(client, METRICS_TYPE, text);
}

/* Any answer proves health: the same event loop drives the capture, and ends if that fails. */
static void serve_health(struct http_server *server, struct http_client *client)
{
	(void)server;
	http_answer_text(client, "text/plain; charset=utf-8", "ok\n");
}

static const struct route {
	const char *path;
	void (*serve)(struct http_server *server, struct http_client *client);
	bool needs_no_token;
	bool shows_no_profile; /* and starts no sampling, so any local user may ask */
} routes[] = {
	{ .path = "/", .serve = serve_flame_graph },
	{ .path = "/history", .serve = serve_history },
	{ .path = "/debug/pprof/profile", .serve = serve_pprof },
	{ .path = "/metrics", .serve = serve_metrics, .shows_no_profile = true },
	{ .path = "/healthz",
	  .serve = serve_health,
	  .needs_no_token = true,
	  .shows_no_profile = true },
};

static const struct route *find_route(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
		if (!strcmp(path, routes[i].path))
			return &routes[i];
	return NULL;
}

/* pprof and browsers cannot send a bearer token, so accept it as a password with any user name. */
static bool has_token(const struct http_server *server, const struct http_client *client)
{
	const char *header = http_client_header(client, "Authorization");

	if (header && !strncasecmp(header, BEARER, strlen(BEARER)))
		return http_token_matches(&server->token, header + strlen(BEARER));

	char *password = NULL;
	char *user = mhd.basic_auth_get_username_password(client->connection, &password);
	bool matches = user && password && http_token_matches(&server->token, password);

	mhd.free(user);
	mhd.free(password);
	return matches;
}

/*
 * Guards against DNS rebinding. A web page can point its own name at 127.0.0.1, and then read our
 * answers through a browser on this machine. Its requests still carry that name in Host.
 */
static bool may_be_rebound(const struct http_server *server, const struct http_client *client)
{
	const char *host = http_client_header(client, "Host");

	return server->is_loopback && !server->token.length && host && !http_host_is_literal(host);
}

static bool has_body(const struct http_client *client)
{
	const char *length = http_client_header(client, "Content-Length");

	return (length && strcmp(length, "0") != 0) ||
	       http_client_header(client, "Transfer-Encoding");
}

/* Without a token, only root and the agent's own user get profiles. They could sample anyway. */
static void serve_if_privileged(struct http_server *server, struct http_client *client,
				const struct route *route)
{
	uid_t uid;
	int err = tcp_peer_uid(client->socket, &uid);

	if (err)
		http_answer_error(client,
				  shortage_name(err) ? MHD_HTTP_SERVICE_UNAVAILABLE :
						       MHD_HTTP_FORBIDDEN,
				  "cannot tell which user is asking: %s; %s", strerror(-err),
				  shortage_remedy(err) ?: "give the agent --listen-token-file");
	else if (uid && uid != geteuid())
		http_answer_error(
			client, MHD_HTTP_FORBIDDEN,
			"profiles go only to root and the agent's own user; use sudo, or give the agent --listen-token-file");
	else
		route->serve(server, client);
}

static void dispatch(struct http_server *server, struct http_client *client, const char *method,
		     const char *path)
{
	const struct route *route = find_route(path);
	bool needs_token = server->token.length && !(route && route->needs_no_token);

	if (may_be_rebound(server, client))
		http_answer_error(client, MHD_HTTP_FORBIDDEN,
				  "without a token, Host must be localhost or an IP address");
	else if (needs_token && !has_token(server, client))
		http_answer_error(client, MHD_HTTP_UNAUTHORIZED,
				  "send the agent's token, as a bearer token or as the password");
	else if (!route)
		http_answer_error(
			client, MHD_HTTP_NOT_FOUND,
			"there are only /, /history, /debug/pprof/profile, /metrics and /healthz");
	else if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		http_answer_error(client, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET");
	else if (has_body(client))
		http_answer_error(client, MHD_HTTP_CONTENT_TOO_LARGE, "a request takes no body");
	else if (server->token.length || server->is_public || route->shows_no_profile)
		route->serve(server, client);
	else
		serve_if_privileged(server, client, route);
}

/* libmicrohttpd calls this when the headers have arrived, and again after a connection resumes. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *body, size_t *body_size, void **request)
{
	struct http_client *client =
		mhd.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;

	(void)version, (void)body, (void)body_size, (void)request;
	if (!client)
		return MHD_NO;
	if (client->stage == HTTP_READING_REQUEST)
		dispatch(context, client, method, path);
	return http_client_flush(client);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **client,
			  enum MHD_ConnectionNotificationCode event)
{
	struct http_server *server = context;

	if (event == MHD_CONNECTION_NOTIFY_STARTED) {
		*client = http_client_create(&server->clients, connection);
		return;
	}
	http_client_destroy(TAKE(*client));

	/* If the library was at its limit, it takes another run to start accepting again. */
	server->clients.daemon.deadline = 0;
}

#define NO_DESCRIPTOR                                               \
	"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n" \
	"Content-Type: text/plain\r\nX-Go-Pprof: 1\r\n\r\n"         \
	"the agent has too many open files; raise its ulimit -n\n"

static int run_daemon(void *context, short revents)
{
	struct http_server *server = context;
	struct loop_source *source = &server->clients.daemon;
	MHD_UNSIGNED_LONG_LONG wait_ms;

	(void)revents;
	source->deadline = LOOP_NEVER;
	spare_descriptor_refuse_client(server->socket, NO_DESCRIPTOR);
	mhd.run(server->daemon);
	if (source->deadline && mhd.get_timeout(server->daemon, &wait_ms))
		source->deadline = clock_ns(CLOCK_MONOTONIC) + wait_ms * NSEC_PER_MSEC;
	return 0;
}

/* Takes over @socket. */
static int start_daemon(struct http_server *server, int socket)
{
	/* clang-format off */
	server->daemon = mhd.start_daemon(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, server,
		MHD_OPTION_LISTEN_SOCKET, socket,
		MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
		MHD_OPTION_END);
	/* clang-format on */
	if (!server->daemon)
		return log_error(-EIO, "libmicrohttpd did not start; check ulimit -n");

	int fd = mhd.get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;

	server->socket = socket;
	spare_descriptor_open();
	server->clients.daemon = (struct loop_source){ fd, POLLIN, 0, run_daemon, server };
	return loop_add(server->clients.loop, &server->clients.daemon);
}

static int start(struct http_server *server, union http_address address)
{
	char text[HTTP_ADDRESS_SIZE];
	int socket = http_address_listen(&address);

	http_address_format(&address, text);
	if (socket < 0)
		return log_error(socket, "cannot listen on %s: %m; give --listen another address",
				 text);

	int err = start_daemon(server, socket);

	if (!err)
		log_plain("listening on http://%s", text);
	return err;
}

int http_server_create(const struct http_options *options, const struct metrics_sources *sources,
		       struct loop *loop, struct http_server **created)
{
	struct http_server *server = calloc(1, sizeof(*server));

	if (!server)
		return -ENOMEM;
	server->clients.loop = loop;
	server->profiles.recorder = sources->recorder;
	server->profiles.archive = options->archive;
	server->sources = *sources;
	server->is_public = options->is_public;
	server->is_loopback = http_address_is_loopback(&options->address);

	int err = options->token_file ? http_token_read(options->token_file, &server->token) : 0;

	err = err ?: http_library_load() ?: start(server, options->address);
	if (err)
		http_server_destroy(TAKE(server));
	*created = server;
	return err;
}

void http_server_destroy(struct http_server *server)
{
	if (!server)
		return;
	if (server->daemon) {
		/* The library cannot stop while a connection is suspended. */
		http_profiles_stop(&server->profiles);
		for (int i = 0; i < LAST_RUNS; i++)
			mhd.run(server->daemon);
		mhd.stop_daemon(server->daemon);
	}
	loop_remove(server->clients.loop, &server->clients.daemon);
	free(server);
}
