// SPDX-License-Identifier: BSD-2-Clause
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>

#include "tests/unit/unit.h"
#include "user/process/files.h"

/* Of files and folders. A worker that closes them has others, which come and go. */
static int count_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	require(folder);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		char link[64] = "";

		count += readlinkat(dirfd(folder), entry->d_name, link, sizeof(link)) > 0 &&
			 link[0] == '/';
	}
	closedir(folder);
	return count;
}

static int new_file(void)
{
	int fd = memfd_create("code", 0);

	require(fd >= 0 && write(fd, "x", 1) == 1);
	return fd;
}

/* As the file of a process whose root is /etc. Holding that folder needs no privileges. */
static uint32_t add(struct files *files, int fd)
{
	struct backing *backing = backing_create("/code", 0, 1, 0);
	int id = files_add(files, backing,
			   (struct found_file){ dup(fd), open("/etc", O_PATH), getpid(), 0 });

	require(id >= 0);
	backing_release(backing);
	return id;
}

static int no_events(void *context)
{
	(void)context;
	return 0;
}

/* Process 7 maps the file that add() describes, or ends. */
static void tell(struct processes *processes, int kind, uint64_t time)
{
	struct process_event event = { kind, time, .pid = 7 };

	if (kind == PROC_MAP)
		event.mapping = (struct mapping){ 0, 4096, 0, backing_create("/code", 0, 1, time) };
	require(!processes_queue(processes, &event) && !processes_advance(processes, time));
}

TEST(file_is_held_until_its_user_is_gone_and_its_last_slice_named)
{
	struct files *files = files_create(16);
	AUTO_CLOSE int fd = new_file();
	int before = count_descriptors();
	struct processes *processes = processes_create(no_events, NULL);
	uint32_t id = add(files, fd);

	tell(processes, PROC_MAP, 1);
	files_pin(files, id, (struct file_user){ .pid = 7 });
	assert_int_equal(files_unpin(files, 0, processes), 0);
	assert_int_equal(files_release(files, 0), 0);
	assert_int_equal(files_unpin(files, 1, processes), 0);
	tell(processes, PROC_EXIT, 2);
	assert_int_equal(files_unpin(files, 2, processes), 1);
	assert_int_equal(files_release(files, 1), 0);
	files_need(files, id, 3);
	assert_int_equal(files_release(files, 2), 0);
	assert_int_equal(count_descriptors(), before + 2);

	assert_int_equal(files_release(files, 3), 1);
	assert_int_equal(count_descriptors(), before);
	assert_true(!files_is_held(files, id) && files_is_held(files, FILE_VDSO));
	assert_int_equal(add(files, fd), id);
	processes_destroy(processes);
	files_destroy(files);
}

TEST(endless_files_stop_taking_memory_and_get_ids_of_their_own)
{
	struct files *files = files_create(16);
	int before = count_descriptors();
	uint32_t first = 0, last = 0;
	size_t warm = 0;

	for (int slice = 0; slice < 200; slice++) {
		for (int i = 0; i < 50; i++) {
			AUTO_CLOSE int fd = new_file();
			uint32_t id = add(files, fd);

			assert_true(id > last);
			first = first ?: id;
			last = id;
			files_need(files, id, slice);
		}
		assert_true(count_descriptors() <= before + 16 + 1);
		assert_int_equal(files_release(files, slice), 50);
		warm = slice == 50 ? mallinfo2().uordblks : warm;
	}
	assert_int_equal(count_descriptors(), before);
	assert_true(mallinfo2().uordblks <= warm + 16 * KIB);

	struct file_ref forgotten;

	files_get(files, first, &forgotten);
	assert_true(forgotten.path_fd < 0 && !forgotten.key.size && !forgotten.path[0]);
	files_destroy(files);
}

TEST(stalled_device_gets_another_chance_once_its_files_are_released)
{
	struct files *files = files_create(16);
	AUTO_CLOSE int one = new_file();
	AUTO_CLOSE int other = new_file();
	AUTO_CLOSE int third = new_file();

	files_set_stalled(files, add(files, one));
	files_set_stalled(files, add(files, other));
	assert_true(files_is_stalled(files, add(files, third)));
	files_release(files, 0);
	assert_false(files_is_stalled(files, add(files, one)));
	files_destroy(files);
}

static uint32_t add_gone(struct files *files, const char *path)
{
	struct backing *backing = backing_create(path, 1, 7, 0);
	int id = files_add(files, backing, (struct found_file){ -ENOENT, .root = -1 });

	require(id >= 0);
	backing_release(backing);
	return id;
}

TEST(files_that_are_gone_keep_their_own_paths_when_an_inode_is_reused)
{
	struct files *files = files_create(16);
	uint32_t first = add_gone(files, "/first");
	struct file_ref ref;

	files_get(files, add_gone(files, "/second"), &ref);
	assert_string_equal(ref.path, "/second");
	assert_int_equal(add_gone(files, "/first"), first);
	files_destroy(files);
}

RUN_TESTS(T(file_is_held_until_its_user_is_gone_and_its_last_slice_named),
	  T(endless_files_stop_taking_memory_and_get_ids_of_their_own),
	  T(files_that_are_gone_keep_their_own_paths_when_an_inode_is_reused),
	  T(stalled_device_gets_another_chance_once_its_files_are_released))
