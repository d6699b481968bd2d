/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the libFuzzer targets share. All are in one program, and --target=NAME picks one. A target
 * keeps nothing from one input to the next, so that any finding can be repeated.
 */
#pragma once

#include "base/cursor.h"
#include "base/util.h"
#include "base/vector.h"

struct fuzz_target {
	const char *name;
	void (*run)(struct cursor input);
	bool keeps_layout; /* its inputs are full of offsets, which moving any bytes would break */
};

void fuzz_register(const struct fuzz_target *target);

#define DEFINE_TARGET(name, keeps_layout)                                                     \
	static void fuzz_##name(struct cursor input);                                         \
	static const struct fuzz_target name##_target = { #name, fuzz_##name, keeps_layout }; \
	__attribute__((constructor)) static void register_##name(void)                        \
	{                                                                                     \
		fuzz_register(&name##_target);                                                \
	}                                                                                     \
	static void fuzz_##name(struct cursor input)

/* Each starts a function that has the bytes to try in "input". */
#define FUZZ(name)	    DEFINE_TARGET(name, false)
#define FUZZ_IN_PLACE(name) DEFINE_TARGET(name, true)

__attribute__((noreturn)) void check_failed(const char *file, int line, const char *condition);

#define check(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

/* Initialises a string_list that is only read. */
#define LIST_OF(text)                                         \
	{                                                     \
		.items = (const char *[]){ text }, .count = 1 \
	}

/* Also shows the sanitizer whether all of @text may be read. */
bool is_utf8(const char *text);

/* UTF-8 with no control character but the newline. */
bool is_printable(const char *text);

/* Copies with no room to spare, so that any read past the end is seen. The caller frees them. */
void *copy_bytes(struct cursor bytes);
char *copy_text(struct cursor bytes);

/* Steps over the next @separator, and returns what came before it. */
struct cursor take_until(struct cursor *input, char separator);

/* Steps over a length of two bytes and that many more, or as many as are left. Returns those. */
struct cursor take_sized(struct cursor *input);

/* A file in memory that holds @bytes. Both return the same one each time, which stays open. */
int input_fd(struct cursor bytes);
const char *input_path(struct cursor bytes);

/* Writes a file in a folder that goes at exit, and returns its path, until the next call. */
const char *scratch_file(const char *name, struct cursor bytes);
const char *scratch_folder(void);

/* The caller closes it. */
FILE *input_stream(struct cursor bytes);

/* What has been written to a stream in memory. A zeroed one is ready. */
struct written {
	FILE *stream;
	char *text;
	size_t size;
};

#define AUTO_WRITTEN CLEANUP(written_deinit)

FILE *written_stream(struct written *written);
const char *written_text(struct written *written);
void written_deinit(struct written *written);
