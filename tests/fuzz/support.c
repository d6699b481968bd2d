// SPDX-License-Identifier: BSD-2-Clause
/* Handing an input to code that wants a file or a string, and judging the text that comes back. */
#include <fcntl.h>
#include <ftw.h>
#include <jansson.h>
#include <limits.h>
#include <sys/mman.h>

#include "tests/fuzz/fuzz.h"

#define MAX_OPEN_FOLDERS 8

/* Jansson is the judge, since base/text.c is on trial. */
bool is_utf8(const char *text)
{
	json_t *string = json_stringn(text, strlen(text));
	bool is_valid = string;

	json_decref(string);
	return is_valid;
}

__attribute__((no_sanitize("coverage"))) bool is_printable(const char *text)
{
	for (const uint8_t *at = (const uint8_t *)text; *at; at++)
		if ((*at < ' ' && *at != '\n') || *at == 0x7f || (*at == 0xc2 && at[1] < 0xa0))
			return false;
	return is_utf8(text);
}

void *copy_bytes(struct cursor bytes)
{
	void *copy = malloc(bytes.left ?: 1);

	check(copy);
	return bytes.left ? memcpy(copy, bytes.at, bytes.left) : copy;
}

char *copy_text(struct cursor bytes)
{
	char *copy = strndup(bytes.left ? (const char *)bytes.at : "", bytes.left);

	check(copy);
	return copy;
}

struct cursor take_until(struct cursor *input, char separator)
{
	const uint8_t *end = input->left ? memchr(input->at, separator, input->left) : NULL;
	struct cursor part = cursor_split(input, end ? (size_t)(end - input->at) : input->left);

	cursor_skip(input, end != NULL);
	return part;
}

struct cursor take_sized(struct cursor *input)
{
	size_t size = cursor_unsigned(input, 2);

	return cursor_split(input, MIN(size, input->left));
}

static void fill(int fd, struct cursor bytes)
{
	check(fd >= 0 && !ftruncate(fd, (off_t)bytes.left));
	check(!bytes.left || pwrite(fd, bytes.at, bytes.left, 0) == (ssize_t)bytes.left);
}

int input_fd(struct cursor bytes)
{
	static int fd = -1;

	if (fd < 0)
		fd = memfd_create("input", MFD_CLOEXEC);
	fill(fd, bytes);
	return fd;
}

const char *input_path(struct cursor bytes)
{
	static char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", input_fd(bytes));
	return path;
}

FILE *input_stream(struct cursor bytes)
{
	FILE *stream = fmemopen(bytes.left ? (void *)bytes.at : "", bytes.left, "r");

	check(stream);
	return stream;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

static void remove_scratch(void)
{
	nftw(scratch_folder(), remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

/* Not under TMPDIR, which may be too long for the address of a socket. */
const char *scratch_folder(void)
{
	static char path[] = "/tmp/stacktap-fuzz-XXXXXX";
	static bool is_made;

	if (!is_made)
		check(mkdtemp(path) && !atexit(remove_scratch));
	is_made = true;
	return path;
}

const char *scratch_file(const char *name, struct cursor bytes)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", scratch_folder(), name);

	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	fill(fd, bytes);
	return path;
}

FILE *written_stream(struct written *written)
{
	if (!written->stream)
		written->stream = open_memstream(&written->text, &written->size);
	check(written->stream);
	return written->stream;
}

const char *written_text(struct written *written)
{
	check(!fflush(written_stream(written)));
	return written->text;
}

void written_deinit(struct written *written)
{
	cleanup_fclose(&written->stream);
	free(written->text);
}
