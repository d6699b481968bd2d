// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/collect/leaf_frames.h"

#include <fnmatch.h>

#include "base/text.h"
#include "user/capture/collect/labels.h"
#include "user/capture/collect/markers.h"
#include "user/capture/config/modes.h"

/* These are globs, and each list ends with NULL. */
static const char *const allocators[] = {
	"malloc",
	"calloc",
	"realloc",
	"reallocarray",
	"memalign",
	"posix_memalign",
	"__libc_memalign",
	"__posix_memalign",
	"_mid_memalign*",
	"aligned_alloc",
	"valloc",
	"xmalloc",
	"xcalloc",
	"xrealloc",
	"__libc_*alloc*",
	"operator new*",
	"__rust_*alloc*",
	"__rdl_*alloc*",
	NULL,
};
static const char *const go_runtime[] = { "runtime.*", "internal/runtime/*", NULL };
static const char *const wakeups[] = {
	"bpf_*",     "__bpf_*",	   "__traceiter_*",   "trace_*",  "try_to_wake_up*",
	"wake_up_*", "__wake_up*", "*_wake_function", "pollwake", NULL,
};

enum leaf_kind {
	IS_ALLOCATOR = 1,
	IS_GO_RUNTIME = 2,
	IS_WAKEUP = 4,
	IS_LANGUAGE = 8, /* a function of a runtime's language */
	IS_NAMELESS = 16,
	IS_WOKEN_BY = 32,
};

static const struct profile_function *function_of(const struct profile *profile, uint32_t index)
{
	const struct profile_location *location = &profile->locations.items[index];

	return profile_function(
		profile, profile_line(profile, location, location->line_count - 1)->function);
}

/* The string of the path of the location's mapping, or 0 if it has none. */
static uint32_t file_of(const struct profile *profile, uint32_t location)
{
	uint32_t mapping = profile->locations.items[location].mapping;

	return mapping == PROFILE_NO_MAPPING ? 0 : profile->mappings.items[mapping].file;
}

static bool fits_any(const char *const *globs, const char *name)
{
	while (*globs && fnmatch(*globs, name, 0))
		globs++;
	return *globs;
}

static uint8_t classify(const struct profile *profile, uint32_t location)
{
	if (!profile->locations.items[location].line_count)
		return IS_NAMELESS;
	if (location_is_marker(profile, location, MARKER_WOKEN_BY))
		return IS_WOKEN_BY;

	const char *path = profile_string(profile, file_of(profile, location));
	const char *name = profile_string(profile, function_of(profile, location)->name);

	if (!*path)
		return function_of(profile, location)->file ? IS_LANGUAGE : 0;
	if (*path == '[')
		return fits_any(wakeups, name) ? IS_WAKEUP : *name == '[' ? IS_NAMELESS : 0;
	if (!strcmp(base_name(path), PRELOAD_LIBRARY) || fits_any(allocators, name))
		return IS_ALLOCATOR;
	return fits_any(go_runtime, name) ? IS_GO_RUNTIME : 0;
}

/* These return the depth of the first frame, from @depth on, that is not, or is, of such a kind. */
static size_t skip(const uint8_t *kinds, const struct profile_sample *sample, size_t depth,
		   unsigned int wanted)
{
	while (depth < sample->depth && kinds[sample->locations[depth]] & wanted)
		depth++;
	return depth;
}

static size_t find(const uint8_t *kinds, const struct profile_sample *sample, size_t depth,
		   unsigned int wanted)
{
	while (depth < sample->depth && !(kinds[sample->locations[depth]] & wanted))
		depth++;
	return depth;
}

/*
 * When a Python function makes a list, the allocation is that function's. So native frames are
 * skipped if all are in the file that has also called the language's frames, which is its
 * runtime's.
 */
static size_t skip_runtime(const struct profile *profile, const uint8_t *kinds,
			   const struct profile_sample *sample, size_t depth)
{
	size_t language = find(kinds, sample, depth, IS_LANGUAGE), caller = language;

	while (caller < sample->depth && !file_of(profile, sample->locations[caller]))
		caller++;
	for (size_t i = depth; caller < sample->depth && i < language; i++) {
		uint32_t file = file_of(profile, sample->locations[i]);

		if (file ? file != file_of(profile, sample->locations[caller]) :
			   profile->locations.items[sample->locations[i]].marker)
			return depth;
	}
	return caller < sample->depth ? language : depth;
}

static size_t first_of_program(const struct profile *profile, const uint8_t *kinds,
			       const struct profile_sample *sample, enum heap_source source)
{
	if (source == HEAP_GO)
		return skip(kinds, sample, 0, IS_GO_RUNTIME);
	if (source == HEAP_TLAB)
		return find(kinds, sample, 0, IS_LANGUAGE);

	/* A uprobe is in the allocator, whatever that part of it is called. */
	size_t depth = source == HEAP_UPROBES && file_of(profile, sample->locations[0]);

	return skip_runtime(profile, kinds, sample, skip(kinds, sample, depth, IS_ALLOCATOR));
}

/* Our own program's frames come first, and have no names once it has been unloaded. */
static size_t first_of_waker(const uint8_t *kinds, const struct profile_sample *sample)
{
	size_t depth = skip(kinds, sample, 0, IS_WAKEUP | IS_NAMELESS);

	while (depth && kinds[sample->locations[depth - 1]] & IS_NAMELESS)
		depth--;
	return find(kinds, sample, 0, IS_WOKEN_BY) < sample->depth ? depth : 0;
}

static int add_class(struct profile *profile, struct profile_sample *sample,
		     struct label_set *labels)
{
	int key = profile_add_string(profile, CLASS_KEY);

	if (key < 0)
		return key;
	memcpy(labels->labels, sample->labels, sample->label_count * sizeof(*sample->labels));
	labels->labels[sample->label_count++] =
		(struct profile_label){ .key = key,
					.text = function_of(profile, sample->locations[0])->name };
	sample->labels = labels->labels;
	sample->locations++;
	sample->depth--;
	return 0;
}

static int add_trimmed(void *kinds, struct profile *profile, size_t index,
		       struct profile_sample sample)
{
	enum heap_source source = heap_source_of(profile, &sample);
	struct label_set labels;

	(void)index;
	if (source == HEAP_TLAB && sample.depth > 1 && add_class(profile, &sample, &labels))
		return -ENOMEM;

	size_t depth = source ? first_of_program(profile, kinds, &sample, source) :
				first_of_waker(kinds, &sample);

	if (depth < sample.depth) {
		sample.locations += depth;
		sample.depth -= depth;
	}
	return profile_add_sample(profile, &sample);
}

int leaf_frames_trim(struct profile *profile, tick_list *timeline,
		     const struct capture_options *options)
{
	if (options->mode != MODE_HEAP && !options->wakers)
		return 0;

	AUTO_FREE uint8_t *kinds = malloc(profile->locations.count + 1);

	if (!kinds)
		return -ENOMEM;
	for (size_t i = 0; i < profile->locations.count; i++)
		kinds[i] = classify(profile, i);
	return timeline_regroup(timeline, profile, add_trimmed, kinds);
}
