// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/runtime_files.h"

#include "base/log.h"
#include "base/util.h"

/*
 * Distinct stacks in its loop after which an interpreter that has never given a frame is dropped.
 */
#define MAX_FAILURES 8

void runtime_files_deinit(struct runtime_files *files)
{
	hashmap_for_each(entry, &files->by_id)
		free(entry->pointer);
	hashmap_deinit(&files->by_id);
}

void runtime_files_probe(const struct elf_file *elf, struct unwind_data *functions,
			 struct runtime_probe *probe)
{
	for_each_runtime(number) {
		if (registry[number]->probe_file)
			registry[number]->probe_file(elf, functions, &probe->probe);
		if (probe->probe.verdict != PROBE_UNRELATED) {
			probe->runtime = number;
			return;
		}
	}
}

struct file_range runtime_files_fiber_entry(const struct elf_file *elf)
{
	struct file_range entry = {};

	for_each_runtime(number)
		if (!entry.size && registry[number]->find_fiber_entry)
			entry = registry[number]->find_fiber_entry(elf);
	return entry;
}

void runtime_files_junctions(const struct elf_file *elf, struct unwind_data *functions,
			     struct junctions *junctions)
{
	for_each_runtime(number)
		if (!junctions->count && registry[number]->find_junctions)
			registry[number]->find_junctions(elf, functions, junctions);
}

static void warn(uint32_t runtime, const char *path, const char *start, const char *reason)
{
	log_warning_once_per(path, "no %s frames for %s, only native ones: %s%s",
			     registry[runtime]->title, path, start, reason);
}

void runtime_files_warn(uint32_t runtime, const char *path, enum probe_verdict verdict)
{
	bool is_version = verdict == PROBE_OTHER_VERSION;
	const char *what =
		is_version ? registry[runtime]->known_versions : registry[runtime]->other_builds;

	if (what)
		warn(runtime, path, is_version ? "it is not " : "it is ", what);
}

void runtime_files_warn_denied(uint32_t runtime, const char *path)
{
	warn(runtime, path, "they need ", "CAP_SYS_PTRACE, to read the process's memory");
}

static void forget_in_kernel(const struct runtime_files *files, const struct runtime_file *file)
{
	files->kernel->set_interpreter(files->kernel->context, file->id, NULL);
}

static void forget_stalest(struct runtime_files *files)
{
	struct runtime_file *stalest = NULL;

	hashmap_for_each(entry, &files->by_id) {
		struct runtime_file *file = entry->pointer;

		stalest = stalest && stalest->last_use < file->last_use ? stalest : file;
	}
	if (!stalest)
		return;
	forget_in_kernel(files, stalest);
	hashmap_remove(&files->by_id, stalest->id);
	free(stalest);
}

static int add(struct runtime_files *files, uint32_t id, const char *path,
	       const struct runtime_probe *found)
{
	const struct runtime_kernel *kernel = files->kernel;
	AUTO_FREE struct runtime_file *new = malloc(sizeof(*new) + strlen(path) + 1);

	if (files->by_id.count == MAX_INTERPRETER_FILES)
		forget_stalest(files);
	if (!new || hashmap_put_pointer(&files->by_id, id, new))
		return -ENOMEM;
	*new = (struct runtime_file){ id, found->runtime, found->probe, .last_use = ++files->uses };
	if (!registry[found->runtime]->interpreter)
		memset(new->probe.loop, 0, sizeof(new->probe.loop));
	stpcpy(TAKE(new)->path, path);
	if (!registry[found->runtime]->interpreter)
		return 0;
	kernel->load(kernel->context, found->runtime);
	kernel->set_interpreter(kernel->context, id,
				&(struct interpreter_entry){ found->runtime,
							     found->probe.loop[0].offset,
							     found->probe.facts });
	return 0;
}

int runtime_files_add(struct runtime_files *files, uint32_t id, const char *path,
		      const struct runtime_probe *probe)
{
	const struct runtime *runtime =
		probe->runtime <= MAX_RUNTIMES ? registry[probe->runtime] : NULL;

	if (!runtime || !runtime->probe_file || hashmap_find(&files->by_id, id))
		return 0;
	if (probe->probe.verdict != PROBE_READABLE)
		runtime_files_warn(probe->runtime, path, probe->probe.verdict);
	else if (runtime->interpreter && !files->kernel->has_runtimes)
		warn(probe->runtime, path, "they need ",
		     "Linux 5.17, RHEL 9.2 or later (6.0 on arm64), and --unwind auto or tables");
	else
		return add(files, id, path, probe);
	return 0;
}

struct runtime_file *runtime_files_find(struct runtime_files *files, uint32_t id)
{
	struct runtime_file *file = hashmap_get_pointer(&files->by_id, id);

	if (!file || file->failures >= MAX_FAILURES)
		return NULL;
	file->last_use = ++files->uses;
	return file;
}

void runtime_files_note_failure(struct runtime_files *files, struct runtime_file *file)
{
	if (file->has_worked || ++file->failures < MAX_FAILURES)
		return;
	forget_in_kernel(files, file);
	warn(file->runtime, file->path, "its structures are ", "not those of its version");
}
