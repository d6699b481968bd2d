// SPDX-License-Identifier: BSD-2-Clause
#include "tests/unit/unit.h"
#include "user/profile/format/marks_csv.h"

#define HEADER "name,wall_time_us,steady_time_ns,vm_kb,rss_kb,metadata,pid,tid\r\n"

static int read_from(const char *text, mark_list *marks, struct read_error *error)
{
	AUTO_FCLOSE FILE *stream = fmemopen((char *)text, strlen(text), "r");

	require(stream);
	return marks_read(stream, marks, error);
}

static char *written(const mark_list *marks)
{
	char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	require(stream && !marks_write(stream, marks) && !fclose(stream));
	return text;
}

static void test_formulas_are_written_as_text(void **state)
{
	CLEANUP(marks_deinit) mark_list marks = {};

	(void)state;
	require(!marks_add(&marks, &(struct mark){ "=1+1", "@a,\"b\"\xff", 1, 2, 3, 4, 5, 6 }));

	AUTO_FREE char *text = written(&marks);

	assert_string_equal(text, HEADER "'=1+1,1,2,3,4,\"'@a,\"\"b\"\"\\xff\",5,6\r\n");
}

static void test_any_text_survives_the_round_trip(void **state)
{
	static const char alphabet[] = ",\"\r\n\t'=+-@ a";
	CLEANUP(marks_deinit) mark_list marks = {}, back = {};
	struct read_error error;

	(void)state;
	srandom(1);
	for (uint64_t i = 0; i < 2000; i++) {
		char text[2][8] = {};

		for (size_t at = 0; at < 14; at++)
			text[at % 2][at / 2] = alphabet[random() % sizeof(alphabet)];
		require(!marks_add(&marks,
				   &(struct mark){ text[0], text[1], .steady_time_ns = ~i }));
	}

	AUTO_FREE char *text = written(&marks);

	assert_int_equal(read_from(text, &back, &error), 0);
	require(back.count == marks.count);
	for (size_t i = 0; i < marks.count; i++) {
		assert_string_equal(back.items[i].name, marks.items[i].name);
		assert_string_equal(back.items[i].metadata, marks.items[i].metadata);
		assert_int_equal(back.items[i].steady_time_ns, ~i);
	}
}

static void test_a_fault_is_told_with_its_line(void **state)
{
	static const char *const cases[][2] = {
		{ "name,time\n", "line 1: the header" },
		{ HEADER "\"a\nb\",1,2,3,4,,5,6\nc,1\n", "line 4: there are 2 columns" },
		{ BYTE_ORDER_MARK HEADER "\na,1,x,3,4,,5,6", "line 3: column 3 has 'x'" },
		{ HEADER "a,1,2,3,4,,5,6,7", "line 2: there are 9 columns" },
		{ HEADER "\"a\"b,1,2,3,4,,5,6", "line 2: a quote is out of place" },
		{ HEADER "\"a,1,2,3,4,,5,6\n", "line 2: a quote is never closed" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(marks_deinit) mark_list marks = {};
		struct read_error error;

		assert_int_equal(read_from(cases[i][0], &marks, &error), -EBADMSG);
		assert_memory_equal(error.text, cases[i][1], strlen(cases[i][1]));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_formulas_are_written_as_text),
		cmocka_unit_test(test_any_text_survives_the_round_trip),
		cmocka_unit_test(test_a_fault_is_told_with_its_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
