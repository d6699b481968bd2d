// SPDX-License-Identifier: BSD-2-Clause
#include "user/report/by_build_id.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "base/memory_stream.h"
#include "base/util.h"
#include "base/worker.h"
#include "symbolize/symbolize.h"
#include "user/profile/pprof_write.h"

/* Code is mapped in pages of 4, 16 or 64 KiB. */
#define SMALLEST_PAGE (4 * KIB)
#define LARGEST_PAGE  (64 * KIB)

struct find {
	struct elf_file *elf;
	off_t size;
	char path[PATH_MAX];
};

/* A program and its stripped copy have one build id. The larger says more. */
static void consider(struct find *best, const char *build_id, const char *folder, const char *name)
{
	struct find next;
	struct stat status;

	if (snprintf(next.path, sizeof(next.path), "%s%s%s", folder, *folder ? "/" : "", name) >=
	    PATH_MAX)
		return;
	next.elf = debug_file_if_id(open_regular(next.path), build_id);
	next.size = next.elf && !fstat(next.elf->fd, &status) ? status.st_size : 0;
	elf_file_close(next.size > best->size ? best->elf : next.elf);
	if (next.size > best->size)
		*best = next;
}

static void search_folder(struct find *best, const char *build_id, const char *folder)
{
	DIR *entries = opendir(folder);

	if (!entries)
		return;
	for (const struct dirent *entry; (entry = readdir(entries));)
		consider(best, build_id, folder, entry->d_name);
	closedir(entries);
}

/* The program itself comes before a debug file, which the symbolizer then finds beside it. */
static void find_file(const struct lookup_job *job, struct find *best)
{
	char by_id[BUILD_ID_TEXT_SIZE + 32];

	consider(best, job->build_id, "", job->path);
	vector_for_each(folder, job->folders)
		search_folder(best, job->build_id, *folder);
	snprintf(by_id, sizeof(by_id), ".build-id/%.2s/%s.debug", job->build_id, job->build_id + 2);
	vector_for_each(folder, job->folders)
		if (!best->elf)
			consider(best, job->build_id, *folder, by_id);
	if (!best->elf)
		consider(best, job->build_id, SYSTEM_DEBUG_FOLDER, by_id);
}

/* A debug file keeps the addresses and sizes of the segments, but not their offsets. */
static bool fits_pages(const GElf_Phdr *segment, const struct profile_mapping *mapping,
		       uint64_t *start)
{
	for (uint64_t page = SMALLEST_PAGE; page <= LARGEST_PAGE; page *= 4) {
		*start = segment->p_vaddr / page * page;
		if (roundup(segment->p_vaddr + segment->p_memsz, page) - *start ==
		    mapping->limit - mapping->start)
			return true;
	}
	return false;
}

/* Sets *@start to the ELF address at which the mapping starts, if that is certain. */
static bool place_mapping(const struct elf_file *elf, const struct profile_mapping *mapping,
			  uint64_t *start)
{
	size_t candidates = 0;

	*start = mapping->start;
	if (elf->header.e_type == ET_EXEC)
		return true;
	vector_for_each(segment, &elf->segments) {
		uint64_t by_pages;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		if (segment->p_vaddr == mapping->start) {
			*start = mapping->start;
			return true;
		}
		if (segment->p_filesz == segment->p_memsz) {
			if (segment->p_offset >=
				    mapping->offset + (mapping->limit - mapping->start) ||
			    segment->p_offset + segment->p_filesz <= mapping->offset)
				continue;
			*start = segment->p_vaddr - segment->p_offset + mapping->offset;
			candidates++;
		} else if (fits_pages(segment, mapping, &by_pages)) {
			*start = by_pages;
			candidates++;
		}
	}
	return candidates == 1;
}

static int add_frames(void *context, size_t index, const struct symbol_frame *frames, size_t count)
{
	int err = 0;

	for (size_t i = 0; !err && frames[count - 1].name && i < count; i++) {
		const struct source_frame *found = &frames[i].source;
		struct profile_source source = { frames[i].name, found->name ?: "", found->file,
						 found->line, found->start_line };

		err = profile_add_line(context, index, &source);
	}
	return err;
}

static int look_up(struct lookup_job *job, const struct find *file, uint64_t start,
		   struct profile *answer)
{
	struct symbolizer_options options = { .search = { file->path, -1, job->folders->items,
							  job->folders->count } };
	struct symbolizer *symbolizer = NULL;
	int err = vector_push(&answer->sample_types, (struct profile_value_type){});

	for (size_t i = 0; !err && i < job->count; i++) {
		job->addresses[i].address += start - job->mapping->start;
		job->addresses[i].function_start += start - job->mapping->start;
		err = profile_add_location(answer) < 0 ? -ENOMEM : 0;
	}
	err = err ?: symbolizer_open(file->elf, &options, &symbolizer);
	err = err ?: symbolize(symbolizer, job->addresses, job->count, add_frames, answer);
	symbolizer_close(symbolizer);
	return err;
}

static int encode(const struct profile *profile, char **bytes, size_t *size)
{
	FILE *stream = memory_stream_open(bytes, size);
	int err = stream ? pprof_write(stream, profile) : -ENOMEM;

	return stream && fclose(stream) ? -ENOMEM : err;
}

int lookup_job_run(void *context, int socket)
{
	AUTO_PROFILE struct profile *answer = profile_create();
	struct lookup_job *job = context;
	AUTO_FREE char *bytes = NULL;
	struct find file = {};
	uint64_t start;
	size_t size = 0;
	int err = answer ? 0 : -ENOMEM;

	find_file(job, &file);
	if (!err && file.elf && place_mapping(file.elf, job->mapping, &start))
		err = look_up(job, &file, start, answer) ?: encode(answer, &bytes, &size);
	elf_file_close(file.elf);
	err = err ?: socket_send(socket, &size, sizeof(size), -1);
	if (!err && size)
		err = socket_send(socket, bytes, size, -1);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}
