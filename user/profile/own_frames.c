// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/own_frames.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"
#include "base/util.h"

/* From the least telling to the most. */
enum rank {
	RANK_UNKNOWN,
	RANK_SYSTEM, /* the kernel, a marker, or code with no name */
	RANK_LIBRARY,
	RANK_WRAPPER,
	RANK_OWN,
};

/* Each list of globs ends with NULL. */
static const char *const library_modules[] = {
	"libc.so*",	 "libc-[0-9]*",
	"ld-*",		 "libpthread*",
	"libstdc++*",	 "libc++*",
	"libgomp*",	 "libuv*",
	"libevent*",	 "libglib-*",
	"libapr-*",	 "libjvm.so",
	"libjli.so",	 "libjava.so",
	"libnio.so",	 "libnet.so",
	"libpython*",	 "python[0-9]*",
	"*.cpython-*",	 "libruby*",
	"libperl*",	 "libphp*",
	"libnode*",	 "node",
	"libcoreclr.so", "libSystem.Native.so",
	"beam.smp",	 NULL,
};
static const char *const library_files[] = {
	"*/lib/python[0-9]*",
	"*/lib/ruby/[0-9]*",
	"<internal:*",
	"<frozen *",
	"node:*",
	"System.*",
	NULL,
};
static const char *const library_names[] = {
	"_start",	"__*",	     "pthread_*", "std::*",   "<std::*",   "core::*",
	"parking_lot*", "tokio::*",  "absl::*",	  "boost::*", "runtime.*", "sync.*",
	"internal/*",	"syscall.*", "os.*",	  "io.*",     "bufio.*",   "net.*",
	"time.*",	"java.*",    "jdk.*",	  "sun.*",    "System.*",  NULL,
};

/* A wrapper's name is made of these words alone. */
static const char wrapper_words[] =
	" acquire and await block blocking cond condition do epoll event extended for futex impl"
	" internal io join latch lock lw monitor ms mutex nanosleep on or park pg poll proc queue read"
	" recv select sem sema semaphore set sleep sys thread timed timeout usleep var variable wait"
	" write ";

static bool fits_any(const char *const *globs, const char *text)
{
	while (*globs && fnmatch(*globs, text, 0))
		globs++;
	return *globs;
}

/* Of "LWLockAcquire", the words are LW, Lock and Acquire. */
static size_t word_length(const char *text)
{
	size_t capitals = 0, length;

	while (isupper((uint8_t)text[capitals]))
		capitals++;
	for (length = capitals; islower((uint8_t)text[length]);)
		length++;
	return capitals > 1 && length > capitals ? capitals - 1 : length;
}

static bool is_wrapper(const char *name)
{
	bool has_words = false;

	for (size_t length; *name; name += MAX(length, 1)) {
		char word[16];

		length = word_length(name);
		snprintf(word, sizeof(word), " %.*s ", (int)MIN(length, sizeof(word)), name);
		if ((uint8_t)*name > 127 || (length && !strcasestr(wrapper_words, word)))
			return false;
		has_words |= length > 0;
	}
	return has_words;
}

static enum rank rank_of(const struct profile *profile, const struct profile_location *location,
			 size_t nth)
{
	const struct profile_function *function =
		profile_function(profile, profile_line(profile, location, nth)->function);
	const char *name = profile_string(profile, function->name),
		   *file = profile_string(profile, function->file);
	enum code_kind kind = frame_kind(profile, location, nth);
	bool is_bare = location->mapping == PROFILE_NO_MAPPING && starts_with(name, "Builtins_");

	if (kind == CODE_KERNEL || kind >= CODE_MARKER || *name == '[' || !*name ||
	    strstr(name, "+0x"))
		return RANK_SYSTEM;
	if (is_bare || fits_any(library_modules, base_name(frame_module(profile, location))) ||
	    fits_any(library_names, name) ||
	    (fits_any(library_files, file) && !strstr(file, "-packages/")))
		return RANK_LIBRARY;
	return is_wrapper(name) ? RANK_WRAPPER : RANK_OWN;
}

/* Adds the names that have at least that @rank. */
static int add_names(struct own_frames *frames, const struct profile_location *location,
		     enum rank rank)
{
	for (size_t nth = 0; nth < location->line_count; nth++) {
		uint8_t *known = &frames->by_line.items[location->first_line + nth];

		*known = *known ?: rank_of(frames->profile, location, nth);
		if (*known >= rank &&
		    vector_push(&frames->names, profile_frame_name(frames->profile, location, nth)))
			return -ENOMEM;
	}
	return 0;
}

int own_frames_find(struct own_frames *frames, const uint32_t *locations, size_t depth,
		    bool keeps_wrappers)
{
	const struct profile *profile = frames->profile;
	int err = vector_extend(&frames->by_line, profile->lines.count);

	frames->names.count = 0;
	for (enum rank rank = keeps_wrappers ? RANK_WRAPPER : RANK_OWN;
	     rank && !frames->names.count; rank--)
		for (size_t i = 0; !err && i < depth; i++)
			err = add_names(frames, &profile->locations.items[locations[i]], rank);
	return err;
}

size_t waker_depth(const struct profile *profile, const struct profile_sample *sample)
{
	int marker = profile_find_string(profile, PROFILE_WOKEN_BY);

	for (size_t depth = 0; marker >= 0 && depth < sample->depth; depth++) {
		const struct profile_location *location =
			&profile->locations.items[sample->locations[depth]];

		if (location->line_count &&
		    profile_frame_name(profile, location, 0) == (uint32_t)marker)
			return depth;
	}
	return sample->depth;
}

void own_frames_deinit(struct own_frames *frames)
{
	vector_deinit(&frames->by_line);
	vector_deinit(&frames->names);
}
