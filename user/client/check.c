// SPDX-License-Identifier: BSD-2-Clause
#include "user/client/check.h"

/* The size of the printable UTF-8 character that starts @text, or 0 if none does. */
static int character_size(const unsigned char *text)
{
	static const uint32_t least[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };

	if (*text < 0x80)
		return *text >= ' ' && *text != 0x7f;
	if (*text < 0xc0 || *text >= 0xf8)
		return 0;

	int size = 2 + (*text >= 0xe0) + (*text >= 0xf0);
	uint32_t code = *text & 0x7f >> size;

	for (int i = 1; i < size; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}

	bool is_surrogate = code >= 0xd800 && code < 0xe000;

	return code < least[size] || code > 0x10ffff || is_surrogate ? 0 : size;
}

/*
 * Keys must be valid UTF-8, because they are published in a protobuf message, and one bad string
 * would make other readers reject all of it.
 */
int stacktap_check_key(const char *key)
{
	int length = check_text(key, STACKTAP_KEY_MAX);

	for (int at = 0, size; at < length; at += size) {
		size = character_size((const unsigned char *)key + at);
		if (!size)
			return -EINVAL;
	}
	return length ?: -EINVAL;
}
