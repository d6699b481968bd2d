// SPDX-License-Identifier: BSD-2-Clause
/* Reads of a process's memory, which here is the test's own. */
#include <fcntl.h>
#include <sys/mman.h>

#include "tests/unit/unit.h"
#include "user/runtime/process_memory.h"

#define MAX_READ 1024

TEST(cached_reads_give_what_is_mapped_and_fail_in_a_hole)
{
	/* The area is larger than the cache, so blocks replace each other. */
	size_t page = (size_t)getpagesize(), size = 32 * page, hole = 5 * page;
	uint8_t *area =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	AUTO_CLOSE int fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	struct process_memory memory = { .fd = fd, .cache = &(struct memory_cache){} };
	static const uint8_t zeros[MAX_READ];
	uint8_t found[MAX_READ];

	require(area != MAP_FAILED && fd >= 0 && size > MAX_READ);
	for (size_t i = 0; i < size; i++)
		area[i] = random_below(256);
	munmap(area + hole, page);
	for (int round = 0; round < 20000; round++) {
		size_t length = 1 + random_below(round % 2 ? 16 : MAX_READ);
		size_t at = random_below(size - MAX_READ);
		bool is_mapped = at + length <= hole || at >= hole + page;

		assert_int_equal(process_memory_read(&memory, found, length, (uintptr_t)area + at),
				 is_mapped);
		assert_memory_equal(found, is_mapped ? area + at : zeros, length);
	}
	assert_false(process_memory_read(&memory, found, 1, 0));
	munmap(area, size);
}

TEST(only_a_read_without_a_cache_sees_a_change)
{
	static volatile uint64_t word = 1;
	AUTO_CLOSE int fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	struct process_memory cached = { .fd = fd, .cache = &(struct memory_cache){} };

	assert_int_equal(process_memory_word(&cached, (uintptr_t)&word), 1);
	word = 2;
	assert_int_equal(process_memory_word(&cached, (uintptr_t)&word), 1);
	assert_int_equal(
		process_memory_word(&(struct process_memory){ .fd = fd }, (uintptr_t)&word), 2);
}

TEST(last_block_of_the_address_space_is_not_taken_for_an_empty_entry)
{
	AUTO_CLOSE int fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	struct process_memory memory = { .fd = fd, .cache = &(struct memory_cache){} };
	uint8_t byte;

	assert_false(process_memory_read(&memory, &byte, 1, UINT64_MAX - 1));
}

RUN_TESTS(T(cached_reads_give_what_is_mapped_and_fail_in_a_hole),
	  T(only_a_read_without_a_cache_sees_a_change),
	  T(last_block_of_the_address_space_is_not_taken_for_an_empty_entry))
