/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A language runtime: code that the native path cannot name, or cannot even see. A runtime may
 *
 *	recognise	the files that samples pass through, and tell the BPF program what to read
 *	vouch		for the frame pointers of its code, which has no unwind data
 *	contribute	frames to a stack, in place of native ones
 *	name		those frames, at once or through workers when the slice has been cut
 *
 * It leaves NULL what it has no use for. The capture goes through runtimes.h, and knows none of
 * them by name. Functions that return int give 0 or -ENOMEM unless they say otherwise.
 */
#pragma once

#include "bpf/shared/records.h"
#include "user/process/processes.h"
#include "user/profile/profile.h"
#include "user/unwind/describe.h"

/* A sample is of each runtime that it has frames of, and native if there is none. */
enum language {
	LANGUAGE_NATIVE,
	LANGUAGE_PYTHON,
	LANGUAGE_JIT,
	LANGUAGES,
};

#define LANGUAGE_NAMES "native", "python", "jit"

/* All of these outlive the runtime. */
struct runtime_tools {
	struct processes *processes;
	int epoll;	      /* for the replies of workers */
	bool can_read_memory; /* whether the BPF program follows pointers in a process */

	/* Sets an entry in the BPF map of that name, or with no @value removes it. */
	void (*teach)(void *context, const char *map, const void *key, const void *value);
	void *context;
};

/* What a worker made of a file, in a form of the runtime's own. Zeroed if nothing. */
struct finding {
	uint64_t words[24];
};

/* A sample as the kernel gave it. It lasts for one call. */
struct runtime_sample {
	const struct task_record *task;
	uint64_t time;		/* by kernel_clock_ns(), or 0 if it was not kept */
	const uint64_t *frames; /* native, leaf first */
	size_t depth;

	const struct interpreted_stack *interpreted;				/* or NULL */
	const struct code_record *(*find_code)(const void *codes, uint64_t id); /* or NULL */
	const void *codes;
};

/* Native, unless ->frame is 0. */
struct woven_frame {
	uint64_t frame;
	uint32_t location;
	bool is_guessed; /* as FRAME_GUESSED, which ->frame does not have */
};

/* Any native frame may be followed by a FRAME_GAP. */
#define MAX_WOVEN_FRAMES (2 * MAX_USER_FRAMES + MAX_INTERPRETED_FRAMES)

/* The user stack that goes into the profile, leaf first. Each runtime gets it from the last. */
struct woven_stack {
	enum stack_status status;
	size_t depth;
	struct woven_frame frames[MAX_WOVEN_FRAMES];
};

/* One runtime's frames in one slice, by keys of its choosing. */
struct runtime_frames {
	struct profile *profile;
	struct late_names *late_names; /* if later slices may name them; or NULL */
	struct interner keys;
	VECTOR(uint32_t) locations; /* by the key's id */
};

/*
 * Sets *@location to that of @key. Returns 1 if it is new, and so blank, else 0, or an error as
 * profile_add_location() does.
 */
int runtime_frames_locate(struct runtime_frames *frames, const void *key, size_t size,
			  uint32_t *location);

struct runtime {
	enum language language;
	int (*create)(const struct runtime_tools *tools, void **self);
	void (*destroy)(void *self);

	/* The first runs in a worker, on a file that nobody vouches for. Both may be repeated. */
	void (*inspect)(const struct elf_file *elf, struct unwind_data *functions,
			struct finding *finding);
	int (*learn)(void *self, uint32_t file, const char *path, const struct finding *finding);

	/* A process has samples in the counts of a generation, and later those have been woven. */
	int (*sighted)(void *self, const struct process_record *record);
	void (*drained)(void *self, uint32_t generation);

	/* Clears ->is_guessed where it knows that its code keeps frame pointers. Before weave(). */
	void (*vouch)(void *self, struct woven_stack *stack);

	/* weave() gets the samples that claims() is true of. It also fails as the profile does. */
	bool (*claims)(void *self, const struct runtime_sample *sample);
	int (*weave)(void *self, const struct runtime_sample *sample, struct woven_stack *stack,
		     struct runtime_frames *frames);

	/*
	 * For a slice that has been cut: ask() once, poll() until it is no longer busy, and name(),
	 * which leaves no location blank. name() comes early, even unasked, if time runs out.
	 */
	int (*ask)(void *self, const struct runtime_frames *frames);
	int (*poll)(void *self);
	bool (*is_busy)(const void *self);
	int (*name)(void *self, const struct runtime_frames *frames);

	/* Whether it holds something that is in a job's way, and that it lets go of in name(). */
	bool (*wants_cut)(const void *self);
};

extern const struct runtime cpython_runtime, jit_runtime, labels_runtime, v8_runtime;
