// SPDX-License-Identifier: BSD-2-Clause
/* Slices go through the naming queue and real workers. Their frames are in this very program. */
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "symbolize/symbolize.h"
#include "tests/unit/unit.h"
#include "user/capture/naming/naming.h"

#define FUNCTION(name)                                  \
	__attribute__((noinline)) static int name(void) \
	{                                               \
		return __LINE__;                        \
	}

FUNCTION(alpha)
FUNCTION(beta)
FUNCTION(delta)

static const struct {
	int (*code)(void);
	const char *name;
} functions[] = { { alpha, "alpha" }, { beta, "beta" }, { delta, "delta" } };

static struct capture_options options;
static struct collecting shared;
static struct bpf_code programs;
static struct naming_tools tools;
static struct naming *naming;
static int forks;

static void count_fork(void)
{
	forks++;
}

static int set_up(void **state)
{
	static bool counts_forks;

	(void)state;
	if (!counts_forks)
		counts_forks = !pthread_atfork(NULL, count_fork, NULL);
	options = (struct capture_options){ .frequency = DEFAULT_FREQUENCY,
					    .max_stacks = DEFAULT_MAX_STACKS,
					    .symbols = SYMBOLS_NAMES };
	shared = (struct collecting){ .options = &options, .max_kernel_depth = 1 };
	tools = (struct naming_tools){ .options = &options,
				       .files = files_create(16),
				       .runtimes = &shared.runtimes,
				       .programs = &programs,
				       .epoll = epoll_create1(EPOLL_CLOEXEC) };
	return naming_create(&tools, &naming);
}

static int tear_down(void **state)
{
	(void)state;
	naming_destroy(naming);
	files_destroy(tools.files);
	return close(tools.epoll);
}

/* Takes over @fd, which is negative for a file that could not be found. */
static uint32_t add_file(int fd)
{
	struct backing *backing = backing_create("/program", 0, 1, 0);
	int id = files_add(tools.files, backing, (struct found_file){ fd, -1, getpid(), 0 });

	require(id >= 0);
	backing_release(backing);
	return id;
}

static uint32_t add_copy_of_program(mode_t mode)
{
	char path[] = "/tmp/stacktap-test-XXXXXX";
	AUTO_CLOSE int program = open("/proc/self/exe", O_RDONLY);
	AUTO_CLOSE int copy = mkstemp(path);

	require(copy >= 0 && !unlink(path) && !fchmod(copy, mode));
	require(sendfile(copy, program, NULL, INT_MAX) > 0);
	return add_file(dup(copy));
}

/* Turns the address at @context into its offset in the program's file. */
static int find_offset(struct dl_phdr_info *program, size_t size, void *context)
{
	uint64_t *place = context, address = *place - program->dlpi_addr;

	(void)size;
	for (int i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			*place = address - segment->p_vaddr + segment->p_offset;
	}
	return 1;
}

static uint64_t offset_of(size_t function)
{
	uint64_t place = (uintptr_t)functions[function].code;

	dl_iterate_phdr(find_offset, &place);
	return place;
}

static void add_sample(struct collector *collector, uint32_t file, size_t function)
{
	uint64_t frame = frame_in_file(file, offset_of(function));
	struct raw_sample sample = { .task = &(struct task_record){},
				     .user_frames = &frame,
				     .user_depth = 1,
				     .weight.count = 1 };

	require(!collector_add(collector, &sample, false));
}

/* Cuts a slice with one sample. */
static void add_slice(uint32_t file, size_t function)
{
	struct collector collector;

	require(!collector_init(&collector, &shared, &options.labels));
	add_sample(&collector, file, function);
	naming_add(naming, &collector, true);
}

static bool poll_once(int first_open)
{
	int named = naming_poll(naming, first_open);

	require(named == 0 || (named == 1 && !naming_trim(naming)));
	return named;
}

/* It polls only when the descriptor says so, as a paused capture does. */
static struct capture_result next_slice(void)
{
	struct capture_result slice;

	while (!naming_take(naming, &slice)) {
		require(epoll_wait(tools.epoll, &(struct epoll_event){}, 1, 30000) == 1);
		poll_once(INT_MAX);
	}
	return slice;
}

static const char *leaf_name(const struct capture_result *slice, size_t sample)
{
	const struct profile *profile = slice->profile;
	uint32_t leaf = profile_sample(profile, sample).locations[0];

	return profile_string(profile,
			      profile_frame_name(profile, &profile->locations.items[leaf], 0));
}

static void expect_slice(const char *name)
{
	CLEANUP(capture_result_deinit) struct capture_result slice = next_slice();

	assert_string_equal(leaf_name(&slice, 0), name);
}

static void expect_unnamed_slice(size_t function)
{
	char name[64];

	snprintf(name, sizeof(name), "program+0x%x", (unsigned int)offset_of(function));
	expect_slice(name);
}

TEST(slices_come_out_in_order_with_their_names)
{
	uint32_t file = add_copy_of_program(0755);

	for (size_t i = 0; i < 10; i++)
		add_slice(file, i % ARRAY_SIZE(functions));
	for (int i = 0; i < 10; i++) {
		assert_int_equal(naming_backlog(naming), 10 - i);

		CLEANUP(capture_result_deinit) struct capture_result slice = next_slice();

		assert_int_equal(slice.slice, i);
		assert_string_equal(leaf_name(&slice, 0),
				    functions[i % ARRAY_SIZE(functions)].name);
	}
	assert_int_equal(epoll_wait(tools.epoll, &(struct epoll_event){}, 1, 0), 0);
}

TEST(a_slice_that_waits_for_snapshots_still_takes_samples)
{
	uint32_t file = add_copy_of_program(0755);

	add_slice(file, 0);
	assert_false(poll_once(0));
	assert_null(naming_collector(naming, 1));
	require(naming_collector(naming, 0));
	add_sample(naming_collector(naming, 0), file, 1);

	CLEANUP(capture_result_deinit) struct capture_result slice = next_slice();

	assert_string_equal(leaf_name(&slice, 0), "alpha");
	assert_string_equal(leaf_name(&slice, 1), "beta");
	assert_null(naming_collector(naming, 0));
}

TEST(the_oldest_slice_goes_without_names_when_half_of_the_backlog_is_waiting)
{
	uint32_t file = add_copy_of_program(0755);

	for (int waiting = 1; waiting <= CAPTURE_MAX_BACKLOG / 2; waiting++) {
		add_slice(file, 0);
		assert_int_equal(poll_once(0), waiting == CAPTURE_MAX_BACKLOG / 2);
	}
	expect_unnamed_slice(0);
	expect_slice("alpha");
}

TEST(the_slices_of_one_profile_never_give_up)
{
	uint32_t file = add_copy_of_program(0755);

	options.is_one_profile = true;
	for (int i = 0; i < CAPTURE_MAX_BACKLOG; i++) {
		add_slice(file, 0);
		assert_false(poll_once(0));
	}
	expect_slice("alpha");
}

TEST(a_file_that_is_gone_gives_offsets_and_is_counted_once)
{
	uint32_t file = add_file(-ENOENT);

	for (size_t i = 0; i < 2; i++) {
		add_slice(file, i);
		expect_unnamed_slice(i);
	}
	assert_int_equal(naming_unread_files(naming), 1);
}

/* Names one function in a slice of its own, and returns how many processes that has started. */
static int forks_to_name(uint32_t file, size_t function)
{
	forks = 0;
	add_slice(file, function);
	expect_slice(functions[function].name);
	return forks;
}

/* A worker and its broker are two forks. */
TEST(a_worker_is_kept_between_slices_for_files_that_only_one_user_can_write)
{
	uint32_t first = add_copy_of_program(0755), second = add_copy_of_program(0755);
	uint32_t anyones = add_copy_of_program(0777);

#ifdef __SANITIZE_ADDRESS__
	skip(); /* The sanitizer's memory makes every worker too large to keep. */
#endif
	assert_int_equal(forks_to_name(first, 0), 2);
	assert_int_equal(forks_to_name(first, 1), 0);
	assert_int_equal(forks_to_name(second, 0), 0);
	assert_int_equal(forks_to_name(anyones, 0), 2);
	assert_int_equal(forks_to_name(anyones, 1), 2);

	/* The cache has this name, and a worker that went a whole slice unused has been stopped. */
	assert_int_equal(forks_to_name(anyones, 1), 0);
	assert_int_equal(forks_to_name(first, 2), 2);
}

#define N(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

RUN_TESTS(N(slices_come_out_in_order_with_their_names),
	  N(a_slice_that_waits_for_snapshots_still_takes_samples),
	  N(the_oldest_slice_goes_without_names_when_half_of_the_backlog_is_waiting),
	  N(the_slices_of_one_profile_never_give_up),
	  N(a_file_that_is_gone_gives_offsets_and_is_counted_once),
	  N(a_worker_is_kept_between_slices_for_files_that_only_one_user_can_write))
