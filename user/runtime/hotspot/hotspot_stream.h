/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the compressed numbers of HotSpot's line tables and scopes. Past a failure, all are 0. */
#pragma once

#include "user/runtime/native_step.h"

#include "bpf/runtime/hotspot/hotspot_objects.h"

struct hotspot_stream {
	struct hotspot_reader reader;
	uint64_t address;
};

static inline uint8_t stream_byte(struct hotspot_stream *stream)
{
	uint8_t byte;

	runtime_read(stream->reader.memory, &byte, sizeof(byte), stream->address++);
	return byte;
}

/*
 * A number has up to five bytes, each worth 64 times the one before. A byte below 192 is the last.
 * From JDK 20, each byte is stored with 1 added, so that none is 0.
 */
static inline uint32_t stream_unsigned(struct hotspot_stream *stream)
{
	uint32_t number = 0, byte = UINT8_MAX;

	for (int i = 0; i < 5 && byte >= 192; i++) {
		byte = stream_byte(stream);
		number += (byte - (byte && stream->reader.jvm->version >= 20)) << 6 * i;
	}
	return number;
}

/* The sign is in the lowest bit. */
static inline int32_t stream_signed(struct hotspot_stream *stream)
{
	uint32_t number = stream_unsigned(stream);

	return (int32_t)(number >> 1 ^ -(number & 1));
}
