// SPDX-License-Identifier: BSD-2-Clause
#include "user/control/snapshot_body.h"

#include "user/profile/format/input.h"
#include "user/profile/format/marks_csv.h"
#include "user/profile/format/pprof_write.h"

#define GZIP_FIRST_BYTE '\x1f'

int snapshot_body_write(FILE *stream, const struct profile *profile)
{
	if (profile->marks.count &&
	    (marks_write(stream, &profile->marks) || putc(0, stream) == EOF))
		return stream_error(stream);
	return pprof_write(stream, profile);
}

int snapshot_body_read(const char_vector *body, struct profile **profile)
{
	bool has_marks = body->count && body->items[0] != GZIP_FIRST_BYTE;
	size_t start = has_marks ? strnlen(body->items, body->count) + 1 : 0;
	struct read_error error;

	if (start >= body->count)
		return -EBADMSG;

	int err = profile_parse(body->items + start, body->count - start, profile, &error);

	if (err || !has_marks)
		return err;

	AUTO_FCLOSE FILE *csv = fmemopen(body->items, start - 1, "r");

	return csv ? marks_read(csv, &(*profile)->marks, &error) : -ENOMEM;
}
