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

static int inflate_all(z_stream *zlib, size_t size, byte_vector *unpacked, struct read_error *error)
{
	while (unpacked->count <= MAX_PROFILE_SIZE) {
		if (vector_reserve(unpacked, 64 * KIB))
			return -ENOMEM;
		zlib->next_out = unpacked->items + unpacked->count;
		zlib->avail_out = MIN(unpacked->capacity, MAX_PROFILE_SIZE + 1) - unpacked->count;

		int status = inflate(zlib, Z_NO_FLUSH);
		size_t offset = size - zlib->avail_in;

		unpacked->count = zlib->next_out - unpacked->items;
		if (status == Z_STREAM_END && !zlib->avail_in)
			return 0;

		/* Files that were joined make one. */
		if (status == Z_STREAM_END)
			status = inflateReset(zlib);
		if (status == Z_MEM_ERROR)
			return -ENOMEM;
		if (status == Z_BUF_ERROR)
			return read_failure(error, "offset %zu: the gzip data is cut short",
					    offset);
		if (status != Z_OK)
			return read_failure(error, "offset %zu: the gzip data is corrupt: %s",
					    offset, zlib->msg ?: "unknown cause");
	}
	return read_failure(error, "it unpacks to more than the limit of %zu MiB",
			    MAX_PROFILE_SIZE / MIB);
}

int gzip_unpack(const void *data, size_t size, byte_vector *unpacked, struct read_error *error)
{
	z_stream zlib = { .next_in = (uint8_t *)data, .avail_in = size };

	if (inflateInit2(&zlib, GZIP_WINDOW) != Z_OK)
		return -ENOMEM;

	int err = inflate_all(&zlib, size, unpacked, error);

	inflateEnd(&zlib);
	return err;
}
