// SPDX-License-Identifier: BSD-2-Clause
#include <linux/perf_event.h>
#include <sys/sysmacros.h>

#include "tests/unit/unit.h"
#include "user/process/processes.h"

/* Beyond any real pid, so that /proc has nothing to say. */
#define PARENT 5000000
#define CHILD  5000001

TEST(mapping_set_agrees_with_a_table_of_pages)
{
	CLEANUP(mapping_set_deinit) mapping_set set = {};
	struct {
		uint64_t inode, offset;
	} pages[200] = {};

	for (uint64_t inode = 1; inode < 5000; inode++) {
		uint64_t start = random_below(170), end = start + 1 + random_below(30);
		struct mapping new = { start, end, random_below(1000),
				       backing_create("", 0, inode, 0) };
		bool add = random_below(4);

		require(!(add ? mapping_set_add(&set, &new) :
				mapping_set_remove(&set, start, end)));
		backing_release(new.backing);
		for (uint64_t page = 0; page < ARRAY_SIZE(pages); page++) {
			const struct mapping *found = mapping_set_find(&set, page);

			if (page >= start && page < end) {
				pages[page].inode = add ? inode : 0;
				pages[page].offset = new.offset + page - start;
			}
			assert_int_equal(found ? found->backing->inode : 0, pages[page].inode);
			assert_true(!found ||
				    found->offset + page - found->start == pages[page].offset);
		}
	}
}

static void add_at_random(mapping_set *set, mapping_set *also, uint64_t inode)
{
	uint64_t start = random_below(170);
	struct mapping new = { start, start + 1 + random_below(30), random_below(1000),
			       backing_create("", 0, inode, 0) };

	require(!mapping_set_add(set, &new) && !mapping_set_add(also, &new));
	backing_release(new.backing);
}

TEST(overlay_is_the_same_as_adding_one_by_one)
{
	for (int round = 0; round < 2000; round++) {
		CLEANUP(mapping_set_deinit) mapping_set below = {};
		CLEANUP(mapping_set_deinit) mapping_set top = {};
		CLEANUP(mapping_set_deinit) mapping_set all = {};

		for (uint64_t i = random_below(12); i; i--)
			add_at_random(&below, &all, i);
		for (uint64_t i = random_below(12); i; i--)
			add_at_random(&top, &all, 100 + i);
		require(!mapping_set_overlay(&below, &top));
		assert_int_equal(below.count, all.count);
		if (all.count)
			assert_memory_equal(below.items, all.items, all.count * sizeof(*all.items));
	}
}

static int no_events(void *context)
{
	(void)context;
	return 0;
}

static void happen(struct processes *processes, uint64_t time, int kind, uint32_t pid,
		   uint32_t parent)
{
	require(!processes_queue(processes,
				 &(struct process_event){ kind, time, pid, parent, {} }));
}

static void map(struct processes *processes, uint64_t time, uint32_t pid, uint64_t address,
		const char *path)
{
	struct mapping mapping = { address, address + 1, 0, backing_create(path, 0, 1, time) };

	require(!processes_queue(processes,
				 &(struct process_event){ PROC_MAP, time, pid, 0, mapping }));
}

static const char *path_at(struct processes *processes, uint64_t time, uint32_t pid,
			   uint64_t address)
{
	const struct mapping *mapping;

	require(!processes_advance(processes, time));
	require(!processes_find(processes, pid, pid, address, &mapping));
	return mapping ? mapping->backing->path : "nothing";
}

TEST(a_process_is_seen_as_it_was_when_it_was_sampled)
{
	struct processes *processes = processes_create(no_events, NULL);

	/* As two CPUs would deliver them, all before the first sample is looked at. */
	happen(processes, 30, PROC_FORK, CHILD, PARENT);
	happen(processes, 50, PROC_EXEC, CHILD, 0);
	map(processes, 60, CHILD, 0x1000, "second");
	happen(processes, 70, PROC_EXIT, CHILD, 0);
	happen(processes, 10, PROC_EXEC, PARENT, 0);
	map(processes, 20, PARENT, 0x1000, "first");
	map(processes, 35, PARENT, 0x1000, "reloaded");
	happen(processes, 80, PROC_FORK, CHILD, PARENT);
	happen(processes, 90, PROC_LOST, 0, 0);

	assert_string_equal(path_at(processes, 40, CHILD, 0x1000), "first");
	assert_string_equal(path_at(processes, 55, CHILD, 0x1000), "nothing");
	assert_string_equal(path_at(processes, 65, CHILD, 0x1000), "second");
	assert_string_equal(path_at(processes, 85, CHILD, 0x1000), "reloaded");
	assert_string_equal(path_at(processes, 95, CHILD, 0x1000), "nothing");
	processes_destroy(processes);
}

TEST(a_process_that_has_just_ended_can_be_recalled)
{
	struct processes *processes = processes_create(no_events, NULL);

	for (uint32_t i = 0; i < 100; i++) {
		happen(processes, 10 * i + 1, PROC_EXEC, CHILD + i, 0);
		map(processes, 10 * i + 2, CHILD + i, 0x1000, i % 2 ? "odd" : "even");
		happen(processes, 10 * i + 3, PROC_EXIT, CHILD + i, 0);
	}
	happen(processes, 1000, PROC_FORK, CHILD + 99, PARENT);
	assert_string_equal(path_at(processes, 1000, CHILD + 96, 0x1000), "nothing");
	for (uint32_t i = 0; i < 100; i++)
		require(!processes_recall(processes, CHILD + i));

	assert_string_equal(path_at(processes, 1000, CHILD + 97, 0x1000), "odd");
	assert_string_equal(path_at(processes, 1000, CHILD + 98, 0x1000), "even");
	assert_string_equal(path_at(processes, 1000, CHILD + 99, 0x1000), "nothing");
	assert_string_equal(path_at(processes, 1000, CHILD, 0x1000), "nothing");
	processes_sweep(processes);
	assert_string_equal(path_at(processes, 1000, CHILD + 98, 0x1000), "nothing");
	processes_destroy(processes);
}

TEST(proc_is_believed_only_where_nothing_has_changed_since)
{
	uint64_t ours = (uintptr_t)no_events;
	struct processes *processes = processes_create(no_events, NULL);

	happen(processes, 10, PROC_FORK, CHILD, getpid());
	map(processes, 30, getpid(), ours, "later");

	assert_string_equal(path_at(processes, 20, getpid(), ours), "nothing");
	assert_non_null(strstr(path_at(processes, 20, getpid(), ours + 1), "test_processes"));

	/* The child is gone, but it had what its parent has. */
	assert_non_null(strstr(path_at(processes, 20, CHILD, ours + 1), "test_processes"));
	processes_destroy(processes);
}

static void note(struct processes *processes, uint64_t time, uint32_t pid, uint64_t address,
		 const char *path)
{
	struct mapping mapping = { address, address + 1, 0, backing_create(path, 1, 1, time) };

	require(!processes_advance(processes, time) && !processes_note(processes, pid, &mapping));
	backing_release(mapping.backing);
}

TEST(a_sweep_holds_until_the_next_or_an_exec_and_a_refresh_replaces_it)
{
	uint64_t ours = (uintptr_t)no_events;
	struct processes *processes = processes_create(no_events, NULL);

	happen(processes, 10, PROC_EXEC, CHILD, 0);
	happen(processes, 40, PROC_EXEC, CHILD, 0);
	note(processes, 20, CHILD, 0x1000, "first");
	assert_string_equal(path_at(processes, 20, CHILD, 0x1000), "first");
	note(processes, 30, CHILD, 0x1000, "second");

	/* /proc has nothing on a process that has ended, so the sweeps stand. */
	require(!processes_refresh(processes, CHILD, CHILD, 30));
	assert_string_equal(path_at(processes, 30, CHILD, 0x1000), "second");
	assert_string_equal(path_at(processes, 40, CHILD, 0x1000), "nothing");

	note(processes, 50, getpid(), ours, "stale");
	require(!processes_refresh(processes, getpid(), getpid(), 50));
	assert_non_null(strstr(path_at(processes, 50, getpid(), ours), "test_processes"));

	/* The last reading is later than this time, so it is not repeated. */
	note(processes, 60, getpid(), ours, "newer");
	require(!processes_refresh(processes, getpid(), getpid(), 60));
	assert_string_equal(path_at(processes, 60, getpid(), ours), "newer");
	processes_destroy(processes);
}

TEST(side_band_records_are_parsed_or_ignored)
{
	const struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t address, length, offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char path[8];
		uint64_t time;
	} record = { { PERF_RECORD_MMAP2, 0, sizeof(record) },
		     7,
		     8,
		     0x1000,
		     0x2000,
		     0x3000,
		     254,
		     1,
		     99,
		     0,
		     5,
		     2,
		     "/bin/sh",
		     1234 };
	struct process_event event;

	require(!side_band_parse(&record, sizeof(record), &event) && event.kind == PROC_MAP);
	assert_true(event.pid == 7 && event.time == 1234);
	assert_true(event.mapping.end == 0x3000 && event.mapping.offset == 0x3000);
	assert_true(event.mapping.backing->device == makedev(254, 1) &&
		    event.mapping.backing->inode == 99);
	assert_string_equal(event.mapping.backing->path, "/bin/sh");
	backing_release(event.mapping.backing);

	for (size_t size = 0; size < sizeof(record); size++)
		assert_true(!side_band_parse(&record, size, &event) && event.kind == PROC_NONE);
}

RUN_TESTS(T(a_process_that_has_just_ended_can_be_recalled),
	  T(overlay_is_the_same_as_adding_one_by_one), T(mapping_set_agrees_with_a_table_of_pages),
	  T(a_process_is_seen_as_it_was_when_it_was_sampled),
	  T(proc_is_believed_only_where_nothing_has_changed_since),
	  T(a_sweep_holds_until_the_next_or_an_exec_and_a_refresh_replaces_it),
	  T(side_band_records_are_parsed_or_ignored))
