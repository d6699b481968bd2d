// SPDX-License-Identifier: BSD-2-Clause
/*
 * Gets ready for the runtimes that the target is seen to run, before the first sample.
 *
 * An interpreter's stack cannot be read after the fact, so a sample has none until the kernel has
 * the interpreter's BPF program and the facts about its file. Programs' names are all that there is
 * to go by here. A runtime that they do not show is met at its first sample.
 *
 * In --mode heap, a command can take more samples in its first milliseconds than there is room for
 * as snapshots. So its small files get all their unwind tables beforehand.
 */
#include <poll.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "user/capture/capture_state.h"
#include "user/capture/target/filter_guess.h"

/* A machine can have many idle interpreters, and each file costs some milliseconds. */
#define MAX_PROGRAMS 16

/* A file on a stalled mount takes longer, and must not hold up the sampling of all others. */
#define MAX_WAIT NSEC_PER_SEC

/* Each chunk's table costs about a millisecond. */
#define MAX_EARLY_FILE	 (8 * MIB)
#define MAX_EARLY_CHUNKS 256

/* The same path can be another file in each container. */
static uint64_t read_program(uint32_t pid, uint32_t *runtimes)
{
	char link[32], text[PATH_MAX + 32] = "";

	snprintf(link, sizeof(link), "/proc/%u/exe", pid);

	ssize_t length = readlink(link, text, PATH_MAX - 1);

	*runtimes = runtimes_of_program(text);
	if (!*runtimes)
		return 0;
	snprintf(link, sizeof(link), "/proc/%u/ns/mnt", pid);
	if (readlink(link, text + length, sizeof(text) - length - 1) < 0)
		text[length] = '\0';
	return XXH3_64bits(text, strlen(text)) >> 1;
}

int preload_programs(struct capture *capture)
{
	const struct capture_options *options = capture->collecting.options;
	CLEANUP(hashmap_deinit) struct hashmap programs = {};
	AUTO_VECTOR id_list pids = {};
	uint32_t wanted = options->command ? runtimes_of_program(options->command) : 0;

	if (!sampler_has_runtimes(capture->sampler))
		return 0;
	if (!options->target.descendants && list_processes(&pids))
		return -ENOMEM;
	vector_for_each(pid, &pids) {
		uint32_t runtimes;
		uint64_t program = read_program(*pid, &runtimes);

		if (!runtimes || hashmap_find(&programs, program) ||
		    !filter_guess(&capture->filter, *pid))
			continue;
		wanted |= runtimes;
		if (hashmap_put(&programs, program, true) ||
		    (has_interpreter(runtimes) && capture->preloaded_pids.count < MAX_PROGRAMS &&
		     vector_push(&capture->preloaded_pids, *pid)))
			return -ENOMEM;
	}
	runtime_loader_load(&capture->loader, wanted);
	return 0;
}

/* Asks for the tables of the first @size bytes of @mapping, or for one if it is an interpreter's.
 */
static int probe_file(struct capture *capture, uint32_t pid, const struct mapping *mapping,
		      uint64_t size)
{
	struct files *files = capture->tools.files;

	if (!size && !has_interpreter(runtimes_of_program(mapping->backing->path)))
		return 0;

	struct found_file found =
		open_mapped(&(struct mapped_file){ .mapping = *mapping, .tid = pid });
	int id = found.fd < 0 ? 0 : files_add(files, mapping->backing, found);

	if (id <= 0)
		return id;
	mapping->backing->file = id;
	drain_publish_early(capture, id, (struct file_user){ pid, mapping->start });
	for (uint64_t done = 0; done < MAX(size, 1); done += CHUNK_SIZE)
		table_builder_ask(capture->tools.reader, frame_in_file(id, mapping->offset + done));
	return 0;
}

static int probe_process(struct capture *capture, uint32_t pid)
{
	CLEANUP(mapping_set_deinit) mapping_set mappings = {};
	int err = processes_copy(capture->tools.processes, pid, pid, &mappings);

	vector_for_each(mapping, &mappings)
		err = err ?: probe_file(capture, pid, mapping, 0);
	return err;
}

/* No process maps the command's files yet, so each is looked up as one of our own would be. */
static int probe_path(struct capture *capture, const char *path, uint64_t *room)
{
	AUTO_CLOSE int fd = open_cached(-1, path);
	struct file_status status;

	if (fd < 0 || file_status(fd, &status))
		return 0;

	uint64_t size = status.key.size <= MIN(*room, MAX_EARLY_FILE) ? status.key.size : 0;
	struct backing *backing = backing_create(path, status.key.device, status.key.inode, 0);
	int err = backing ? probe_file(capture, getpid(), &(struct mapping){ .backing = backing },
				       size) :
			    -ENOMEM;

	*room -= size;
	backing_release(backing);
	return err;
}

int preload_files(struct capture *capture)
{
	struct snapshot_tools *tools = &capture->tools;
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + MAX_WAIT, now;
	uint64_t room = capture->heap ? MAX_EARLY_CHUNKS * CHUNK_SIZE : 0;
	int err = processes_advance(tools->processes, kernel_clock_ns());

	vector_for_each(pid, &capture->preloaded_pids)
		err = err ?: probe_process(capture, *pid);
	vector_for_each(path, &capture->collecting.options->command_files)
		err = err ?: probe_path(capture, *path, &room);
	err = err ?: snapshots_poll(tools);
	while (!err && table_builder_is_busy(tools->reader) &&
	       (now = clock_ns(CLOCK_MONOTONIC)) < deadline) {
		poll(&(struct pollfd){ table_builder_fd(tools->reader), POLLIN, 0 }, 1,
		     (int)howmany(deadline - now, NSEC_PER_MSEC));
		err = snapshots_poll(tools);
	}
	return err;
}
