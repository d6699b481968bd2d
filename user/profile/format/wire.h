/* SPDX-License-Identifier: BSD-2-Clause */
/* Protobuf's wire format, a field at a time. Unlike protobuf-c, this can say where it failed. */
#pragma once

#include "base/cursor.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5,
};

struct wire_field {
	uint64_t number;
	enum wire_type type;
	uint64_t value;
	struct cursor bytes; /* the contents; a varint reads as a packed list of one */
};

/* Returns false at the end of @message, and also sets its ->failed if that is no proper end. */
static inline bool wire_next(struct cursor *message, struct wire_field *field)
{
	if (!message->left)
		return false;

	uint64_t tag = cursor_uleb(message);

	*field = (struct wire_field){ .number = tag >> 3, .type = tag & 7, .bytes = *message };
	switch (field->number ? (int)field->type : -1) {
	case WIRE_VARINT:
		field->value = cursor_uleb(message);
		field->bytes.left -= message->left;
		break;
	case WIRE_BYTES:
		field->bytes = cursor_split(message, cursor_uleb(message));
		break;
	case WIRE_FIXED64:
	case WIRE_FIXED32:
		field->bytes = cursor_split(message, field->type == WIRE_FIXED64 ? 8 : 4);
		break;
	default:
		cursor_fail(message);
	}
	return !message->failed;
}
