// SPDX-License-Identifier: BSD-2-Clause
#include <sys/mman.h>

#include "base/clock.h"
#include "tests/unit/unit.h"
#include "user/capture/naming/name_user.h"

/* Asks for names in so many new files that are gone, and returns what was said meanwhile. */
static const char *miss_files(struct user_namer *namer, int count)
{
	static char said[16 * KIB];
	static int serial;
	AUTO_CLOSE int own = dup(STDERR_FILENO);
	AUTO_CLOSE int log = memfd_create("log", 0);

	dup2(log, STDERR_FILENO);
	while (count--) {
		snprintf(said, sizeof(said), "/gone/%d", ++serial);

		struct backing *backing = backing_create(said, 1, serial, 0);
		int id = files_add(namer->files, backing,
				   (struct found_file){ -ENOENT, .root = -1 });
		struct hashmap_entry frame = { .key = frame_in_file(id, 0) };

		user_namer_ask(namer, &(struct name_batch){ .frames = &frame, .count = 1 });
		backing_release(backing);
	}
	user_namer_flush_warnings(namer, false);
	dup2(own, STDERR_FILENO);
	memset(said, 0, sizeof(said));
	require(pread(log, said, sizeof(said) - 1, 0) >= 0);
	return said;
}

static int count_in(const char *text, const char *words)
{
	int count = 0;

	for (; (text = strstr(text, words)); text++)
		count++;
	return count;
}

TEST(warnings_of_files_without_names_come_again_after_ten_minutes)
{
	struct files *files = files_create(16);
	struct capture_options options = {};
	struct user_namer namer;

	require(files);
	user_namer_init(&namer, files, &options, -1);
	assert_int_equal(count_in(miss_files(&namer, 25), "no names for"), 10);
	assert_string_equal(miss_files(&namer, 5), "");
	for (int period = 0; period < 3; period++) {
		namer.period_began -= 600 * NSEC_PER_SEC;

		const char *said = miss_files(&namer, 30);

		assert_int_equal(count_in(said, " 20 more files"), 1);
		assert_int_equal(count_in(said, "no names for"), 10);
	}
	assert_int_equal(namer.unread_files, 120);
	user_namer_deinit(&namer);
	files_destroy(files);
}

static void report_text(char_vector *report, const struct name_entry *entry, const char *text,
			int times)
{
	require(!vector_splice(report, report->count, 0, entry, sizeof(*entry)));
	while (times--)
		require(!vector_splice(report, report->count, 0, text, strlen(text) + 1));
}

static bool is_even(void *context, uint32_t file)
{
	(void)context;
	return file % 2 == 0;
}

/* File N has one frame, with N % 4 lines. Its build id and all its strings are N in decimal. */
TEST(filtered_cache_has_all_lines_of_the_files_that_stay_and_none_of_the_others)
{
	struct name_cache cache = {};
	char text[16];

	for (uint32_t file = 1; file < 100; file++) {
		AUTO_VECTOR char_vector report = {};
		uint64_t frame = frame_in_file(file, 8);

		snprintf(text, sizeof(text), "%u", file);
		report_text(&report, &(struct name_entry){ ENTRY_MAPPING, .mapping.limit = 9 },
			    text, 1);
		for (uint32_t line = 0; line < file % 4; line++)
			report_text(&report,
				    &(struct name_entry){ ENTRY_FRAME, .frame.line = line }, text,
				    3);
		require(!name_cache_add(&cache,
					&(struct name_request){ .frames = &frame, .count = 1 },
					&report, false));
	}
	require(!name_cache_filter(&cache, is_even, NULL));
	assert_int_equal(cache.by_frame.count, 49);
	hashmap_for_each(entry, &cache.by_frame) {
		const struct cached_frame *frame = &cache.frames.items[entry->number];
		uint32_t file = frame_file(entry->key);

		snprintf(text, sizeof(text), "%u", file);
		assert_true(file % 2 == 0 && frame->line_count == file % 4);
		for (uint32_t i = 0; i < frame->line_count; i++) {
			const struct cached_line *line = &cache.lines.items[frame->first_line + i];

			assert_int_equal(line->line, i);
			assert_string_equal(interner_data(&cache.strings, line->name), text);
			assert_string_equal(interner_data(&cache.strings, line->file), text);
		}
	}
	name_cache_deinit(&cache);
}

RUN_TESTS(T(warnings_of_files_without_names_come_again_after_ten_minutes),
	  T(filtered_cache_has_all_lines_of_the_files_that_stay_and_none_of_the_others))
