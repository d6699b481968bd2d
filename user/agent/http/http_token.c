// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/http/http_token.h"

#include <string.h>

#include "base/fs.h"
#include "base/util.h"

static bool is_usable(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (text[i] <= ' ' || text[i] > '~')
			return false;
	return length >= HTTP_MIN_TOKEN && length <= HTTP_MAX_TOKEN;
}

int http_token_read(const char *path, struct http_token *token)
{
	char text[HTTP_MAX_TOKEN + sizeof("\r\n")];
	AUTO_CLOSE int fd = open_regular(path);
	ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof(text));

	if (length < 0)
		return log_error(fd < 0 ? fd : -errno,
				 "--listen-token-file %s: %m; give a regular file with a token",
				 path);
	length -= length && text[length - 1] == '\n';
	length -= length && text[length - 1] == '\r';
	if (!is_usable(text, length))
		return log_error(
			-EINVAL,
			"--listen-token-file %s: a token is one line of %d to %d ASCII characters, with no spaces; make one with: head -c 24 /dev/urandom | base32",
			path, HTTP_MIN_TOKEN, HTTP_MAX_TOKEN);
	*token = (struct http_token){ .length = length };
	memcpy(token->text, text, length);
	return 0;
}

bool http_token_matches(const struct http_token *token, const char *guess)
{
	size_t length = strlen(guess);

	/* Volatile, so that the compiler cannot stop at the first difference. */
	volatile size_t difference = length ^ token->length;

	for (size_t i = 0; i < MIN(length, sizeof(token->text)); i++)
		difference |= (unsigned char)(guess[i] ^ token->text[i]);
	return !difference && length;
}
