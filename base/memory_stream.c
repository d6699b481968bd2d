// SPDX-License-Identifier: BSD-2-Clause
#include "base/memory_stream.h"

#include "base/util.h"
#include "base/vector.h"

struct sink {
	char_vector bytes;
	char **text;
	size_t *size;
	bool has_failed;
};

static ssize_t append(void *context, const char *data, size_t size)
{
	struct sink *sink = context;
	char_vector *bytes = &sink->bytes;

	sink->has_failed = sink->has_failed || vector_reserve(bytes, size + 1);
	if (sink->has_failed) {
		errno = ENOMEM;
		return 0;
	}
	*(char *)mempcpy(bytes->items + bytes->count, data, size) = '\0';
	bytes->count += size;
	*sink->text = bytes->items;
	*sink->size = bytes->count;
	return (ssize_t)size;
}

static int finish(void *context)
{
	AUTO_FREE struct sink *sink = context;

	return sink->has_failed ? EOF : 0;
}

FILE *memory_stream_open(char **text, size_t *size)
{
	struct sink *sink = calloc(1, sizeof(*sink));
	cookie_io_functions_t functions = { .write = append, .close = finish };

	*text = NULL;
	if (!sink)
		return NULL;
	sink->text = text;
	sink->size = size;
	append(sink, "", 0);

	FILE *stream = sink->has_failed ? NULL : fopencookie(sink, "w", functions);

	if (!stream)
		free(sink);
	return stream;
}
