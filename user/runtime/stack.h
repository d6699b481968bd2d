/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A user stack on its way into a profile, as a list of typed frames.
 *
 * It starts with the frames of the kernel's walk. The runtimes then merge their own frames in, and
 * turn each frame that is in no file into a location of the profile. What is left for the
 * collector is frames in files, locations and gaps.
 */
#pragma once

#include "base/cursor.h"
#include "bpf/shared/runtime_records.h"
#include "user/profile/profile.h"

enum frame_kind {
	FRAME_KIND_FILE,      /* native code */
	FRAME_KIND_GENERATED, /* code that is in no file, and that no runtime has stepped */
	FRAME_KIND_STEPPED,   /* a runtime's frame on the native stack */
	FRAME_KIND_LOCATION,  /* one that has its place in the profile */
	FRAME_KIND_GAP,	      /* callers may be missing here */
};

struct frame {
	uint8_t kind;
	uint8_t runtime; /* the number of the one that stepped it */
	bool is_guessed; /* the step to its caller followed a frame pointer, and may skip some */
	bool is_unbuilt; /* generated code that may be in its prologue or epilogue; stays a guess */
	union {
		struct {
			uint64_t code;		   /* as frame_in_file() makes it */
			struct runtime_file *file; /* if the file is a runtime's, or else NULL */
		};
		uint64_t address;
		struct runtime_frame stepped;
		uint32_t location;
	};
};

/* Any frame of the walk may be followed by a gap. */
#define MAX_STACK_FRAMES (2 * MAX_USER_FRAMES + MAX_INTERPRETED_FRAMES)

/* Leaf first. */
struct frame_stack {
	enum stack_status status;
	size_t depth;
	struct frame frames[MAX_STACK_FRAMES];
};

/* Sets @stack's frames to those in the @count words of a walk. No frame gets a ->file. */
void frame_stack_read(struct frame_stack *stack, const uint64_t *words, size_t count);

/* Puts a gap between each frame that is still a guess and its caller. */
void frame_stack_add_gaps(struct frame_stack *stack);

typedef VECTOR(uint32_t) location_list;

struct sampled_times {
	uint64_t first, last;
};

/* The locations that some frames have in one slice's profile, by keys of the owner's choosing. */
struct frame_table {
	struct profile *profile;
	struct interner keys;
	location_list locations; /* by the key's id */

	/* Likewise, if the owner keeps them: when each one's first and last samples were taken. */
	VECTOR(struct sampled_times) times;
};

void frame_table_deinit(struct frame_table *table);

/*
 * Turns @frame into the location of @key. Returns 1 if that location is new, and so has no name
 * yet, 0 if it is not, or an error as profile_add_location() does.
 */
int frame_table_locate(struct frame_table *table, const void *key, size_t size,
		       struct frame *frame);

/* The name of a runtime's frame that could not be read. */
#define UNKNOWN_FRAME "[unknown]"

/* With its NUL. UTF-8 can take twice the bytes that the BPF program copies. */
#define MAX_SOURCE_TEXT (2 * MAX_CODE_FILE + 1)

/* A function in a runtime's language, and a line in it. What is not known is 0 or empty. */
struct language_frame {
	int64_t line, first_line;
	char name[MAX_SOURCE_TEXT], file[MAX_SOURCE_TEXT];
};

/* Writes @frame without its unused bytes, to serve as a key or a message. Returns the size. */
size_t language_frame_pack(const struct language_frame *frame, char packed[sizeof(*frame)]);

/* Reads a packed one. The result points into the data. If that is damaged, @packed fails. */
struct profile_source language_frame_unpack(struct cursor *packed);

/* Gives a blank location the lines of one in another profile. Returns how many, or -ENOMEM. */
int location_copy_name(struct profile *to, uint32_t location, const struct profile *from,
		       uint32_t named);
