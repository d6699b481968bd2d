/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The in-memory profile, which every source fills and every output reads. It follows pprof's model:
 * a sample has a stack of locations, and a location has one line for each inlined function. Indexes
 * from 0 take the place of pprof's ids. String 0 is "", and every string is valid UTF-8.
 *
 * A function that adds an entry returns its index. If an equal entry exists, that one's index is
 * returned, except for mappings and locations, which are always new. These functions fail with
 * -ENOMEM, or with -ENOENT if the profile is sealed. A sample that could overflow the sum of a
 * sample type is refused with -EOVERFLOW.
 *
 * The profile owns all of its tables. Adding to a table invalidates pointers into it.
 */
#pragma once

#include "base/interner.h"
#include "user/profile/marks.h"

#define PROFILE_NO_MAPPING UINT32_MAX

/* The file of the mapping of JIT frames, and the name of those that have no other. */
#define PROFILE_JIT "[jit]"

/* Markers, which stand at the root of a stack that is not whole. */
#define PROFILE_TRUNCATED  "[truncated]"
#define PROFILE_INCOMPLETE "[incomplete]"
#define PROFILE_LOST	   "[lost]"

/* Inside a stack: the step to the next caller was a guess, so frames may be missing here. */
#define PROFILE_GAP "[gap]"

/* The only frame of samples whose stacks were merged to stay within a limit. */
#define PROFILE_RARE_STACKS "[rare stacks]"

/* Inside the stack of a wait: the name and the stack of its waker follow, towards the leaf. */
#define PROFILE_WOKEN_BY "[woken by]"

/* A kernel frame with no name, or the whole of a kernel stack that was not taken. */
#define PROFILE_KERNEL "[kernel]"

/* In a comparison, the base's samples are negated and have this label, with the text "true". */
#define PROFILE_BASE_LABEL "pprof::base"

/* Under --timeline, a number on each sample: when it was taken, in nanoseconds of Unix time. */
#define PROFILE_TIME_LABEL "timestamp"

/* The label that groups stacks at the root of a tree, unless the user chooses another. */
#define PROFILE_ROOT_LABEL "process"

/*
 * A name that is built from other strings takes at most this many bytes of each. Otherwise one long
 * string, used in many names, could take a great deal of memory.
 */
#define MAX_NAME_PART 4096

struct profile_value_type {
	uint32_t type, unit;
};

struct profile_mapping {
	uint64_t start, limit, offset;
	uint32_t file, build_id;
	bool is_bare; /* pprof's has_functions is false */
	bool has_files, has_lines, has_inlines;
};

struct profile_function {
	uint32_t name, system_name, file;
	uint32_t zero; /* in place of padding, which cannot be hashed */
	int64_t start_line;
};

struct profile_line {
	uint32_t function, column;
	int64_t line;
};

struct profile_location {
	uint64_t address;
	uint32_t mapping;
	uint32_t first_line, line_count; /* innermost first; another producer's may have none */
	bool is_folded;			 /* the linker gave several functions this address */
	bool is_label;			 /* made by --tagroot or --tagleaf; not stored in files */
	uint8_t marker;			 /* a capture's enum marker, or 0; not stored in files */
};

/* Text if ->text is not 0, else a number. */
struct profile_label {
	uint32_t key, text;
	int64_t number;
	uint32_t unit;
	uint32_t is_published; /* set by the profiled program; not stored in files */
};

struct profile {
	VECTOR(struct profile_value_type) sample_types;
	struct profile_value_type period_type;
	int64_t period, time, duration;
	VECTOR(uint32_t) comments;
	uint32_t default_sample_type, drop_frames, keep_frames, doc_url; /* strings */
	mark_list marks; /* stored in a file of their own; a merge leaves them out */
	uint8_t mode;	 /* a capture's enum capture_mode; not stored in files */

	VECTOR(struct profile_mapping) mappings;
	VECTOR(struct profile_location) locations;
	VECTOR(struct profile_line) lines;
	struct interner strings, functions, stacks, label_sets, samples;
	VECTOR(int64_t) values;
	uint64_t weight;	/* an upper bound on any sample type's sum */
	uint32_t latest_sample; /* the one that was last added to */

	/* While this is set, existing samples can grow, but no new entry can be added. */
	bool sealed;
};

/* Points into the profile, and is valid until the next addition to it. */
struct profile_sample {
	const uint32_t *locations; /* leaf first */
	size_t depth;
	const struct profile_label *labels;
	size_t label_count;
	const int64_t *values; /* one for each sample type */
};

/* The input of profile_add_line(). Only ->name and ->system_name are required. */
struct profile_source {
	const char *name, *system_name, *file;
	int64_t line, start_line;
};

/* Returns NULL if out of memory. */
struct profile *profile_create(void);
void profile_destroy(struct profile *profile);

static inline void profile_cleanup(struct profile **profile)
{
	profile_destroy(*profile);
}

#define AUTO_PROFILE __attribute__((cleanup(profile_cleanup)))

/* Bytes that are not UTF-8 are stored as \xNN. */
int profile_add_string(struct profile *profile, const char *text);

/* Returns -ENOENT if the profile has no such string. */
int profile_find_string(const struct profile *profile, const char *text);

int profile_value_type(struct profile *profile, const char *type, const char *unit,
		       struct profile_value_type *value_type);
int profile_add_comment(struct profile *profile, const char *text);
int profile_add_mapping(struct profile *profile, struct profile_mapping range, const char *file,
			const char *build_id);

/* A location starts out blank, so that samples can refer to it before it has been looked up. */
int profile_add_location(struct profile *profile);

/*
 * Appends a line to @location, innermost first. Add all lines of one location before any line of
 * another.
 */
int profile_add_line(struct profile *profile, uint32_t location,
		     const struct profile_source *source);

/* The same in two steps, for a line whose strings are in the profile already. */
int profile_add_function(struct profile *profile, struct profile_function function);
int profile_append_line(struct profile *profile, uint32_t location, struct profile_line line);

/* Adds @sample's values to those of the sample with the same stack and labels. */
int profile_add_sample(struct profile *profile, const struct profile_sample *sample);

/* Moves a mapping to the front, where pprof expects the main program. */
void profile_set_main_mapping(struct profile *profile, uint32_t mapping);

struct profile_sample profile_sample(const struct profile *profile, size_t index);

/* Puts labels in the order of their keys, so that equal sets make equal samples. */
void profile_sort_labels(struct profile_label *labels, size_t count);

/* The first label whose key is the string @key, or NULL. A negative @key matches none. */
const struct profile_label *sample_label(const struct profile_sample *sample, int key);

bool profile_has_label(const struct profile *profile, const char *key);

/* The index of the sample type called @name, or -ENOENT. */
int profile_find_sample_type(const struct profile *profile, const char *name);
size_t profile_default_sample_type(const struct profile *profile);

static inline size_t profile_sample_count(const struct profile *profile)
{
	return interner_count(&profile->samples);
}

static inline const char *profile_string(const struct profile *profile, uint32_t index)
{
	return interner_data(&profile->strings, index);
}

static inline const struct profile_function *profile_function(const struct profile *profile,
							      uint32_t index)
{
	return interner_data(&profile->functions, index);
}

static inline const struct profile_line *
profile_line(const struct profile *profile, const struct profile_location *location, size_t nth)
{
	return &profile->lines.items[location->first_line + nth];
}

/* The name, as a string index, of the function of a location's @nth line. */
static inline uint32_t profile_frame_name(const struct profile *profile,
					  const struct profile_location *location, size_t nth)
{
	return profile_function(profile, profile_line(profile, location, nth)->function)->name;
}
