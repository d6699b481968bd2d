// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/naming/name_worker.h"

#include <errno.h>
#include <malloc.h>

#include "base/os/capability.h"
#include "base/util.h"
#include "user/unwind/describe.h"

/* The names in a gigabyte of DWARF come to far less. */
#define MAX_REPORT_SIZE (1024 * MIB)

enum {
	OPEN_PROFILED_FILE = SIDE_FIRST_FREE_KIND,
	NOTE_FILE_ANSWERED,
};

struct report {
	struct name_request *request;
	char_vector *bytes;
	char build_id[BUILD_ID_TEXT_SIZE];

	struct elf_file *elf;
	struct symbolizer *symbolizer;

	/* The frames in hand, which lie in one segment. */
	size_t first;
	const struct code_address *addresses;
};

static int put(struct report *report, const void *data, size_t size)
{
	return vector_splice(report->bytes, report->bytes->count, 0, data, size);
}

static int put_string(struct report *report, const char *text)
{
	return put(report, text ?: "", strlen(text ?: "") + 1);
}

static int on_frames(void *context, size_t index, const struct symbol_frame *frames, size_t count)
{
	struct report *report = context;

	for (const struct symbol_frame *frame = frames; frame < frames + count; frame++) {
		const struct source_frame *source = &frame->source;
		struct name_entry entry = {
			ENTRY_FRAME, .frame = { report->first + index, report->addresses[index],
						source->line, source->start_line }
		};

		if (put(report, &entry, sizeof(entry)) || put_string(report, frame->name) ||
		    put_string(report, source->name) || put_string(report, source->file))
			return -ENOMEM;
	}
	return 0;
}

static uint64_t offset_of(const struct report *report, size_t index)
{
	return frame_offset(report->request->frames[index] & ~FRAME_INNERMOST);
}

static bool is_innermost(const struct report *report, size_t index)
{
	return report->request->frames[index] & FRAME_INNERMOST;
}

static int report_segment(struct report *report, const GElf_Phdr *segment, size_t first,
			  size_t count)
{
	AUTO_FREE struct code_address *addresses = calloc(count + 1, sizeof(*addresses));
	AUTO_FREE uint64_t *starts = calloc(count + 1, sizeof(*starts));
	struct name_entry entry = {
		ENTRY_MAPPING, .mapping = { segment->p_vaddr, segment->p_vaddr + segment->p_filesz,
					    segment->p_offset }
	};

	if (!addresses || !starts || put(report, &entry, sizeof(entry)) ||
	    put_string(report, report->build_id))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		uint64_t offset = offset_of(report, first + i);

		addresses[i].address = starts[i] = offset - segment->p_offset + segment->p_vaddr;
	}
	if (unwind_find_functions(report->elf, starts, count))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		addresses[i].function_start = starts[i];
	report->first = first;
	report->addresses = addresses;
	symbolizer_set_innermost(report->symbolizer, is_innermost(report, first));
	return symbolize(report->symbolizer, addresses, count, on_frames, report);
}

static const GElf_Phdr *segment_of(const struct report *report, size_t index)
{
	return elf_file_code_at_offset(report->elf, offset_of(report, index));
}

static int report_segments(struct report *report)
{
	int err = 0;

	for (size_t first = 0, last = 0; !err && first < report->request->count; first = last) {
		const GElf_Phdr *segment = segment_of(report, first);

		while (last < report->request->count && segment_of(report, last) == segment &&
		       is_innermost(report, last) == is_innermost(report, first))
			last++;
		if (segment && segment->p_vaddr + segment->p_filesz > segment->p_vaddr)
			err = report_segment(report, segment, first, last - first);
	}
	return err;
}

/* The pointers and descriptors in the data are the main process's, so this sets them to ours. */
static struct name_request *unpack(const struct worker_request *from)
{
	struct name_request *request = from->data;

	request->frames = (const uint64_t *)(request + 1);
	request->file.path_fd = from->fds[0];
	request->file.root = request->options.search.root = from->fds[1];
	request->options.search.debug_copy = from->fds[2];
	request->options.search.path = request->file.path;
	return request;
}

static int serve(void *context, struct broker_message *message)
{
	static struct debug_place place;
	struct name_request *request = unpack(context);
	int *profiled = &((struct worker_request *)context)->opened;

	if (!capabilities_confine(true))
		return -errno;
	switch (message->kind) {
	case OPEN_PROFILED_FILE:
		if (*profiled < 0) {
			place = (struct debug_place){};
			*profiled = file_ref_open(&request->file);
		}
		return *profiled < 0 ? *profiled : broker_copy(*profiled);
	case NOTE_FILE_ANSWERED:
		return broker_notify(-1) ?: BROKER_DONE;
	case SIDE_DOWNLOAD:
		return download_serve(&request->options.download, message);
	default:
		return side_file_serve(
			&(struct side_files){ *profiled, &request->options.search, &place },
			message);
	}
}

static int ask(uint32_t kind)
{
	return broker_ask(NULL, NULL, &(struct broker_message){ .kind = kind });
}

static int report_file(struct report *report)
{
	const struct file_ref *file = &report->request->file;
	AUTO_CLOSE int fd = ask(OPEN_PROFILED_FILE);
	int err = MIN(fd, 0);

	if (!err)
		err = file_ref_is_intact(file, fd) ? elf_file_open(fd, &report->elf) : -ESTALE;
	ask(NOTE_FILE_ANSWERED);
	err = err ?: symbolizer_open(report->elf, &report->request->options, &report->symbolizer);
	if (err)
		return err;
	elf_file_build_id(report->elf, report->build_id);
	err = report_segments(report);
	return file_ref_is_intact(file, fd) ? err : -ESTALE;
}

static int name_frames(struct worker_request *request, char_vector *reply)
{
	struct report report = { .request = unpack(request), .bytes = reply };
	struct name_entry done = { ENTRY_DONE, .done.error = report_file(&report) };

	if (done.done.error) {
		reply->count = 0;
	} else {
		done.done.is_stripped = symbolizer_is_stripped(report.symbolizer);
		done.done.cache_error = symbolizer_cache_error(report.symbolizer);
		done.done.fell_back = symbolizer_fell_back(report.symbolizer);
	}
	symbolizer_close(report.symbolizer);
	elf_file_close(report.elf);
	malloc_trim(0);
	return put(&report, &done, sizeof(done));
}

/* Two idle workers, so that the files of one container do not evict the worker of the host's. */
const struct worker_type name_worker = { name_frames, serve, MAX_REPORT_SIZE, .max_idle = 2 };
