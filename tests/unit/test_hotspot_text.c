// SPDX-License-Identifier: BSD-2-Clause
#include <locale.h>
#include <uchar.h>

#include "tests/unit/unit.h"
#include "user/runtime/hotspot/hotspot_methods.h"

TEST(class_names_lose_what_differs_from_run_to_run)
{
	static const char *const cases[][2] = {
		{ "java/util/HashMap$Node", "java.util.HashMap$Node" },
		{ "app/Shop$$Lambda$14", "app.Shop$$Lambda" },
		{ "app/Shop$$Lambda$14+0x0000000800c03000", "app.Shop$$Lambda" },
		{ "app/Shop$$Lambda+0x00007f1c", "app.Shop$$Lambda" },
		{ "java/lang/invoke/LambdaForm$MH+0x80000000a", "java.lang.invoke.LambdaForm$MH" },
		{ "app/Shop$1", "app.Shop$1" },
		{ "app/A$$Lambda$1$B$$Lambda$2", "app.A$$Lambda$1$B$$Lambda" },
		{ "app/A+0xyz", "app.A+0xyz" },
		{ "app/A$$Lambda$", "app.A$$Lambda$" },
	};
	char name[64];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		stpcpy(name, cases[i][0]);
		hotspot_tidy_class_name(name);
		assert_string_equal(name, cases[i][1]);
	}
}

static char *put_surrogate(char *to, uint32_t unit)
{
	*to++ = (char)(0xe0 | unit >> 12);
	*to++ = (char)(0x80 | (unit >> 6 & 0x3f));
	*to++ = (char)(0x80 | (unit & 0x3f));
	return to;
}

TEST(surrogate_pairs_become_what_the_c_library_writes)
{
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	for (uint32_t point = 0x10000; point <= 0x10ffff; point += 37) {
		char text[16] = "a", expected[16] = "a";
		char *end = put_surrogate(text + 1, 0xd800 + ((point - 0x10000) >> 10));

		stpcpy(put_surrogate(end, 0xdc00 + (point & 0x3ff)), "\xc3\xb6");
		stpcpy(expected + 1 + c32rtomb(expected + 1, point, &(mbstate_t){}), "\xc3\xb6");
		hotspot_tidy_text(text);
		assert_string_equal(text, expected);
	}
}

TEST(pair_that_is_cut_short_stays_as_it_is)
{
	const char pair[] = "\xed\xa0\xb5\xed\xb2\x9c";

	for (size_t length = 0; length < strlen(pair); length++) {
		AUTO_FREE char *text = strndup(pair, length);

		hotspot_tidy_text(text);
		assert_int_equal(strlen(text), length);
		assert_memory_equal(text, pair, length);
	}
}

RUN_TESTS(T(class_names_lose_what_differs_from_run_to_run),
	  T(surrogate_pairs_become_what_the_c_library_writes),
	  T(pair_that_is_cut_short_stays_as_it_is))
