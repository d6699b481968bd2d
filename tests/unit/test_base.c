// SPDX-License-Identifier: BSD-2-Clause
/* Warnings that are given once, and libraries that are loaded on demand. */
#include <string.h>
#include <zlib.h>

#include "base/log.h"
#include "base/os/linkage.h"
#include "tests/unit/unit.h"

TEST(each_place_warns_once_for_each_key_and_for_ten_keys_at_most)
{
	AUTO_FREE char *text = NULL;
	char last_letters[128] = "";
	size_t size, lines = 0;
	FILE *real = stderr;

	stderr = open_memstream(&text, &size);
	for (int i = 0; i < 40; i++) {
		char key[] = { (char)('a' + i / 2), 0 };

		log_warning_once_per(key, "%s", key);
		log_warning_once("X");
		log_warning_once("Y");
	}
	fclose(stderr);
	stderr = real;

	for (const char *end = text; (end = strchr(end + 1, '\n'));)
		last_letters[lines++] = end[-1];
	assert_string_equal(last_letters, "aXYbcdefghij");
}

int zlibAbsent(void);

#define PRESENT(each)             \
	each(zlib, CompileFlags); \
	each(zlib, Version)

#define ONE_ABSENT(each)    \
	each(zlib, Absent); \
	each(zlib, Version)

TEST(a_loaded_library_is_called_through_its_table)
{
	LIBRARY_TABLE(PRESENT) zlib;

	require(library_load("libz.so.1", PRESENT, &zlib, NULL));
	assert_string_equal(zlib.Version(), zlibVersion());
	assert_int_equal(zlib.CompileFlags(), zlibCompileFlags());
}

TEST(a_missing_library_or_function_is_named)
{
	LIBRARY_TABLE(ONE_ABSENT) zlib;
	const char *reason = "";

	assert_null(library_load("libabsent.so.1", ONE_ABSENT, &zlib, &reason));
	assert_non_null(strstr(reason, "libabsent.so.1"));
	assert_null(library_load("libz.so.1", ONE_ABSENT, &zlib, &reason));
	assert_non_null(strstr(reason, "zlibAbsent"));
}

RUN_TESTS(T(each_place_warns_once_for_each_key_and_for_ten_keys_at_most),
	  T(a_loaded_library_is_called_through_its_table),
	  T(a_missing_library_or_function_is_named))
