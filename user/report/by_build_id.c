// SPDX-License-Identifier: BSD-2-Clause
#include "user/report/by_build_id.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "base/memory_stream.h"
#include "base/os/capability.h"
#include "base/shortage.h"
#include "base/text.h"
#include "base/util.h"
#include "symbolize/symbolize.h"
#include "user/profile/format/input.h"
#include "user/profile/format/pprof_write.h"

/* Code is mapped in pages of 4, 16 or 64 KiB. */
#define SMALLEST_PAGE (4 * KIB)
#define LARGEST_PAGE  (64 * KIB)

/*
 * Requests to the broker. Each opens the first candidate file at or after ->index, and returns its
 * index in ->index and its path in ->text. Later requests for side files refer to the file that was
 * opened last.
 */
enum {
	OPEN_BY_NAME = SIDE_FIRST_FREE_KIND, /* at the mapping's path, or in one of the folders */
	OPEN_BY_ID,
};

typedef VECTOR(char *) path_list;

struct find {
	struct elf_file *elf;
	char path[PATH_MAX];
};

static void add_path(path_list *paths, const char *folder, const char *name)
{
	char *path = format_text("%s%s%s", folder, *folder ? "/" : "", name);

	if (!path || vector_push(paths, path)) {
		shortage_note(-ENOMEM);
		free(path);
	}
}

static void add_folder(path_list *paths, const char *folder)
{
	DIR *entries = opendir(folder);

	if (!entries)
		return;
	for (const struct dirent *entry; (entry = readdir(entries));)
		add_path(paths, folder, entry->d_name);
	closedir(entries);
}

static void list_paths(const struct lookup_request *request, path_list *by_name, path_list *by_id)
{
	char name[BUILD_ID_TEXT_SIZE + 32];

	snprintf(name, sizeof(name), ".build-id/%.2s/%s.debug", request->build_id,
		 request->build_id + 2);
	add_path(by_name, "", request->path);
	vector_for_each(folder, request->folders) {
		add_folder(by_name, *folder);
		add_path(by_id, *folder, name);
	}
	add_path(by_id, SYSTEM_DEBUG_FOLDER, name);
}

static int open_next(const path_list *paths, uint32_t *index, const char **path)
{
	for (; *index < paths->count; ++*index) {
		int fd = open_regular(paths->items[*index]);

		if (fd >= 0) {
			*path = paths->items[*index];
			return fd;
		}
	}
	return -ENOENT;
}

static int serve(void *context, struct broker_message *message)
{
	static struct debug_search search = { .root = -1 };
	static struct debug_place place;
	static struct side_files files = { -1, &search, &place };
	static path_list by_name, by_id;
	const struct lookup_request *request = ((struct worker_request *)context)->data;

	if (!capabilities_confine(true))
		return -errno;
	if (message->kind != OPEN_BY_NAME && message->kind != OPEN_BY_ID)
		return side_file_serve(&files, message);
	if (!by_id.count)
		list_paths(request, &by_name, &by_id);
	search.folders = request->folders->items;
	search.folder_count = request->folders->count;
	cleanup_close(&files.profiled);
	files.profiled = open_next(message->kind == OPEN_BY_ID ? &by_id : &by_name, &message->index,
				   &search.path);
	if (files.profiled < 0)
		return files.profiled;
	snprintf(message->text, sizeof(message->text), "%s", search.path);
	return broker_copy(files.profiled);
}

/*
 * A program and its stripped copy have the same build id. Take the larger, which has more symbols.
 */
static bool find_largest(struct lookup_request *request, uint32_t kind, struct find *found)
{
	struct broker_message next = { .kind = kind }, best = { .kind = kind };
	off_t best_size = 0;

	for (int fd; (fd = broker_ask(NULL, NULL, &next)) >= 0; next.index++) {
		struct elf_file *elf = debug_file_if_id(fd, request->build_id);
		struct stat status;

		if (elf && !fstat(elf->fd, &status) && status.st_size > best_size) {
			best_size = status.st_size;
			best.index = next.index;
		}
		elf_file_close(elf);
	}
	if (!best_size)
		return false;
	found->elf = debug_file_if_id(broker_ask(NULL, NULL, &best), request->build_id);
	memcpy(found->path, best.text, sizeof(found->path));
	return found->elf;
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

static int look_up(struct lookup_request *request, const struct find *file, uint64_t start,
		   struct profile *answer)
{
	struct symbolizer_options options = { .search = { .path = file->path, .root = -1 } };
	struct symbolizer *symbolizer = NULL;
	int err = vector_push(&answer->sample_types, (struct profile_value_type){});

	for (size_t i = 0; !err && i < request->count; i++) {
		request->addresses[i].address += start - request->mapping->start;
		request->addresses[i].function_start += start - request->mapping->start;
		err = profile_add_location(answer) < 0 ? -ENOMEM : 0;
	}
	err = err ?: symbolizer_open(file->elf, &options, &symbolizer);
	err = err ?: symbolize(symbolizer, request->addresses, request->count, add_frames, answer);
	symbolizer_close(symbolizer);
	return err;
}

static int encode(const struct profile *profile, char **bytes, size_t *size)
{
	FILE *stream = memory_stream_open(bytes, size);
	int err = stream ? pprof_write(stream, profile) : -ENOMEM;

	return stream && fclose(stream) ? -ENOMEM : err;
}

static int run(struct worker_request *order, char_vector *reply)
{
	AUTO_PROFILE struct profile *answer = profile_create();
	struct lookup_request *request = order->data;
	AUTO_FREE char *bytes = NULL;
	struct find file = {};
	uint64_t start;
	size_t size = 0;
	int err = answer ? 0 : -ENOMEM;

	/* The program comes before a debug file, which the symbolizer then finds beside it. */
	bool is_found = find_largest(request, OPEN_BY_NAME, &file) ||
			find_largest(request, OPEN_BY_ID, &file);

	if (!err && is_found && place_mapping(file.elf, request->mapping, &start))
		err = look_up(request, &file, start, answer) ?: encode(answer, &bytes, &size);
	elf_file_close(file.elf);
	*reply = (char_vector){ TAKE(bytes), size, size };
	return err;
}

const struct worker_type lookup_worker = { run, serve, .max_reply = MAX_PROFILE_SIZE };
