// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/push_flags.h"

#include "base/log.h"
#include "base/text.h"

#define OPTION(field)	 offsetof(struct push_options, field)
#define PYROSCOPE(field) OPTION(servers[PUSH_PYROSCOPE].field)
#define OTLP(field)	 OPTION(servers[PUSH_OTLP].field)

/*
 * The minimum holds the largest request. The maximum keeps listing the spool, once a window, cheap.
 */
#define MIN_SPOOL_SIZE (2 * MIB)
#define MAX_SPOOL_SIZE (1024 * MIB)

/* clang-format off */
static const struct flag table[] = {
	{ .help = "Sending to servers" },
	{ FLAG_STRING, 0, "push", "URL", PYROSCOPE(url), .help = "a Grafana Pyroscope server" },
	{ FLAG_STRING, 0, "push-tenant-file", "FILE", PYROSCOPE(tenant_file),
	  .help = "holds the tenant's id" },
	{ FLAG_STRING, 0, "push-auth-file", "FILE", PYROSCOPE(auth_file),
	  .help = "holds USER:PASSWORD, or a bearer token" },
	{ FLAG_STRING, 0, "push-ca-file", "FILE", PYROSCOPE(ca_file),
	  .help = "trust only these certificates" },
	{ FLAG_STRING, 0, "push-cert-file", "FILE", PYROSCOPE(cert_file),
	  .help = "a client certificate" },
	{ FLAG_STRING, 0, "push-key-file", "FILE", PYROSCOPE(key_file),
	  .help = "its key, if that is not in the same file" },
	{ FLAG_STRING, 0, "otlp", "URL", OTLP(url), .help = "a receiver of OTLP profiles over HTTP" },
	{ FLAG_STRING, 0, "otlp-tenant-file", "FILE", OTLP(tenant_file), .help = "as for --push" },
	{ FLAG_STRING, 0, "otlp-auth-file", "FILE", OTLP(auth_file), .help = "as for --push" },
	{ FLAG_STRING, 0, "otlp-ca-file", "FILE", OTLP(ca_file), .help = "as for --push" },
	{ FLAG_STRING, 0, "otlp-cert-file", "FILE", OTLP(cert_file), .help = "as for --push" },
	{ FLAG_STRING, 0, "otlp-key-file", "FILE", OTLP(key_file), .help = "as for --push" },
	{ FLAG_STRING, 0, "spool", "DIR", OPTION(spool),
	  .help = "where requests wait (/var/lib/stacktap/spool)" },
	{ FLAG_SIZE, 0, "spool-size", "SIZE", OPTION(spool_size), MIN_SPOOL_SIZE, MAX_SPOOL_SIZE,
	  "for each server; the oldest make room (64M)" },
	{ FLAG_DURATION, 0, "spool-age", "TIME", OPTION(spool_age), 1, 0,
	  "how long a request may wait (1h)" },
	{},
};
/* clang-format on */

struct flag_group push_flags_init(struct push_options *options)
{
	*options = PUSH_DEFAULTS;
	return (struct flag_group){ table, options };
}

/* No message repeats the URL, since a wrong one may hold a secret. */
static int check_url(const char *flag, const char *url)
{
	if (!starts_with(url, "http://") && !starts_with(url, "https://"))
		return log_error(-EINVAL, "%s takes a URL that starts with http:// or https://",
				 flag);
	if (strchr(url, '@'))
		return log_error(
			-EINVAL,
			"%s: anyone can read a command line; put credentials in %s-auth-file", flag,
			flag);
	if (strpbrk(url, "?#"))
		return log_error(-EINVAL, "%s takes a URL without ? or #; set labels with --label",
				 flag);
	if (strchr("/:", strstr(url, "//")[2]))
		return log_error(-EINVAL, "%s takes a URL with a host in it", flag);
	for (const unsigned char *at = (const unsigned char *)url; *at; at++)
		if (*at <= ' ' || *at > '~')
			return log_error(-EINVAL, "%s takes a URL in ASCII, without spaces", flag);
	return 0;
}

static int check_server(const char *flag, const struct push_server *server)
{
	bool has_tls_files = server->ca_file || server->cert_file || server->key_file;

	if (!server->url && (has_tls_files || server->tenant_file || server->auth_file))
		return log_error(-EINVAL, "the %s-...-file flags need %s URL", flag, flag);
	if (!server->url)
		return 0;
	if (server->key_file && !server->cert_file)
		return log_error(-EINVAL, "%s-key-file needs %s-cert-file", flag, flag);
	if (has_tls_files && starts_with(server->url, "http://"))
		return log_error(-EINVAL, "%s: certificates need a URL that starts with https://",
				 flag);
	return check_url(flag, server->url);
}

int push_flags_check(const struct push_options *options)
{
	int err = 0;

	for (int protocol = 0; !err && protocol < PUSH_PROTOCOLS; protocol++)
		err = check_server(push_protocol_flag(protocol), &options->servers[protocol]);
	return err;
}
