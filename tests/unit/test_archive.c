// SPDX-License-Identifier: BSD-2-Clause
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fs.h"
#include "tests/unit/unit.h"
#include "user/agent/archive.h"

/* date -u -d '2026-12-25 03:12' +%s */
#define CHRISTMAS 1798168320

static struct file_pattern parsed(const char *text)
{
	struct file_pattern pattern;

	require(!file_pattern_parse(&pattern, "-o", text, "web-1"));
	return pattern;
}

static void check_expansion(const char *text, uint64_t sequence, const char *wanted)
{
	struct file_pattern pattern = parsed(text);
	char path[FILE_PATTERN_PATH_SIZE];

	file_pattern_expand(&pattern, (struct window_name){ sequence, CHRISTMAS }, path);
	assert_string_equal(path, wanted);
}

TEST(patterns_expand)
{
	check_expansion("/d/{host}/{time}.pb.gz", 0, "/d/web-1/20261225T031200Z.pb.gz");
	check_expansion("%d", 7, "7");
	check_expansion("100%%d-%05d}", 7, "100%d-00007}");
	check_expansion("%05d", 1234567, "1234567");
	check_expansion("{time}%d{time}", 1, "20261225T031200Z120261225T031200Z");
}

TEST(a_host_name_stays_one_name)
{
	struct file_pattern pattern;
	char path[FILE_PATTERN_PATH_SIZE];

	require(!file_pattern_parse(&pattern, "-o", "{host}/%d", "../%s\1{time}"));
	file_pattern_expand(&pattern, (struct window_name){ .sequence = 1 }, path);
	assert_string_equal(path, "_._%s_{time}/1");
}

TEST(only_names_that_the_pattern_gives_match)
{
	static const char *const others[] = {
		"",
		"w",
		"w1-20261225T031200Z",
		"w000001-20261225T031200Z",
		"w+0001-20261225T031200Z",
		"w00001-20261225T031200Z.bak",
		"xw00001-20261225T031200Z",
		"W00001-20261225T031200Z",
		"w00001-20260231T031200Z",
		"w00001-20261225T031260Z",
		"w00001-2026-12-25T0312Z",
		"w99999999999999999999-20261225T031200Z",
	};
	struct file_pattern pattern = parsed("w%05d-{time}");
	struct window_name window;

	assert_true(file_pattern_match(&pattern, "w00012-20261225T031200Z", &window));
	assert_int_equal(window.sequence, 12);
	assert_int_equal(window.time, CHRISTMAS);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_false(file_pattern_match(&pattern, others[i], &window));
}

TEST(any_pattern_finds_its_own_names)
{
	static const char *const parts[] = { "0", "12", "Z", "-", "%%", "{host}", "{time}", "" };

	for (int round = 0; round < 5000; round++) {
		char text[128], *end = text, path[FILE_PATTERN_PATH_SIZE];
		const char *number = round % 2 ? "%d" : "%05d";
		uint64_t place = random_below(5);

		for (uint64_t i = 0; i < 5; i++)
			end = stpcpy(end,
				     i == place ? number : parts[random_below(ARRAY_SIZE(parts))]);

		struct file_pattern pattern = parsed(text);
		struct window_name found, made = { random_below(UINT64_C(1) << random_below(56)),
						   (time_t)random_below(UINT32_MAX) };

		file_pattern_expand(&pattern, made, path);
		assert_true(file_pattern_match(&pattern, path, &found));
		assert_int_equal(found.sequence, made.sequence);
		assert_int_equal(found.time, pattern.has_time ? made.time : 0);
	}
}

static int enter_folder(void **state)
{
	*state = strdup("/tmp/stacktap-test-XXXXXX");
	return !*state || !mkdtemp(*state) || chdir(*state);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static int leave_folder(void **state)
{
	AUTO_FREE char *folder = *state;

	return chdir("/") || nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

#define IN_FOLDER(name) cmocka_unit_test_setup_teardown(name, enter_folder, leave_folder)

static void make_file(const char *name, off_t size, time_t age)
{
	AUTO_CLOSE int fd = open(name, O_WRONLY | O_CREAT | O_EXCL, 0600);
	struct timespec times[] = { { CHRISTMAS - age, 0 }, { CHRISTMAS - age, 0 } };

	require(fd >= 0 && !ftruncate(fd, size) && !futimens(fd, times));
}

static void assert_folder_holds(const char *wanted)
{
	char names[1024] = "", *end = names;
	struct dirent **entries;
	int count = scandir(".", &entries, NULL, alphasort);

	require(count >= 2);
	for (int i = 0; i < count; i++) {
		if (strcmp(entries[i]->d_name, ".") != 0 && strcmp(entries[i]->d_name, "..") != 0)
			end = stpcpy(stpcpy(end, end == names ? "" : " "), entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	assert_string_equal(names, wanted);
}

static uint64_t prune_after(const struct archive_history *history, const char *text,
			    struct retention limits)
{
	struct file_pattern pattern = parsed(text);
	struct pruning pruning = {};

	require(!archive_prune(&pattern, &limits, history, CHRISTMAS * NSEC_PER_SEC, &pruning));
	return pruning.removed;
}

static uint64_t prune(const char *text, struct retention limits)
{
	return prune_after(&(struct archive_history){ .began = CHRISTMAS * NSEC_PER_SEC }, text,
			   limits);
}

TEST(each_limit_removes_the_oldest)
{
	static const char *const names[] = { "w7", "w8", "w9", "w10", "w11", "w12" };

	for (int i = 0; i < 6; i++)
		make_file(names[i], 100, 60 - 10 * i);
	assert_int_equal(prune("w%d", (struct retention){}), 0);
	assert_int_equal(prune("w%d", (struct retention){ .files = 5 }), 1);
	assert_folder_holds("w10 w11 w12 w8 w9");
	prune("w%d", (struct retention){ .bytes = 400 });
	assert_folder_holds("w10 w11 w12 w9");
	prune("w%d", (struct retention){ .age = 25 * NSEC_PER_SEC });
	assert_folder_holds("w11 w12");
	prune("w%d", (struct retention){ 1, 1, 1 });
	assert_folder_holds("w12");
}

TEST(pruning_touches_nothing_but_own_files)
{
	make_file("notes", 1000, 99);
	make_file("w01", 1000, 99);
	make_file("w1.bak", 1000, 99);
	require(!symlink("notes", "w1") && !mkdir("w2", 0700) && !mkfifo("w3", 0600));
	make_file("w4", 1, 99);
	make_file("w5", 1, 99);
	prune("w%d", (struct retention){ 1, 1, 1 });
	assert_folder_holds("notes w01 w1 w1.bak w2 w3 w5");
}

#define DAY	  86400
#define MAX_FILES 12

/* A window a minute, and the wall clock is set to anything before each. */
TEST(the_last_written_stay_whatever_the_clock_said)
{
	for (int round = 0; round < 60; round++) {
		struct file_pattern pattern = parsed("{time}");
		struct archive_history history = { .began = (CHRISTMAS - DAY) * NSEC_PER_SEC };
		char names[MAX_FILES][FILE_PATTERN_PATH_SIZE];
		uint64_t kept = 1 + random_below(MAX_FILES);
		struct retention limits[] = { { .files = kept },
					      { .bytes = 10 * kept },
					      { .age = (60 * kept - 30) * NSEC_PER_SEC } };

		for (int i = 0; i < MAX_FILES; i++) {
			time_t age = 60L * (MAX_FILES - 1 - i);
			time_t date = CHRISTMAS - age + ((time_t)random_below(9) - 4) * DAY;
			struct own_file file = { date * NSEC_PER_SEC,
						 (CHRISTMAS - age) * NSEC_PER_SEC };

			file_pattern_expand(&pattern, (struct window_name){ .time = date },
					    names[i]);
			make_file(names[i], 10, CHRISTMAS - date);
			require(!vector_push(&history.files, file));
		}
		prune_after(&history, "{time}", limits[round % ARRAY_SIZE(limits)]);
		for (size_t i = 0; i < MAX_FILES; i++)
			assert_int_equal(!unlink(names[i]), i >= MAX_FILES - kept);
		vector_deinit(&history.files);
	}
}

static int write_text(FILE *stream, const void *text)
{
	return fputs(text, stream) < 0 ? -errno : 0;
}

TEST(a_name_that_is_taken_is_passed_over)
{
	struct file_pattern numbered = parsed("w%d"), timed = parsed("{time}");
	struct window_name window = { 9, CHRISTMAS };
	uint64_t last;
	char text[8];

	make_file("w9", 0, 0);
	make_file("20261225T031200Z", 0, 0);
	require(!symlink("nowhere", "w10") && !archive_inspect(&numbered, &last));
	assert_int_equal(last, 9);

	require(!archive_add(&numbered, &window, write_text, "new"));
	require(!archive_add(&timed, &window, write_text, "new"));
	assert_folder_holds("20261225T031200Z 20261225T031201Z w10 w11 w9");
	require(!read_text(text, sizeof(text), "w11"));
	assert_string_equal(text, "new");
}

static int lose_the_race(FILE *stream, const void *rival)
{
	if (access(rival, F_OK))
		make_file(rival, 0, 0);
	return write_text(stream, "new");
}

TEST(a_file_that_appears_during_the_write_is_not_replaced)
{
	struct file_pattern pattern = parsed("w%d");
	struct stat status;

	require(!archive_add(&pattern, &(struct window_name){ .sequence = 1 }, lose_the_race,
			     "w1"));
	assert_folder_holds("w1 w2");
	assert_true(!stat("w1", &status) && !status.st_size);
}

static int die_halfway(FILE *stream, const void *text)
{
	return write_text(stream, text) ?: fflush(stream) ?: raise(SIGKILL);
}

TEST(a_kill_during_the_write_leaves_no_window)
{
	struct file_pattern pattern = parsed("w%d");
	pid_t writer = fork();
	int status;

	if (!writer)
		_exit(archive_add(&pattern, &(struct window_name){ .sequence = 1 }, die_halfway,
				  "half"));
	require(waitpid(writer, &status, 0) == writer && WIFSIGNALED(status));
	assert_int_not_equal(access("w1", F_OK), 0);
}

RUN_TESTS(T(patterns_expand), T(a_host_name_stays_one_name),
	  T(only_names_that_the_pattern_gives_match), T(any_pattern_finds_its_own_names),
	  IN_FOLDER(each_limit_removes_the_oldest),
	  IN_FOLDER(pruning_touches_nothing_but_own_files),
	  IN_FOLDER(the_last_written_stay_whatever_the_clock_said),
	  IN_FOLDER(a_name_that_is_taken_is_passed_over),
	  IN_FOLDER(a_file_that_appears_during_the_write_is_not_replaced),
	  IN_FOLDER(a_kill_during_the_write_leaves_no_window))
