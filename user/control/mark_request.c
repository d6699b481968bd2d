// SPDX-License-Identifier: BSD-2-Clause
#include "user/control/mark_request.h"

#include <ctype.h>

#include "base/util.h"

static char *write_text(char *out, const char *text)
{
	while (*text)
		out += sprintf(out, "%02x", (uint8_t)*text++);
	return out;
}

bool mark_request_write(char line[CONTROL_MAX_REQUEST], const char *name, const char *metadata)
{
	if (!*name || strlen(name) > MAX_MARK_NAME || strlen(metadata) > MAX_MARK_METADATA)
		return false;
	write_text(stpcpy(write_text(stpcpy(line, MARK_REQUEST), name), " "), metadata);
	return true;
}

/* Returns where it has stopped. */
static const char *read_text_from(const char *in, char *text, size_t limit)
{
	for (; limit-- && isxdigit((uint8_t)in[0]) && isxdigit((uint8_t)in[1]); in += 2)
		*text++ = (char)strtoul((char[]){ in[0], in[1], '\0' }, NULL, 16);
	*text = '\0';
	return in;
}

bool mark_request_read(const char *line, struct mark_request *mark)
{
	const char *rest = read_text_from(line + strlen(MARK_REQUEST), mark->name, MAX_MARK_NAME);

	return mark->name[0] && *rest == ' ' &&
	       !*read_text_from(rest + 1, mark->metadata, MAX_MARK_METADATA);
}
