// SPDX-License-Identifier: BSD-2-Clause
/* libcurl is loaded on demand: it would add thirty libraries to every start. */
#include "user/agent/push/client.h"

#include <curl/curl.h>

#include "base/os/linkage.h"
#include "base/text.h"

#define CURL_FUNCTIONS(each)         \
	each(curl_, easy_cleanup);   \
	each(curl_, easy_getinfo);   \
	each(curl_, easy_init);      \
	each(curl_, easy_perform);   \
	each(curl_, easy_setopt);    \
	each(curl_, easy_strerror);  \
	each(curl_, global_init);    \
	each(curl_, slist_append);   \
	each(curl_, slist_free_all); \
	each(curl_, url);            \
	each(curl_, url_cleanup);    \
	each(curl_, url_set)

#define SET(client, option, value) curl.easy_setopt((client)->handle, CURLOPT_##option, value)

/* A host that drops packets should not take the whole of a request's time. */
#define CONNECT_TIMEOUT_MS 10000L

static LIBRARY_TABLE(CURL_FUNCTIONS) curl;

static int load_library(struct problem *problem)
{
	if (linkage_is_static())
		return problem_set(problem, -ENOTSUP, LEFT_OUT("sending"));
	if (!library_load("libcurl-gnutls.so.4", CURL_FUNCTIONS, &curl, NULL) &&
	    !library_load("libcurl.so.4", CURL_FUNCTIONS, &curl, NULL))
		return problem_set(problem, -ENOENT,
				   "cannot load libcurl; install it (libcurl3-gnutls on Debian)");
	if (curl.global_init(CURL_GLOBAL_DEFAULT))
		return problem_set(problem, -EIO, "libcurl does not start");
	return 0;
}

/* The user may give the server's base URL, or the full URL of the endpoint. */
static int make_url(struct client *client, struct problem *problem)
{
	const char *base = client->server->url, *path = client->endpoint->path;
	int length = (int)strlen(base) - ends_with(base, "/");

	client->url = format_text("%.*s%s", length, base, ends_with(base, path) ? "" : path);

	CURLU *parsed = client->url ? curl.url() : NULL;

	if (!parsed)
		return problem_set(problem, -ENOMEM, "%m");

	CURLUcode code = curl.url_set(parsed, CURLUPART_URL, client->url, 0);

	curl.url_cleanup(parsed);
	return code ? problem_set(problem, -EINVAL, "the URL's host or port is not valid") : 0;
}

int client_start(struct client *client, struct problem *problem)
{
	int err = credentials_read(client->server, &client->credentials, problem);

	err = err ?: load_library(problem);
	return err ?: make_url(client, problem);
}

bool client_has_new_credentials(const struct client *client)
{
	struct credentials now;

	return !credentials_read(client->server, &now, &(struct problem){}) &&
	       (strcmp(now.secret, client->credentials.secret) != 0 ||
		strcmp(now.tenant, client->credentials.tenant) != 0);
}

/*
 * libcurl ends the transfer if this returns less than it was given, which stops an endless answer.
 */
static size_t take_body(const char *data, size_t one, size_t size, void *context)
{
	struct answer *answer = context;
	size_t taken = MIN(one * size, MAX_ANSWER - answer->size);

	memcpy(answer->body + answer->size, data, taken);
	answer->size += taken;
	return taken;
}

static bool set_tls(const struct client *client)
{
	const struct push_server *server = client->server;

	if (server->ca_file && SET(client, CAINFO, server->ca_file))
		return false;

	/* This fails only in a libcurl that has no default folder of certificates to turn off. */
	if (server->ca_file)
		SET(client, CAPATH, NULL);
	return !SET(client, SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
	       !SET(client, SSLCERT, server->cert_file) && !SET(client, SSLKEY, server->key_file);
}

static bool make_handle(struct client *client)
{
	client->handle = curl.easy_init();
	return client->handle && set_tls(client) && !SET(client, URL, client->url) &&
	       !SET(client, USERAGENT, "stacktap/" STACKTAP_VERSION) &&
	       !SET(client, NOSIGNAL, 1L) &&
	       !SET(client, TIMEOUT_MS, (long)howmany(client->timeout, NSEC_PER_MSEC)) &&
	       !SET(client, CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS) &&
	       !SET(client, WRITEFUNCTION, take_body);
}

void client_disconnect(struct client *client)
{
	if (client->handle)
		curl.easy_cleanup(TAKE(client->handle));
}

static bool add_header(struct curl_slist **headers, const char *start, const char *rest)
{
	AUTO_FREE char *line = format_text("%s%s", start, rest);
	struct curl_slist *longer = line ? curl.slist_append(*headers, line) : NULL;

	*headers = longer ?: *headers;
	return longer;
}

static bool set_headers(const struct client *client, struct curl_slist **headers)
{
	const struct credentials *who = &client->credentials;
	bool has_password = credentials_have_password(who);

	/* Otherwise libcurl waits up to a second for "100 Continue" before a large body. */
	bool ok = add_header(headers, "Expect:", "");

	for (size_t i = 0; i < ARRAY_SIZE(client->endpoint->headers); i++)
		ok = ok && add_header(headers, client->endpoint->headers[i], "");
	if (who->tenant[0])
		ok = ok && add_header(headers, "X-Scope-OrgID: ", who->tenant);
	if (who->secret[0] && !has_password)
		ok = ok && add_header(headers, "Authorization: Bearer ", who->secret);
	return ok && !SET(client, HTTPHEADER, *headers) &&
	       !SET(client, USERPWD, has_password ? who->secret : NULL);
}

static void read_head(const struct client *client, struct answer *answer)
{
	curl_off_t seconds = 0;
	const char *type = NULL;

	curl.easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &answer->status);
	curl.easy_getinfo(client->handle, CURLINFO_RETRY_AFTER, &seconds);
	curl.easy_getinfo(client->handle, CURLINFO_CONTENT_TYPE, &type);
	answer->retry_after = MAX(seconds, 0);
	answer->is_web_page = type && strcasestr(type, "html");
	answer->is_protobuf = type && strcasestr(type, "proto");
}

static int transfer(const struct client *client, struct answer *answer, struct problem *problem)
{
	char detail[CURL_ERROR_SIZE] = "";

	SET(client, WRITEDATA, answer);
	SET(client, ERRORBUFFER, detail);

	CURLcode code = curl.easy_perform(client->handle);

	SET(client, ERRORBUFFER, NULL);
	read_head(client, answer);

	/* Trust the status even if the body broke off. Sending again could count samples twice. */
	if (answer->status >= 200)
		return 0;
	return problem_set(problem, -EIO, "%s: %s", client->server->url,
			   detail[0] ? detail : curl.easy_strerror(code));
}

int client_post(struct client *client, const void *body, size_t size, struct answer *answer,
		struct problem *problem)
{
	struct curl_slist *headers = NULL;
	int err = credentials_read(client->server, &client->credentials, problem);

	*answer = (struct answer){};
	if (err)
		return err;
	if ((client->handle || make_handle(client)) && set_headers(client, &headers) &&
	    !SET(client, POSTFIELDSIZE, (long)size) && !SET(client, POSTFIELDS, body))
		err = transfer(client, answer, problem);
	else
		err = problem_set(problem, -EIO, "libcurl lacks memory or TLS for the request");
	if (err)
		client_disconnect(client);
	curl.slist_free_all(headers);
	return err;
}
