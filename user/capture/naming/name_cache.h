/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The names that workers have found for user frames. A file's id stands for one content, so no
 * entry ever goes out of date. A zeroed cache is empty. Functions that return int give 0 or
 * -ENOMEM.
 */
#pragma once

#include "user/capture/collect/result.h"
#include "user/capture/naming/name_batch.h"
#include "user/capture/naming/name_worker.h"

/* A frame that has no lines is outside the file's code segments. */
struct cached_frame {
	struct code_address code;
	uint32_t segment, first_line, line_count;
};

struct cached_line {
	uint32_t name, system_name, file, line, start_line;
};

struct name_cache {
	struct hashmap by_frame; /* -> index in ->frames */
	VECTOR(struct cached_frame) frames;
	VECTOR(struct cached_line) lines;
	struct interner strings, segments;
};

void name_cache_deinit(struct name_cache *cache);
size_t name_cache_size(const struct name_cache *cache);

/* Drops all frames but those of the files that pass @keeps. If it fails, it drops none. */
int name_cache_filter(struct name_cache *cache, bool (*keeps)(void *context, uint32_t file),
		      void *context);

static inline bool name_cache_has(const struct name_cache *cache, uint64_t frame)
{
	return hashmap_find(&cache->by_frame, frame);
}

/* Adds all of @request's frames, with the names in @report, whose ENTRY_DONE has been removed. */
int name_cache_add(struct name_cache *cache, const struct name_request *request,
		   const char_vector *report, bool is_stripped);

/*
 * Fills in the locations of frames in the file at @path. Those that are not in the cache are named
 * by their offsets. If frames lack names because the file is stripped, it is added to @stripped.
 */
int name_cache_apply(const struct name_cache *cache, const struct name_batch *batch,
		     const char *path, unnamed_list *stripped);

/* Whether @path is that of a file in memory. Some JITs keep their code in one, to map it twice. */
bool is_in_memory(const char *path);
