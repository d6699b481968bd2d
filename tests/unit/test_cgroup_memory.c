// SPDX-License-Identifier: BSD-2-Clause
/* A machine has the memory controller in one hierarchy only, so these are trees of plain files. */
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/util.h"
#include "tests/unit/unit.h"
#include "user/process/cgroup_memory.h"

#define V1_NO_LIMIT "9223372036854771712\n"

static char top[] = "/tmp/stacktap-test-XXXXXX";

/* An @ in @text stands for the top of the tree. */
static void put(const char *name, const char *text)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", top, name);
	for (char *slash = path + strlen(top); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}

	AUTO_FCLOSE FILE *file = fopen(path, "we");

	require(file);
	for (; *text; text++)
		fputs(*text == '@' ? top : (char[]){ *text, 0 }, file);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

static void begin(const char *cgroups, const char *mounts)
{
	memset(top + strlen(top) - 6, 'X', 6);
	require(mkdtemp(top));
	put("cgroup", cgroups);
	put("mountinfo", mounts);
}

static void expect(uint64_t limit, uint64_t used)
{
	struct cgroup_memory memory;

	cgroup_memory_find(&memory, top);
	assert_int_equal(memory.limit, limit);
	assert_int_equal(limit ? cgroup_memory_used(&memory) : 0, used);
}

static void end(void)
{
	require(!nftw(top, remove_one, 8, FTW_DEPTH | FTW_PHYS));
}

TEST(v2_takes_the_lowest_of_max_and_high_among_the_ancestors)
{
	begin("0::/a/b:c\n", "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
			     "2 1 0:26 / @/fs rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
	put("memory.max", "1\n");
	put("fs/a/b:c/memory.max", "max\n");
	put("fs/a/b:c/memory.high", "max\n");
	expect(0, 0);
	put("fs/a/b:c/memory.max", "9000\n");
	put("fs/a/b:c/memory.stat", "anon 10\nfile 5000\nanon_thp 7\nshmem 2\n");
	expect(9000, 12);
	put("fs/a/memory.high", "8000\n");
	put("fs/a/memory.stat", "anon 100\nfile 5000\nshmem 20\n");
	expect(8000, 120);
	end();
}

TEST(container_has_its_limit_at_the_root_of_its_namespace)
{
	begin("0::/\n", "2 1 0:26 / @/fs ro - cgroup2 cgroup rw\n");
	put("fs/memory.max", "7000\n");
	expect(7000, 0);
	end();
}

TEST(v1_beside_v2_with_only_the_containers_part_mounted)
{
	begin("5:cpu:/other\n4:blkio,memory:/docker/12/job\n0::/docker/12\n",
	      "2 1 0:26 / @/unified rw - cgroup2 cgroup2 rw\n"
	      "3 1 0:27 / @/cpu rw - cgroup cgroup rw,cpu\n"
	      "4 1 0:28 /docker/1 @/wrong rw - cgroup cgroup rw,blkio,memory\n"
	      "5 1 0:28 /docker/12 @/memory rw - cgroup cgroup rw,blkio,memory\n");
	put("memory/job/memory.limit_in_bytes", V1_NO_LIMIT);
	put("memory/memory.limit_in_bytes", V1_NO_LIMIT);
	expect(0, 0);
	put("memory/memory.limit_in_bytes", "6000\n");
	put("memory/memory.stat", "rss 1\ntotal_rss_huge 9\ntotal_rss 30\ntotal_shmem 4\n");
	expect(6000, 34);
	end();
}

TEST(garbled_lists_give_no_limit)
{
	static const char *const pieces[] = { "0", ":",		  "memory",	"/", "\n",
					      " ", " - cgroup2 ", " - cgroup ", ",", "@/none" };

	for (int round = 0; round < 300; round++) {
		char texts[2][512] = {};

		for (int i = 0; i < 60; i++)
			stpcpy(strchr(texts[i % 2], 0), pieces[random_below(ARRAY_SIZE(pieces))]);
		begin(texts[0], texts[1]);
		expect(0, 0);
		end();
	}
}

RUN_TESTS(T(v2_takes_the_lowest_of_max_and_high_among_the_ancestors),
	  T(container_has_its_limit_at_the_root_of_its_namespace),
	  T(v1_beside_v2_with_only_the_containers_part_mounted), T(garbled_lists_give_no_limit))
