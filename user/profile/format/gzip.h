/* SPDX-License-Identifier: BSD-2-Clause */
/* Gzip: packing onto a stream, and unpacking in memory. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <zlib.h>

#include "user/profile/format/reading.h"

struct gzip_writer {
	FILE *stream;
	z_stream zlib;
	int error; /* the first; later writes do nothing */
	size_t waiting;
	uint8_t input[16384];
};

/* Every gzip_begin() needs a gzip_end(), which also returns any error of the calls before it. */
void gzip_begin(struct gzip_writer *writer, FILE *stream);
void gzip_write(struct gzip_writer *writer, const void *data, size_t size);

/* Returns 0 or a negative errno. */
int gzip_end(struct gzip_writer *writer);

/* Unpacks within the limits. Returns 0, -ENOMEM, or -EBADMSG with @error filled in. */
int gzip_unpack(const void *data, size_t size, byte_vector *unpacked, struct read_error *error);

/* The unpacked size, modulo 2^32, as the last four bytes of a gzip stream give it. */
uint32_t gzip_stated_size(const void *data, size_t size);

/*
 * Unpacks the start of @data into @start, up to @room bytes. Returns their number, or 0 if the data
 * is not gzip.
 */
size_t gzip_peek(const void *data, size_t size, void *start, size_t room);
