/* SPDX-License-Identifier: BSD-2-Clause */
/* The secret that a client has to show. */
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

/* Reads a file of one line. A failure is reported, without the file's content. */
int http_token_read(const char *path, struct http_token *token);

/* How long this takes depends on the length of @guess alone. */
bool http_token_matches(const struct http_token *token, const char *guess);
