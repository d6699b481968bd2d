// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/naming/name_cache.h"

#include <errno.h>

#include "base/cursor.h"
#include "base/text.h"
#include "base/util.h"

struct segment {
	uint64_t start, limit, offset;
	uint32_t build_id, is_stripped;
};

void name_cache_deinit(struct name_cache *cache)
{
	hashmap_deinit(&cache->by_frame);
	vector_deinit(&cache->frames);
	vector_deinit(&cache->lines);
	interner_deinit(&cache->strings);
	interner_deinit(&cache->segments);
}

size_t name_cache_size(const struct name_cache *cache)
{
	size_t entries = cache->by_frame.count + interner_count(&cache->strings) +
			 interner_count(&cache->segments);

	return entries * 2 * sizeof(struct hashmap_entry) +
	       cache->frames.count * sizeof(struct cached_frame) +
	       cache->lines.count * sizeof(struct cached_line) + cache->strings.bytes.count +
	       cache->segments.bytes.count;
}

static int take_string(struct name_cache *cache, struct cursor *cursor, uint32_t *id)
{
	const char *text = cursor_string(cursor);
	int result = interner_add(&cache->strings, text, strlen(text));

	*id = result;
	return MIN(result, 0);
}

static int add_segment(struct name_cache *cache, const struct name_entry *entry,
		       struct cursor *strings, bool is_stripped)
{
	struct segment segment = { entry->mapping.start, entry->mapping.limit,
				   entry->mapping.offset, .is_stripped = is_stripped };
	int err = take_string(cache, strings, &segment.build_id);

	return err ?: interner_add(&cache->segments, &segment, sizeof(segment));
}

static int add_line(struct name_cache *cache, struct cached_frame *frame,
		    const struct name_entry *entry, struct cursor *strings)
{
	struct cached_line line = { .line = entry->frame.line,
				    .start_line = entry->frame.start_line };

	if (take_string(cache, strings, &line.name) ||
	    take_string(cache, strings, &line.system_name) ||
	    take_string(cache, strings, &line.file) || vector_push(&cache->lines, line))
		return -ENOMEM;
	if (!frame->line_count++)
		frame->first_line = cache->lines.count - 1;
	frame->code = entry->frame.code;
	return 0;
}

int name_cache_add(struct name_cache *cache, const struct name_request *request,
		   const char_vector *report, bool is_stripped)
{
	struct cursor cursor = cursor_over(report->items, report->count);
	size_t first = cache->frames.count;
	struct name_entry entry;
	int segment = -EBADMSG, err = 0;

	for (size_t i = 0; i < request->count; i++)
		if (vector_push(&cache->frames, (struct cached_frame){}) ||
		    hashmap_put(&cache->by_frame, request->frames[i], first + i))
			return -ENOMEM;
	for (const void *next;
	     !err && cursor.left && (next = cursor_skip(&cursor, sizeof(entry)));) {
		memcpy(&entry, next, sizeof(entry));
		if (entry.kind == ENTRY_MAPPING) {
			segment = add_segment(cache, &entry, &cursor, is_stripped);
			err = MIN(segment, 0);
		} else if (segment >= 0 && entry.frame.index < request->count) {
			struct cached_frame *frame =
				&cache->frames.items[first + entry.frame.index];

			frame->segment = segment;
			err = add_line(cache, frame, &entry, &cursor);
		}
	}
	return err;
}

static int move_string(struct name_cache *to, const struct name_cache *from, uint32_t *id)
{
	const char *text = interner_data(&from->strings, *id);
	int result = interner_add(&to->strings, text, strlen(text));

	*id = result;
	return MIN(result, 0);
}

static int move_frame(struct name_cache *to, const struct name_cache *from,
		      struct cached_frame frame)
{
	if (!frame.line_count)
		return vector_push(&to->frames, frame);

	struct segment segment =
		*(const struct segment *)interner_data(&from->segments, frame.segment);
	int id = move_string(to, from, &segment.build_id) ?:
			 interner_add(&to->segments, &segment, sizeof(segment));

	for (size_t i = 0; id >= 0 && i < frame.line_count; i++) {
		struct cached_line line = from->lines.items[frame.first_line + i];

		if (move_string(to, from, &line.name) || move_string(to, from, &line.system_name) ||
		    move_string(to, from, &line.file) || vector_push(&to->lines, line))
			return -ENOMEM;
	}
	frame.segment = id;
	frame.first_line = to->lines.count - frame.line_count;
	return id < 0 ? id : vector_push(&to->frames, frame);
}

int name_cache_filter(struct name_cache *cache, bool (*keeps)(void *context, uint32_t file),
		      void *context)
{
	struct name_cache kept = {};

	hashmap_for_each(entry, &cache->by_frame)
		if (keeps(context, frame_file(entry->key)) &&
		    (hashmap_put(&kept.by_frame, entry->key, kept.frames.count) ||
		     move_frame(&kept, cache, cache->frames.items[entry->number]))) {
			name_cache_deinit(&kept);
			return -ENOMEM;
		}
	name_cache_deinit(cache);
	*cache = kept;
	return 0;
}

bool is_in_memory(const char *path)
{
	return starts_with(path, "/memfd:") || starts_with(path, "/dev/") ||
	       starts_with(path, "/SYSV");
}

/* The state of name_cache_apply(), which copies the names of one file into a profile. */
struct transfer {
	const struct name_cache *cache;
	const struct name_batch *batch;
	const char *path;
	const struct segment *segment; /* the last one, since sorted frames come in runs */
	int mapping, whole_file;
	bool lacks_symbols;
};

static int name_by_address(const struct transfer *transfer, size_t index, uint64_t address,
			   struct profile_source source)
{
	char name[PLACEHOLDER_SIZE];

	result_placeholder(name, transfer->path, address);
	source.name = source.system_name = name;
	return name_batch_name(transfer->batch, index, &source);
}

static int copy_line(struct transfer *transfer, size_t index, const struct cached_frame *frame,
		     const struct cached_line *line)
{
	const struct interner *strings = &transfer->cache->strings;
	struct profile_source source = { .name = interner_data(strings, line->name),
					 .system_name = interner_data(strings, line->system_name),
					 .file = interner_data(strings, line->file),
					 .line = line->line,
					 .start_line = line->start_line };

	if (*source.name)
		return name_batch_name(transfer->batch, index, &source);
	transfer->lacks_symbols |= transfer->segment->is_stripped;
	return name_by_address(transfer, index, frame->code.function_start, source);
}

static int copy_frame(struct transfer *transfer, size_t index, const struct cached_frame *frame)
{
	const struct name_cache *cache = transfer->cache;
	const struct segment *segment = interner_data(&cache->segments, frame->segment);
	struct profile_mapping range = { .start = segment->start,
					 .limit = segment->limit,
					 .offset = segment->offset };

	if (segment != transfer->segment)
		transfer->mapping =
			profile_add_mapping(transfer->batch->profile, range, transfer->path,
					    interner_data(&cache->strings, segment->build_id));
	transfer->segment = segment;
	name_batch_place(transfer->batch, index, transfer->mapping, frame->code.address);

	int err = MIN(transfer->mapping, 0);

	for (size_t i = 0; !err && i < frame->line_count; i++)
		err = copy_line(transfer, index, frame, &cache->lines.items[frame->first_line + i]);
	return err;
}

/* For code that no ELF header accounts for, the offset in the file has to serve as the address. */
static int name_by_offset(struct transfer *transfer, size_t index)
{
	static const struct profile_source jit = { PROFILE_JIT, .system_name = PROFILE_JIT };
	static const struct profile_mapping range = { .limit = FRAME_MAX_OFFSET + 1 };
	const struct name_batch *batch = transfer->batch;
	uint64_t offset = frame_offset(batch->frames[index].key & ~FRAME_INNERMOST);

	if (transfer->whole_file < 0)
		transfer->whole_file =
			profile_add_mapping(batch->profile, range, transfer->path, "");
	if (transfer->whole_file < 0)
		return transfer->whole_file;
	name_batch_place(batch, index, transfer->whole_file, offset);
	if (is_in_memory(transfer->path))
		return name_batch_name(batch, index, &jit);
	return name_by_address(transfer, index, offset, (struct profile_source){});
}

int name_cache_apply(const struct name_cache *cache, const struct name_batch *batch,
		     const char *path, unnamed_list *stripped)
{
	struct transfer transfer = { cache, batch, path, .whole_file = -ENOENT };
	int err = 0;

	for (size_t i = 0; !err && i < batch->count; i++) {
		const struct hashmap_entry *known =
			hashmap_find(&cache->by_frame, batch->frames[i].key);

		if (known && cache->frames.items[known->number].line_count)
			err = copy_frame(&transfer, i, &cache->frames.items[known->number]);
		else
			err = name_by_offset(&transfer, i);
	}
	if (err || !transfer.lacks_symbols)
		return err;

	uint32_t file = batch->profile->mappings.items[transfer.mapping].file;

	return vector_push(stripped, (struct unnamed_file){ .path = file, .is_stripped = true });
}
