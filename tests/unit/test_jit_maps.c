// SPDX-License-Identifier: BSD-2-Clause
#include <inttypes.h>
#include <sys/mman.h>

#include "base/fs.h"
#include "symbolize/jit_map.h"
#include "tests/unit/unit.h"

#define MAX_QUERIES 24
#define MAX_CODES   4096
#define SPACE	    2000 /* small, so that entries overlap in every way */

/* A file that is being written, and the plain list of what has gone into it. */
struct log {
	const struct jit_format *format;
	FILE *file;
	struct jit_index index;
	struct code {
		uint64_t start, size, time, id;
	} codes[MAX_CODES];
	size_t count;
	struct jit_symbol found[MAX_QUERIES];
};

#define PUT(log, type, ...) \
	fwrite((type[]){ __VA_ARGS__ }, 1, sizeof((type[]){ __VA_ARGS__ }), (log)->file)

static void start_file(struct log *log, uint64_t flags)
{
	rewind(log->file);
	require(!ftruncate(fileno(log->file), 0));
	log->count = 0;
	if (log->format == &jitdump_format) {
		PUT(log, uint32_t, 0x4a695444, 1, 40, 62, 0, 1);
		PUT(log, uint64_t, 0, flags);
	}
}

static struct log *log_create(const struct jit_format *format)
{
	struct log *log = calloc(1, sizeof(*log));

	require(log && (log->file = fdopen(memfd_create("map", 0), "w+")));
	log->format = format;
	start_file(log, 0);
	return log;
}

static void log_cleanup(struct log **log)
{
	fclose((*log)->file);
	vector_deinit(&(*log)->index.spans);
	free(*log);
}

#define AUTO_LOG CLEANUP(log_cleanup) struct log

static void put_code(struct log *log, struct code code)
{
	char name[32];
	uint32_t size = snprintf(name, sizeof(name), "f%" PRIu64, code.id) + 1;

	if (log->format == &perf_map_format) {
		fprintf(log->file, code.id % 2 ? "%lx %lx %s\n" : "0x%016lX 0x%016lX %s\n",
			code.start, code.size, name);
	} else {
		PUT(log, uint32_t, 0, 56 + size + 4);
		PUT(log, uint64_t, code.time, 0, code.start, code.start, code.size, code.id);
		fwrite(name, size, 1, log->file);
		PUT(log, uint32_t, 0xcccccccc);
	}
	log->codes[log->count++ % MAX_CODES] = code;
}

static void put_move(struct log *log, struct code code, uint64_t to, uint64_t time)
{
	PUT(log, uint32_t, 1, 64);
	PUT(log, uint64_t, time, 0, to, code.start, to, code.size, code.id);
	log->codes[log->count++] = (struct code){ to, code.size, time, code.id };
}

static void put_random(struct log *log, uint64_t time)
{
	static uint64_t id;

	if (log->format == &jitdump_format && log->count && !random_below(5))
		put_move(log, log->codes[random_below(log->count)], random_below(SPACE), time);
	else
		put_code(log, (struct code){ random_below(SPACE), random_below(120), time, ++id });
}

static int keep(void *log, size_t query, const struct jit_symbol *symbol)
{
	((struct log *)log)->found[query] = *symbol;
	return 0;
}

static void resolve(struct log *log, const struct jit_query *queries, size_t count)
{
	fflush(log->file);
	memset(log->found, 0, sizeof(log->found));
	assert_int_equal(jit_map_resolve(fileno(log->file), log->format, &log->index, queries,
					 count, keep, log),
			 0);
}

static const char *name_at(struct log *log, uint64_t address, uint64_t time)
{
	resolve(log, &(struct jit_query){ address, time, .map_size = JIT_LATEST }, 1);
	return log->found[0].name;
}

static uint64_t expected_id(const struct log *log, struct jit_query query)
{
	uint64_t id = 0;

	for (const struct code *code = log->codes; code < log->codes + log->count; code++)
		if (query.address - code->start < code->size &&
		    (!id || code->time <= query.time || log->format == &perf_map_format))
			id = code->id;
	return id;
}

static size_t random_queries(struct jit_query queries[MAX_QUERIES], uint64_t now)
{
	size_t count = 1 + random_below(random_below(4) ? 2 : MAX_QUERIES);
	uint64_t address = 0;

	for (size_t i = 0; i < count; i++) {
		address += random_below(4) ? random_below(2 * (SPACE / count)) : 0;
		queries[i] = (struct jit_query){ address, now - random_below(MIN(now, 4)),
						 .map_size = JIT_LATEST };
	}
	return count;
}

static void check_against_the_list(const struct jit_format *format)
{
	AUTO_LOG *log = log_create(format);
	struct jit_query queries[MAX_QUERIES];
	size_t named = 0, unnamed = 0;

	for (uint64_t now = 1; now < 8000; now++) {
		if (!random_below(300))
			start_file(log, 0);
		for (uint64_t n = random_below(2) * random_below(3); n--;)
			put_random(log, now);

		size_t count = random_queries(queries, now);

		resolve(log, queries, count);
		for (size_t i = 0; i < count; i++) {
			uint64_t id = expected_id(log, queries[i]);
			const char *name = log->found[i].name;

			assert_int_equal(*name ? strtoull(name + 1, NULL, 10) : 0, id);
			++*(id ? &named : &unnamed);
		}
	}
	assert_true(named > 5000 && unnamed > 2000);
}

TEST(growing_and_rewritten_perf_map_agrees_with_a_plain_list)
{
	check_against_the_list(&perf_map_format);
}

TEST(growing_and_rewritten_jitdump_agrees_with_a_plain_list)
{
	check_against_the_list(&jitdump_format);
}

TEST(perf_map_names_an_address_as_it_did_when_it_had_that_size)
{
	AUTO_LOG *log = log_create(&perf_map_format);
	uint64_t sizes[300];

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		put_code(log,
			 (struct code){ random_below(SPACE), random_below(120), i + 1, i + 1 });
		sizes[i] = ftell(log->file);
		for (int round = 0; round < 20; round++) {
			size_t last = random_below(i + 1);
			struct jit_query query = { random_below(SPACE), JIT_LATEST,
						   .map_size = sizes[last] };
			uint64_t id = 0;

			for (size_t k = 0; k <= i; k++)
				if (query.address - log->codes[k].start < log->codes[k].size &&
				    (!id || k <= last))
					id = log->codes[k].id;
			resolve(log, &query, 1);
			assert_int_equal(strtoull(log->found[0].name + 1, NULL, 10), id);
		}
	}
}

TEST(address_that_changed_hands_within_the_slack_has_no_name)
{
	AUTO_LOG *log = log_create(&jitdump_format);

	for (uint64_t now = 1; now < 300; now++) {
		put_code(log, (struct code){ random_below(SPACE), random_below(120), now, now });
		for (int round = 0; round < 20; round++) {
			struct jit_query query = { random_below(SPACE),
						   .time = 1 + random_below(now) };
			struct jit_query earliest = query;

			query.time_slack = random_below(MIN(query.time, 30));
			earliest.time -= query.time_slack;

			uint64_t id = expected_id(log, query);

			resolve(log, &query, 1);
			assert_int_equal(strtoull(log->found[0].name + 1, NULL, 10),
					 id == expected_id(log, earliest) ? id : 0);
		}
	}
}

TEST(perf_map_that_was_empty_at_the_sample_gives_its_first_name)
{
	AUTO_LOG *log = log_create(&perf_map_format);

	put_code(log, (struct code){ 100, 50, 1, 1 });
	put_code(log, (struct code){ 100, 50, 2, 2 });
	resolve(log, &(struct jit_query){ 120, JIT_LATEST, .map_size = 0 }, 1);
	assert_int_equal(strtoull(log->found[0].name + 1, NULL, 10), 1);
}

static long long bytes_read(void)
{
	long long bytes;

	require(!read_field("/proc/self/io", "rchar:", 10, &bytes));
	return bytes;
}

TEST(known_code_and_known_gaps_are_not_looked_for_again)
{
	for (int i = 0; i < 2; i++) {
		AUTO_LOG *log = log_create(i ? &jitdump_format : &perf_map_format);

		for (uint64_t id = 1; id <= 50000; id++)
			put_code(log, (struct code){ id * 100, 50, 1, id });
		resolve(log,
			(struct jit_query[]){ { 700, 5, .map_size = JIT_LATEST },
					      { 860, 5, .map_size = JIT_LATEST },
					      { 900, 5, .map_size = JIT_LATEST } },
			3);

		long long before = bytes_read();

		assert_string_equal(name_at(log, 749, 5), "f7");
		assert_string_equal(name_at(log, 899, 5), "");
		put_code(log, (struct code){ 890, 20, 6, 70000 });
		put_code(log, (struct code){ 5000, 20, 6, 70001 });
		assert_string_equal(name_at(log, 5000, 7), "f70001");
		assert_string_equal(name_at(log, 900, 7), "f70000");
		assert_true(bytes_read() - before < 100000);
		assert_string_equal(name_at(log, 1200, 7), "f12");
		assert_true(bytes_read() - before > 1000000);
	}
}

TEST(entry_that_is_cut_short_waits_until_it_is_whole)
{
	for (int i = 0; i < 2; i++) {
		AUTO_LOG *log = log_create(i ? &jitdump_format : &perf_map_format);
		char bytes[256];

		put_code(log, (struct code){ 100, 50, 1, 1 });

		long first = ftell(log->file);

		put_code(log, (struct code){ 100, 50, 2, 234 });
		rewind(log->file);

		size_t size = fread(bytes, 1, sizeof(bytes), log->file);

		require(!ftruncate(fileno(log->file), first) && !fseek(log->file, first, SEEK_SET));
		for (size_t done = first; done < size; done++) {
			assert_string_equal(name_at(log, 120, JIT_LATEST), "f1");
			fputc(bytes[done], log->file);
		}
		assert_string_equal(name_at(log, 120, JIT_LATEST), "f234");
	}
}

TEST(bad_lines_long_names_and_holes_spare_their_neighbours)
{
	AUTO_LOG *log = log_create(&perf_map_format);

	fseek(log->file, 200000, SEEK_SET);
	fprintf(log->file, "10 10 after a hole\n20 10 %0200000d 10 10 no\n30\t10  tabs\n", 0);
	fputs("\n10\n10 10\n10 10 \n-10 100 no\n10 ffffffffffffffff no\n10000000000000010 1 no\n"
	      "10 0 no\n10 1x no\n",
	      log->file);
	assert_string_equal(name_at(log, 0x10, 0), "after a hole");
	assert_int_equal(strlen(name_at(log, 0x20, 0)), JIT_NAME_SIZE - 1);
	assert_string_equal(name_at(log, 0x3f, 0), "tabs");
	assert_string_equal(name_at(log, 0x40, 0), "");
}

static void put_lines(struct log *log, uint64_t address)
{
	PUT(log, uint32_t, 2, 32 + 3 * 16 + 4 + 2 + 4);
	PUT(log, uint64_t, 1, address, 3);
	PUT(log, uint64_t, address, 7);
	fwrite("a.x", 4, 1, log->file);
	PUT(log, uint64_t, address + 10, 9);
	fwrite("\xff", 2, 1, log->file);
	PUT(log, uint64_t, address + 20, 3);
	fwrite("b.x", 4, 1, log->file);
}

static void check_place(struct log *log, uint64_t address, const char *file, uint32_t line)
{
	assert_true(*name_at(log, address, JIT_LATEST));
	assert_string_equal(log->found[0].file, file);
	assert_int_equal(log->found[0].line, line);
}

TEST(lines_belong_to_the_next_load_and_move_with_it)
{
	AUTO_LOG *log = log_create(&jitdump_format);

	put_code(log, (struct code){ 50, 1, 1, 1 });
	put_lines(log, 100);
	assert_string_equal(name_at(log, 100, JIT_LATEST), "");
	put_code(log, (struct code){ 100, 50, 1, 2 });
	check_place(log, 109, "a.x", 7);
	put_move(log, log->codes[1], 500, 2);
	put_code(log, (struct code){ 100, 50, 3, 3 });
	check_place(log, 510, "a.x", 9);
	check_place(log, 549, "b.x", 3);
	check_place(log, 109, "", 0);
}

/* V8 adds the size of an ELF header to each row's address, and has its own padding in the file. */
TEST(lines_of_v8_are_moved_back)
{
	AUTO_LOG *log = log_create(&jitdump_format);

	require(!fseek(log->file, 16, SEEK_SET));
	PUT(log, uint32_t, 0xdeadbeef);
	require(!fseek(log->file, 0, SEEK_END));
	PUT(log, uint32_t, 2, 32 + 2 * (16 + 4));
	PUT(log, uint64_t, 1, 100, 2, 104 + 64, 7);
	fwrite("a.x", 4, 1, log->file);
	PUT(log, uint64_t, 110 + 64, 9);
	fwrite("a.x", 4, 1, log->file);
	put_code(log, (struct code){ 100, 50, 1, 1 });
	check_place(log, 103, "", 0);
	check_place(log, 109, "a.x", 7);
	check_place(log, 110, "a.x", 9);
}

TEST(jitdump_ends_at_its_close_and_may_have_no_usable_times)
{
	AUTO_LOG *log = log_create(&jitdump_format);

	start_file(log, 1);
	put_code(log, (struct code){ 100, 50, 10, 1 });
	PUT(log, uint32_t, 99, 20, 0, 0, 0);
	put_code(log, (struct code){ 100, 50, 20, 2 });
	PUT(log, uint32_t, 3, 16, 0, 0);
	put_code(log, (struct code){ 100, 50, 30, 3 });
	assert_string_equal(name_at(log, 100, 15), "f2");
}

/* The sanitizers are the judges, as well. */
TEST(damaged_files_give_names_or_none)
{
	struct jit_query queries[MAX_QUERIES];
	size_t named = 0;

	for (int round = 0; round < 1000; round++) {
		AUTO_LOG *log = log_create(round % 2 ? &jitdump_format : &perf_map_format);

		if (round % 2)
			put_lines(log, 0);
		put_code(log, (struct code){ 0, SPACE, 1, 1 });
		for (int i = 0; i < 20; i++)
			put_random(log, i);

		long size = ftell(log->file);

		for (int i = 0; i < 8; i++) {
			fseek(log->file, (long)random_below(size), SEEK_SET);
			fputc(random_below(2) ? 0xff : (int)random_below(256), log->file);
			resolve(log, queries, random_queries(queries, 20));
			named += !!log->found[0].name[0];
		}
	}
	assert_true(named > 2000);
}

TEST(names_are_those_of_the_source)
{
	static const struct {
		const char *raw, *name, *file;
		uint32_t line;
	} cases[] = {
		{ "JS:*half /app/a.js:12:14", "half", "/app/a.js", 12 },
		{ "JS:+'half node:internal/url:3:1", "half", "node:internal/url", 3 },
		{ "LazyCompile:~get size /my app/a.js:1", "get size", "/my app/a.js", 1 },
		{ "Function:^get x file:///my app/a.mjs:5:2", "get x", "file:///my app/a.mjs", 5 },
		{ "JS:^ /app/a.js:4:42", "(anonymous a.js:4)", "/app/a.js", 4 },
		{ "JS:*run :1:20", "run", "", 1 },
		{ "JS:my-sum-10-liftoff", "my-sum", "", 0 },
		{ "Function:wasm-function[3]-3-turbofan", "wasm-function[3]", "", 0 },
		{ "int[] a.b.C$D.sort(int[], java.lang.String)", "a.b.C$D.sort", "", 0 },
		{ "void W$$Lambda$1/0x00007f1c01000a00.run()", "W$$Lambda$1.run", "", 0 },
		{ "RegExp:a b.c(d)", NULL, "", 0 },
		{ "JS:-1-liftoff", NULL, "", 0 },
		{ "JS:", NULL, "", 0 },
		{ "StubRoutines (1)", NULL, "", 0 },
		{ "int sum(int)", NULL, "", 0 },
		{ "void [App] A.B::Main(string[])[Optimized]", NULL, "", 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct jit_symbol symbol = {};

		snprintf(symbol.raw_name, sizeof(symbol.raw_name), "%s", cases[i].raw);
		jit_symbol_tidy(&symbol);
		assert_string_equal(symbol.name, cases[i].name ?: cases[i].raw);
		assert_string_equal(symbol.file, cases[i].file);
		assert_int_equal(symbol.line, cases[i].line);
	}
}

TEST(any_raw_name_gives_a_name)
{
	static const char *const parts[] = { "JS:", "*", " ",  ":",   "1", "-", "-liftoff",
					     "/",   ".", "()", "/0x", "f", ":/" };

	for (int round = 0; round < 50000; round++) {
		struct jit_symbol symbol = {};
		char *end = stpcpy(symbol.raw_name, round % 2 ? "JS:" : "f");

		for (uint64_t n = random_below(9); n--;)
			end = stpcpy(end, parts[random_below(ARRAY_SIZE(parts))]);
		jit_symbol_tidy(&symbol);
		assert_true(symbol.name[0] && strstr(symbol.raw_name, symbol.file));
	}
}

RUN_TESTS(T(growing_and_rewritten_perf_map_agrees_with_a_plain_list),
	  T(growing_and_rewritten_jitdump_agrees_with_a_plain_list),
	  T(perf_map_names_an_address_as_it_did_when_it_had_that_size),
	  T(address_that_changed_hands_within_the_slack_has_no_name),
	  T(perf_map_that_was_empty_at_the_sample_gives_its_first_name),
	  T(known_code_and_known_gaps_are_not_looked_for_again),
	  T(entry_that_is_cut_short_waits_until_it_is_whole),
	  T(bad_lines_long_names_and_holes_spare_their_neighbours),
	  T(lines_belong_to_the_next_load_and_move_with_it), T(lines_of_v8_are_moved_back),
	  T(jitdump_ends_at_its_close_and_may_have_no_usable_times),
	  T(damaged_files_give_names_or_none), T(names_are_those_of_the_source),
	  T(any_raw_name_gives_a_name))
