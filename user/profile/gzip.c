// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/gzip.h"

#include <errno.h>
#include <string.h>

#include "base/util.h"

/* Adding 16 to the window's bits asks for a gzip header. */
#define GZIP_WINDOW  (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

/* Past this level, stacks compress much more slowly and hardly any better. */
#define LEVEL 3

void gzip_begin(struct gzip_writer *writer, FILE *stream)
{
	*writer = (struct gzip_writer){ .stream = stream };
	if (deflateInit2(&writer->zlib, LEVEL, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		writer->error = -ENOMEM;
}

static void compress_waiting(struct gzip_writer *writer, int flush)
{
	uint8_t output[sizeof(writer->input)];

	writer->zlib.next_in = writer->input;
	writer->zlib.avail_in = writer->waiting;
	writer->waiting = 0;
	for (size_t size = sizeof(output); !writer->error && size == sizeof(output);) {
		writer->zlib.next_out = output;
		writer->zlib.avail_out = sizeof(output);
		deflate(&writer->zlib, flush);
		size = sizeof(output) - writer->zlib.avail_out;
		if (fwrite(output, 1, size, writer->stream) != size)
			writer->error = errno ? -errno : -EIO;
	}
}

void gzip_write(struct gzip_writer *writer, const void *data, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		part = MIN(size - done, sizeof(writer->input) - writer->waiting);
		memcpy(writer->input + writer->waiting, (const uint8_t *)data + done, part);
		writer->waiting += part;
		if (writer->waiting == sizeof(writer->input))
			compress_waiting(writer, Z_NO_FLUSH);
	}
}

int gzip_end(struct gzip_writer *writer)
{
	compress_waiting(writer, Z_FINISH);
	deflateEnd(&writer->zlib);
	return writer->error;
}
