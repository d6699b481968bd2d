// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/copier.h"

#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/os/capability.h"
#include "base/text.h"
#include "base/util.h"
#include "symbolize/debug_file.h"

/* For one file of some tens of megabytes, from a cold disk. */
#define MAX_TIME   (10 * NSEC_PER_SEC)
#define MAX_MEMORY (64 * MIB)

/* Smaller sections of code and data are always copied. PLTs, which have names, are among them. */
#define MIN_OMITTED_SIZE (64 * KIB)

/* Requests to the broker. The last two apply to the file that it has opened last. */
enum {
	OPEN_FILE = SIDE_FIRST_FREE_KIND,
	COPY_RANGE,  /* the struct range in ->data */
	FINISH_COPY, /* ->index has the enum copy_extent */
};

struct range {
	uint64_t start, size;
};

/* The broker's state. */
static struct {
	int file, debug, copy;
	struct file_status source; /* of ->debug if there is one, and else of ->file */
} at_work = { .file = -1, .debug = -1, .copy = -1 };

int copy_range(int source, int copy, off_t start, off_t end)
{
	if (lseek(copy, start, SEEK_SET) < 0)
		return -errno;
	while (start < end)
		if (sendfile(copy, source, &start, end - start) <= 0)
			return -EIO;
	return 0;
}

static int source_fd(void)
{
	return at_work.debug >= 0 ? at_work.debug : at_work.file;
}

/* Takes over @fd as *@source, and returns a duplicate for the worker. */
static int begin_copy(int *source, int fd)
{
	if (fd < 0)
		return fd;
	cleanup_close(source);
	cleanup_close(&at_work.copy);
	*source = fd;
	at_work.copy = memfd_create("copy", MFD_CLOEXEC);
	file_status(source_fd(), &at_work.source);
	return broker_copy(fd);
}

static int serve_range(struct copy_request *request, const struct broker_message *message)
{
	uint64_t size = at_work.source.key.size;
	struct range range;

	memcpy(&range, message->data, sizeof(range));
	if (range.start > size || range.size > size - range.start || range.size > request->room)
		return -ENOSPC;

	/* A debug file elsewhere does not go with the file's mount. */
	if (at_work.debug >= 0 && at_work.source.key.device != request->file.key.device)
		return -EXDEV;
	request->room -= range.size;
	return copy_range(source_fd(), at_work.copy, (off_t)range.start,
			  (off_t)(range.start + range.size));
}

static int finish_copy(enum copy_extent extent)
{
	AUTO_CLOSE int copy = take_fd(&at_work.copy);
	struct file_ref original = { .key = at_work.source.key,
				     .modified = at_work.source.modified };
	bool is_good = extent && !ftruncate(copy, (off_t)original.key.size) &&
		       file_ref_is_intact(&original, source_fd());

	return broker_notify(is_good ? copy : -1);
}

static struct debug_search search_for(const struct file_ref *file)
{
	return (struct debug_search){ .path = file->path,
				      .root = file->root,
				      .is_copy = file->is_copy,
				      .owner = file->owner,
				      .group = file->group };
}

static int serve(void *context, struct broker_message *message)
{
	static struct debug_place place;
	struct copy_request *request = ((struct worker_request *)context)->data;
	struct debug_search search = search_for(&request->file);
	struct side_files side = { at_work.file, &search, &place };

	if (!capabilities_confine(true))
		return -errno;
	switch (message->kind) {
	case OPEN_FILE:
		return begin_copy(&at_work.file, file_ref_open(&request->file));
	case SIDE_DEBUG_BY_ID:
	case SIDE_DEBUG_BY_LINK:
		return begin_copy(&at_work.debug, side_file_serve(&side, message));
	case COPY_RANGE:
		return serve_range(request, message) ?: BROKER_DONE;
	case FINISH_COPY:
		return finish_copy(message->index) ?: BROKER_DONE;
	default:
		return -EINVAL;
	}
}

/* The least extent that includes @section. */
static enum copy_extent extent_of(const struct elf_section *section)
{
	const char *name = section->name;

	if (starts_with(name, ".eh_frame") || ends_with(name, "debug_frame") ||
	    ends_with(name, ".gopclntab") || !strcmp(name, ".gnu_debugdata"))
		return COPY_SYMBOLS;
	if (starts_with(name, ".debug_") || starts_with(name, ".zdebug_"))
		return COPY_WHOLE;
	if (section->header.sh_type == SHT_PROGBITS && section->header.sh_size >= MIN_OMITTED_SIZE)
		return COPY_CODE;
	return COPY_SYMBOLS;
}

typedef VECTOR(struct range) range_list;

/*
 * Lists the parts of @elf that @extent needs. Returns their total size, or UINT64_MAX on failure.
 */
static uint64_t list_ranges(const struct elf_file *elf, uint64_t file_size, enum copy_extent extent,
			    range_list *ranges)
{
	const GElf_Ehdr *header = &elf->header;
	const struct range whole = { 0, file_size };
	const struct range headers[] = {
		{ 0, header->e_ehsize },
		{ header->e_phoff, elf->segments.count * header->e_phentsize },
		{ header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize },
	};
	uint64_t total = 0;

	if (extent == COPY_WHOLE)
		return vector_assign(ranges, &whole, 1) ? UINT64_MAX : file_size;
	if (!header->e_shnum || vector_assign(ranges, headers, ARRAY_SIZE(headers)))
		return UINT64_MAX;
	vector_for_each(section, &elf->sections) {
		struct range range = { section->header.sh_offset, section->header.sh_size };

		if (section->header.sh_type != SHT_NOBITS && extent_of(section) <= extent &&
		    vector_push(ranges, range))
			return UINT64_MAX;
	}
	vector_for_each(range, ranges)
		total += range->size;
	return total;
}

/*
 * Copies as much as fits in half of the room, so that some is left for the next file. Only the
 * symbols may take all of it.
 */
static enum copy_extent copy_ranges(struct copy_request *request, const struct elf_file *elf)
{
	struct broker_message message = { .kind = COPY_RANGE };
	enum copy_extent extent = COPY_WHOLE;
	AUTO_VECTOR range_list ranges = {};
	off_t file_size = lseek(elf->fd, 0, SEEK_END);
	uint64_t size;

	while ((size = list_ranges(elf, file_size, extent, &ranges)) > request->room / 2 &&
	       extent > COPY_SYMBOLS)
		extent--;
	if (size > request->room)
		return COPY_NONE;
	request->room -= size;
	vector_for_each(range, &ranges) {
		memcpy(message.data, range, sizeof(*range));
		if (broker_ask(NULL, NULL, &message) != BROKER_DONE)
			return COPY_NONE;
	}
	return extent;
}

/* Adds one notice to the result, and the copy's extent to @reply. @elf may be NULL. */
static int copy_elf(struct copy_request *request, const struct elf_file *elf, char_vector *reply)
{
	enum copy_extent extent = elf ? copy_ranges(request, elf) : COPY_NONE;

	broker_ask(NULL, NULL, &(struct broker_message){ FINISH_COPY, .index = extent });
	return vector_push(reply, (char)extent);
}

/* Nothing is freed, since the process ends with this request. */
static int copy_files(struct worker_request *order, char_vector *reply)
{
	struct copy_request *request = order->data;
	int fd = broker_ask(NULL, NULL, &(struct broker_message){ .kind = OPEN_FILE });
	struct debug_search search = search_for(&request->file);
	struct debug_place place = {};
	struct elf_file *elf;

	if (fd < 0 || elf_file_open(fd, &elf))
		return 0;
	return copy_elf(request, request->is_debug_file_only ? NULL : elf, reply) ?:
		       copy_elf(request, debug_file_open(elf, &search, &place), reply);
}

const struct worker_type copier_type = { .work = copy_files, .broker = serve, .max_reply = 2 };

void copier_start(struct worker_pool *pool, struct copy_request *request)
{
	/* The broker parses nothing, so it checks the file's times and not its fingerprint. */
	request->file.fingerprint = 0;
	worker_pool_submit(pool, &(struct worker_request){
					 .data = request,
					 .size = sizeof(*request),
					 .fds = { request->file.path_fd, request->file.root },
					 .timeout = MAX_TIME,
					 .max_memory = MAX_MEMORY });
}

/*
 * A worker that has failed after making a copy has not told us its extent, so we assume the least.
 */
static struct copy take_copy(struct worker_result *result, size_t index)
{
	int extent = index < result->reply.count ? result->reply.items[index] : COPY_SYMBOLS;
	struct stat status;

	if (fstat(result->fds[index], &status) || extent < COPY_SYMBOLS || extent > COPY_WHOLE)
		return (struct copy){};
	return (struct copy){ take_fd(&result->fds[index]), extent, status.st_blocks * S_BLKSIZE };
}

bool copier_take(struct worker_pool *pool, struct copy *file, struct copy *debug)
{
	struct worker_result result;

	if (!worker_pool_take(pool, &result))
		return false;
	*file = take_copy(&result, 0);
	*debug = take_copy(&result, 1);
	worker_result_deinit(&result);
	return true;
}
