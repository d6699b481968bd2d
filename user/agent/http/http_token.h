/* SPDX-License-Identifier: BSD-2-Clause */
/* The token of --listen-token-file, which an HTTP client must send. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Wrong guesses are not slowed down, so the token has to be long. */
#define HTTP_MIN_TOKEN 16

/* It has to fit in a request's headers. */
#define HTTP_MAX_TOKEN 1024

/* A zeroed token matches nothing. */
struct http_token {
	char text[HTTP_MAX_TOKEN];
	size_t length;
};

/* Reads the token from a file of one line. Logs a failure, but never the file's content. */
int http_token_read(const char *path, struct http_token *token);

/* Compares in a time that depends only on the length of @guess, to prevent timing attacks. */
bool http_token_matches(const struct http_token *token, const char *guess);
