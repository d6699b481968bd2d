// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/format/input.h"

#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "user/profile/format/format.h"
#include "user/profile/format/gzip.h"
#include "user/profile/format/pprof_read.h"

/* Enough for the time and the duration, which come first in our own profiles. */
#define PEEK_SIZE 512

#define MAGIC(bytes) bytes, sizeof(bytes) - 1

/* Files that users mistake for profiles, with advice for each. */
static const struct known_magic {
	const char *magic;
	size_t length;
	const char *what;
} known_magics[] = {
	{ MAGIC("PERFILE2"), "perf.data; read it with: perf script | stacktap report -" },
	{ MAGIC("\177ELF"), "a program or a core dump; give only the profile" },
	{ MAGIC("FLR\0"), "a Java Flight Recorder file; convert it to pprof or folded text" },
	{ MAGIC("PK\3\4"), "a zip archive; unpack it" },
	{ MAGIC("\xfd"
		"7zXZ"),
	  "compressed with xz; unpack it" },
	{ MAGIC("\x28\xb5\x2f\xfd"), "compressed with zstd; unpack it" },
	{ MAGIC("BZh91AY"), "compressed with bzip2; unpack it" },
	{ MAGIC("\x1f\x8b"), "gzipped twice; unpack it" },
	{ MAGIC("<!"), "a web page; give the profile that it was made from" },
	{ MAGIC("<?xml"), "SVG or XML; give the profile that it was made from" },
	{ MAGIC("{\""), "JSON; convert it to pprof or folded text" },
	{ MAGIC("{\n"), "JSON; convert it to pprof or folded text" },
	{ MAGIC("\0\0\0\0\0\0\0\0\3\0"), OLD_FORMAT },
	{ MAGIC("\0\0\0\0\3\0\0\0"), OLD_FORMAT },
	{ MAGIC("\0\0\0\0\0\0\0\3"), OLD_FORMAT },
	{ MAGIC("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\3"), OLD_FORMAT },
};

static bool has_magic(const void *data, size_t size, const char *magic, size_t length)
{
	return size >= length && !memcmp(data, magic, length);
}

/* PowerShell's redirection and a spreadsheet's "Unicode text" both write UTF-16 with this mark. */
static bool is_utf16(const void *data, size_t size)
{
	return has_magic(data, size, MAGIC("\xff\xfe")) || has_magic(data, size, MAGIC("\xfe\xff"));
}

static int decode_utf16(const void *data, size_t size, byte_vector *text, struct read_error *error)
{
	if (vector_reserve(text, 2 * size))
		return -ENOMEM;

	size_t room = 2 * size, left = size;
	char *in = (char *)data, *out = (char *)text->items;
	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if ((intptr_t)converter == -1)
		return read_failure(error, "this is UTF-16; save it as UTF-8");
	iconv(converter, &in, &left, &out, &room);
	iconv_close(converter);
	text->count = 2 * size - room;
	if (left)
		return read_failure(error, "offset %zu: the UTF-16 is cut short or corrupt",
				    size - left);
	return 0;
}

static int read_utf16(const void *data, size_t size, size_t stored, struct profile **profile,
		      struct read_error *error)
{
	AUTO_VECTOR byte_vector text = {};
	int err = decode_utf16(data, size, &text, error);

	if (!err && perf_script_format.recognizes(text.items, text.count))
		return perf_script_format.read(text.items, text.count, stored, profile, error);
	return err ?: folded_format.read(text.items, text.count, stored, profile, error);
}

static int parse_unpacked(const void *data, size_t size, size_t stored, struct profile **profile,
			  struct read_error *error)
{
	if (!size)
		return read_failure(error, "offset 0: the file is empty");
	for (size_t i = 0; i < ARRAY_SIZE(known_magics); i++)
		if (has_magic(data, size, known_magics[i].magic, known_magics[i].length))
			return read_failure(error, "offset 0: this is %s", known_magics[i].what);
	if (is_utf16(data, size))
		return read_utf16(data, size, stored, profile, error);
	return format_of_content(data, size)->read(data, size, stored, profile, error);
}

int profile_parse(const void *data, size_t size, struct profile **profile, struct read_error *error)
{
	AUTO_VECTOR byte_vector unpacked = {};

	if (!has_magic(data, size, MAGIC("\x1f\x8b")))
		return parse_unpacked(data, size, size, profile, error);

	int err = gzip_unpack(data, size, &unpacked, error);

	if (err)
		return err;
	err = parse_unpacked(unpacked.items, unpacked.count, size, profile, error);
	if (err != -EBADMSG)
		return err;

	struct read_error inner = *error;

	return read_failure(error, "unpacked, %.240s", inner.text);
}

static int read_all(int fd, byte_vector *bytes)
{
	struct stat status;

	if (fstat(fd, &status))
		return -errno;
	for (size_t expected = status.st_size; MAX(expected, bytes->count) <= MAX_PROFILE_SIZE;
	     expected = 0) {
		if (vector_reserve(bytes, expected + 64 * KIB))
			return -ENOMEM;

		ssize_t length =
			read(fd, bytes->items + bytes->count, bytes->capacity - bytes->count);

		if (length <= 0)
			return length ? -errno : 0;
		bytes->count += length;
	}
	return -EFBIG;
}

static int load_bytes(const char *path, byte_vector *bytes, struct read_error *error)
{
	AUTO_CLOSE int fd =
		strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY) : dup(STDIN_FILENO);
	int err = fd < 0 ? -errno : read_all(fd, bytes);

	if (err == -EFBIG)
		return read_failure(error, "it is larger than the limit of %zu MiB",
				    MAX_PROFILE_SIZE / MIB);
	if (err)
		snprintf(error->text, sizeof(error->text), "%s", strerror(-err));
	return err;
}

int input_load_text(const char *path, byte_vector *text, struct read_error *error)
{
	int err = load_bytes(path, text, error);

	if (err || !is_utf16(text->items, text->count))
		return err;

	AUTO_VECTOR byte_vector wide = *text;

	*text = (byte_vector){};
	return decode_utf16(wide.items, wide.count, text, error);
}

int profile_load(const char *path, struct profile **profile, struct read_error *error)
{
	AUTO_VECTOR byte_vector bytes = {};
	int err = load_bytes(path, &bytes, error);

	if (err)
		return err;

	/*
	 * A capture without samples writes an empty folded file. Any other empty file is an error.
	 */
	if (!bytes.count && format_named_by(path) == &folded_format)
		return folded_format.read("", 0, 0, profile, error);
	return profile_parse(bytes.items, bytes.count, profile, error);
}

int profile_load_failure(const char *path, int err, const struct read_error *error, bool in_folder)
{
	const char *name = strcmp(path, "-") ? path : "stdin";

	if (err == -ENOMEM)
		return err;
	if (!in_folder)
		return log_error(err, "%s: %s", name, error->text);

	/* An agent may have pruned it just now. */
	if (err != -ENOENT)
		log_warning("leaving out %s: %s", name, error->text);
	return 0;
}

static bool peek_time(const char *path, int64_t *time, int64_t *duration)
{
	AUTO_CLOSE int fd = strcmp(path, "-") ? open_regular(path) : -1;
	uint8_t packed[4 * KIB], start[PEEK_SIZE];
	ssize_t length = fd < 0 ? 0 : pread(fd, packed, sizeof(packed), 0);
	size_t size = length > 0 ? gzip_peek(packed, length, start, sizeof(start)) : 0;

	return size && format_of_content(start, size) == &pprof_format &&
	       pprof_peek_time(start, size, time, duration);
}

/* An agent's folder holds thousands of windows, which need not be read to find a few. */
bool profile_is_outside(const char *path, struct time_range range)
{
	int64_t time, duration;

	return (range.from || range.to) && peek_time(path, &time, &duration) &&
	       !time_range_overlaps(range, time, duration);
}
