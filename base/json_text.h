/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <jansson.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"

/* A JSON string from any bytes, which are escaped if they are not UTF-8. NULL if out of memory. */
static inline json_t *json_text(const char *text)
{
	size_t size = TEXT_ESCAPED_SIZE(strlen(text ?: ""));
	AUTO_FREE char *valid = malloc(size);

	return valid ? json_stringn(valid, text_escape(valid, size, text ?: "", TEXT_DATA)) : NULL;
}

/* Appends @item. On failure it releases both and returns NULL, so a loop can check at its end. */
static inline json_t *json_append(json_t *array, json_t *item)
{
	if (!json_array_append_new(array, item))
		return array;
	json_decref(array);
	return NULL;
}
