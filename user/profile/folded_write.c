// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/folded_write.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "base/util.h"

#define ROOT_LABEL "process"

struct line {
	uint32_t path;
	int64_t count;
};

/* Stacks that differ only in addresses or labels fold into one path of string indexes. */
struct folder {
	const struct profile *profile;
	struct interner paths;
	VECTOR(struct line) lines;
	VECTOR(uint32_t) path;
	VECTOR(char) text;
};

static int fold_sample(struct folder *folder, const struct profile_sample *sample)
{
	const struct profile *profile = folder->profile;

	folder->path.count = 0;
	for (size_t i = 0; i < sample->label_count; i++)
		if (!strcmp(profile_string(profile, sample->labels[i].key), ROOT_LABEL) &&
		    vector_push(&folder->path, sample->labels[i].text))
			return -ENOMEM;
	for (size_t i = sample->depth; i--;) {
		const struct profile_location *location =
			&profile->locations.items[sample->locations[i]];

		for (size_t nth = location->line_count; nth--;)
			if (vector_push(&folder->path, profile_frame_name(profile, location, nth)))
				return -ENOMEM;
	}

	int path = interner_add(&folder->paths, folder->path.items,
				folder->path.count * sizeof(uint32_t));

	if (path < 0 || ((size_t)path == folder->lines.count &&
			 vector_push(&folder->lines, (struct line){ .path = path })))
		return -ENOMEM;
	folder->lines.items[path].count += sample->values[0];
	return 0;
}

static const uint32_t *path_names(const struct folder *folder, const struct line *line,
				  size_t *length)
{
	*length = interner_size(&folder->paths, line->path) / sizeof(uint32_t);
	return interner_data(&folder->paths, line->path);
}

static int compare_lines(const void *left, const void *right, void *context)
{
	const struct folder *folder = context;
	size_t a_length, b_length;
	const uint32_t *a = path_names(folder, left, &a_length),
		       *b = path_names(folder, right, &b_length);

	for (size_t i = 0; i < a_length && i < b_length; i++)
		if (a[i] != b[i])
			return strcmp(profile_string(folder->profile, a[i]),
				      profile_string(folder->profile, b[i]));
	return COMPARE(a_length, b_length);
}

static int write_line(struct folder *folder, const struct line *line, FILE *stream)
{
	size_t length;
	const uint32_t *names = path_names(folder, line, &length);

	for (size_t i = 0; i < length; i++) {
		const char *name = profile_string(folder->profile, names[i]);

		if (vector_reserve(&folder->text, TEXT_ESCAPED_SIZE(strlen(name))))
			return -ENOMEM;
		text_escape(folder->text.items, folder->text.capacity, name, TEXT_FOLDED);
		if ((i && fputc(';', stream) < 0) || fputs(folder->text.items, stream) < 0)
			return -errno;
	}
	return fprintf(stream, " %" PRId64 "\n", line->count) < 0 ? -errno : 0;
}

int folded_write(FILE *stream, const struct profile *profile)
{
	struct folder folder = { .profile = profile };
	int err = 0;

	for (size_t i = 0; !err && i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		err = fold_sample(&folder, &sample);
	}
	if (folder.lines.count)
		qsort_r(folder.lines.items, folder.lines.count, sizeof(struct line), compare_lines,
			&folder);
	vector_for_each(line, &folder.lines)
		err = err ?: write_line(&folder, line, stream);

	interner_deinit(&folder.paths);
	vector_deinit(&folder.lines);
	vector_deinit(&folder.path);
	vector_deinit(&folder.text);
	return err;
}
