// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/http_flags.h"

#include "base/log.h"

#define FIELD(name) offsetof(struct http_flags, name)

/* clang-format off */
static const struct flag table[] = {
	{ .help = "HTTP" },
	{ FLAG_STRING, 0, "listen", "[ADDR:]PORT", FIELD(listen),
	  .help = "serve profiles and metrics; a bare port is on loopback" },
	{ FLAG_STRING, 0, "listen-token-file", "FILE", FIELD(options.token_file),
	  .help = "clients must show the token that is in there" },
	{ FLAG_SWITCH, 0, "listen-no-token", NULL, FIELD(options.is_public),
	  .help = "serve profiles to anybody, not only to root" },
	{},
};
/* clang-format on */

struct flag_group http_flags_group(struct http_flags *flags)
{
	return (struct flag_group){ table, flags };
}

int http_flags_check(struct http_flags *flags)
{
	struct http_options *options = &flags->options;

	if (options->token_file && options->is_public)
		return log_error(-EINVAL,
				 "give --listen-token-file or --listen-no-token, not both");
	if (!flags->listen && (options->token_file || options->is_public))
		return log_error(-EINVAL, "--listen-%s needs --listen",
				 options->is_public ? "no-token" : "token-file");
	if (!flags->listen)
		return 0;
	if (http_address_parse(flags->listen, &options->address))
		return log_error(-EINVAL, "--listen takes PORT, IPV4:PORT or [IPV6]:PORT, not '%s'",
				 flags->listen);
	if (!http_address_is_loopback(&options->address) && !options->token_file &&
	    !options->is_public)
		return log_error(
			-EINVAL,
			"--listen %s would show profiles to the network; give --listen-token-file FILE, or --listen-no-token",
			flags->listen);
	return 0;
}
