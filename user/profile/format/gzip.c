// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/format/gzip.h"

#include <errno.h>
#include <string.h>

#include "base/cursor.h"
#include "base/util.h"

/* Adding 16 to the window's bits asks for a gzip header. */
#define GZIP_WINDOW  (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

/* Past this level, stacks compress much more slowly and hardly any better. */
#define LEVEL 3

/* Nearly all profiles are smaller, and any file may unpack to this much. */
#define SIZE_ALWAYS_ALLOWED (32 * MIB)

/*
 * Beyond that, the part of a file that has been read may unpack to this many times its size, so a
 * bomb is refused long before its end. At our LEVEL, zlib packs even a run of one byte only 230
 * times, so our own profiles stay well below it. Gzip's maximum is 1,032.
 */
#define MAX_RATIO 400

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

/* Continues with the next gzip member, since concatenated gzip files are a valid gzip file. */
static int inflate_more(z_stream *zlib)
{
	int status = inflate(zlib, Z_NO_FLUSH);

	return status == Z_STREAM_END && zlib->avail_in ? inflateReset(zlib) : status;
}

static int inflate_all(z_stream *zlib, size_t size, byte_vector *unpacked, struct read_error *error)
{
	int status = Z_OK;

	while (status == Z_OK) {
		if (vector_reserve(unpacked, MIB))
			return -ENOMEM;
		zlib->next_out = unpacked->items + unpacked->count;
		zlib->avail_out = MIB;
		status = inflate_more(zlib);
		unpacked->count = zlib->next_out - unpacked->items;
		if (unpacked->count > MAX_PROFILE_SIZE)
			return read_failure(error, "it unpacks to more than the limit of %zu MiB",
					    MAX_PROFILE_SIZE / MIB);
		if (unpacked->count > SIZE_ALWAYS_ALLOWED + (size - zlib->avail_in) * MAX_RATIO)
			return read_failure(
				error,
				"its start unpacks to more than the limit of %d times its size; gunzip it first, for a limit of %zu MiB",
				MAX_RATIO, MAX_PROFILE_SIZE / MIB);
	}
	if (status == Z_STREAM_END || status == Z_MEM_ERROR)
		return status == Z_MEM_ERROR ? -ENOMEM : 0;
	if (status == Z_BUF_ERROR)
		return read_failure(error, "offset %zu: the gzip data is cut short", size);
	return read_failure(error, "offset %zu: the gzip data is corrupt: %s",
			    size - zlib->avail_in, zlib->msg ?: "unknown cause");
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

size_t gzip_peek(const void *data, size_t size, void *start, size_t room)
{
	z_stream zlib = {
		.next_in = (uint8_t *)data, .avail_in = size, .next_out = start, .avail_out = room
	};

	if (inflateInit2(&zlib, GZIP_WINDOW) != Z_OK)
		return 0;
	inflate(&zlib, Z_SYNC_FLUSH);
	inflateEnd(&zlib);
	return room - zlib.avail_out;
}

uint32_t gzip_stated_size(const void *data, size_t size)
{
	struct cursor end = cursor_over(data, size);

	cursor_skip(&end, size - sizeof(uint32_t));
	return cursor_u32(&end);
}
