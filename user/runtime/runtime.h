/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The interface of a language runtime. A runtime fills in one struct runtime, and registry.c lists
 * it. docs/architecture.md has the steps for adding one.
 *
 * A runtime has any of these parts, and leaves the others NULL:
 *
 *	probe_file	it is recognised by a file that samples pass through
 *	interpreter	it keeps a stack of its own, apart from the native one
 *	probe_process	it is recognised by a mapping, and has tables in the process's memory
 *	stepper		its frames lie on the native stack, and only it can step and name them
 *	namer		it names the generated code that no stepper has stepped
 *
 * Each callback says where it runs. A worker is a confined process (base/os/worker.h) that parses
 * what any user can make, and is killed if it stalls or takes too long. What a worker returns is
 * just as untrusted, so a callback in the main process must not follow it blindly, and must never
 * wait. Functions that return int give 0 or -ENOMEM unless they say otherwise.
 */
#pragma once

#include "user/process/processes.h"
#include "user/runtime/interpreted_copy.h"
#include "user/runtime/stack.h"
#include "user/unwind/describe.h"

enum probe_verdict {
	PROBE_UNRELATED, /* the file or the process is not this runtime's */
	PROBE_READABLE,
	PROBE_OTHER_VERSION,
	PROBE_OTHER_BUILD,
	PROBE_STARTING, /* the process has yet to set its tables up */
};

struct file_range {
	uint64_t offset, size;
};

/* For each call that is an enum junction, where its last byte is in the file. */
struct junctions {
	uint64_t offsets[16];
	size_t count;
};

/* What a runtime has made of a file. */
struct file_probe {
	uint32_t verdict; /* the rest holds only for PROBE_READABLE */

	/* A function in the file that the loop calls runs instructions, and counts as the loop. */
	uint32_t has_handlers;

	/* For an interpreter: its loop, and the part of that which the compiler has moved away. */
	struct file_range loop[2];
	struct runtime_facts facts; /* for its BPF program */
};

/* The content of a function's record. The process has chosen these bytes. */
struct code_parts {
	struct cursor scope, name, file, table;
};

static inline struct code_parts code_parts_of(const struct code_record *code)
{
	const uint8_t *name = code->bytes + code->scope.size, *file = name + code->name.size;

	return (struct code_parts){ cursor_over(code->bytes, code->scope.size),
				    cursor_over(name, code->name.size),
				    cursor_over(file, code->file.size),
				    cursor_over(file + code->file.size, code->table_size) };
}

/* The arguments of "%.*s" for one of those. */
#define CODE_TEXT(part) (int)(part).left, (const char *)(part).at

/* The BPF side is bpf/runtime/interpreter.bpf.h. */
struct interpreter_ops {
	/*
	 * Main process, for each frame of each new stack. @code is the BPF program's copy of the
	 * function. Returns false for a frame that the language's own tracebacks leave out.
	 */
	bool (*describe)(const struct runtime_facts *facts, const struct code_record *code,
			 int32_t position, struct language_frame *source);

	/* Worker, for a thread that is asleep. native_interpreter.h defines it. */
	void (*read)(const struct runtime_facts *facts, const struct process_memory *memory,
		     const struct interpreter_place *place, struct interpreted_copy *copy);

	/* A frame is on the interpreter's stack a little before its loop is called. */
	bool pushes_before_loop;

	/* It may call its loop again without beginning a group, but only from its own code. */
	bool has_spare_loops;
};

/* One frame can stand for this many functions, if the rest are inlined. */
#define MAX_INLINED_FUNCTIONS 128

/* The BPF side is bpf/runtime/stepper.bpf.h. Both get the facts that probe_process() found. */
struct stepper_ops {
	/*
	 * Worker, for a snapshot. This is runtime_step(), compiled natively: see native_step.h. The
	 * stack is a copy from the time of the sample, but all other memory is as it is now.
	 */
	bool (*step)(const struct runtime_facts *facts, struct unwind_state *state,
		     const void *memory, struct runtime_step *step);

	/*
	 * Worker, soon after the frame's first sample in each generation. Fills in the functions,
	 * innermost first, and returns their number. The process runs on meanwhile, so check that
	 * the id is still valid after reading, and do that without @memory's cache. Returning 0
	 * gives [unknown], and a zeroed frame must give that. It is NULL if all steps are hidden.
	 */
	size_t (*name)(const struct runtime_facts *facts, const struct process_memory *memory,
		       struct runtime_frame frame,
		       struct language_frame functions[MAX_INLINED_FUNCTIONS]);

	/*
	 * Worker, for each request; it may be NULL. Returns a count that starts at 0, and grows
	 * before the runtime frees a function. A snapshot's steps are dropped if it may have grown
	 * since the sample, because the addresses in the copy may now be those of other functions.
	 */
	uint64_t (*count_frees)(const struct runtime_facts *facts,
				const struct process_memory *memory);

	/*
	 * Main process; it may be NULL. Whether the frame is in a second language that the runtime
	 * runs. The registry's next entry then has that language's name.
	 */
	bool (*is_guest)(struct runtime_frame frame);

	/*
	 * Its frames lie apart from the C stack. Its steps then get ->has_slept_on, and go on after
	 * a hidden one, so they must know by themselves where its code ends.
	 */
	bool has_own_stacks;

	/* If set, name() may open the files whose names end in this: see memory_worker_open(). */
	const char *side_file_ending;
};

/* A sample as the kernel gave it. It lasts for one call. */
struct runtime_sample {
	const struct task_record *task;
	uint32_t generation;
	uint64_t time;	       /* by kernel_clock_ns(), or 0 if it was not kept */
	const uint64_t *words; /* of the walk, leaf first */
	size_t word_count;

	const struct interpreted_stack *interpreted;				/* or NULL */
	const struct code_record *(*find_code)(const void *codes, uint64_t id); /* NULL if lost */
	const void *codes;
};

/* All of these outlive the namer. */
struct namer_setup {
	struct processes *processes;
	int epoll;		/* for the replies of workers */
	size_t max_late_frames; /* that may wait for name_late(); 0 if names cannot come late */
};

/* All run in the main process. The first runtime in the registry that has these is the namer. */
struct namer_ops {
	int (*create)(const struct namer_setup *setup, void **self);
	void (*destroy)(void *self);

	/*
	 * A process has its first sample with generated code in a generation. If its names depend
	 * on when a sample was taken, the namer sets *@needs_time.
	 */
	int (*process_seen)(void *self, const struct process_record *record, bool *needs_time);

	/* All samples of that generation have been through locate(). */
	void (*drained)(void *self, uint32_t generation);

	/*
	 * Turns each generated frame of @stack into a location, and fails as frame_table_locate()
	 * does. @may_vouch is false if the process's runtime may keep no frame pointers.
	 */
	int (*locate)(void *self, const struct runtime_sample *sample, bool may_vouch,
		      struct frame_stack *stack, struct frame_table *frames);

	/*
	 * For a slice that has been cut: ask() once, poll() until it is no longer busy, and name(),
	 * which gives every location a name. name() comes early, even unasked, if time runs out. It
	 * adds to @vouched each location whose step to its caller has proved right.
	 */
	int (*ask)(void *self, const struct frame_table *frames);
	int (*poll)(void *self);
	bool (*is_busy)(const void *self);
	int (*name)(void *self, const struct frame_table *frames, location_list *vouched);

	/* Gives a sum of slices the names that came after they were cut. Returns how many. */
	int (*name_late)(const void *self, struct profile *profile, location_list *vouched);

	/* Whether it holds something that is in a job's way, and that it lets go of in name(). */
	bool (*wants_cut)(const void *self);
};

/* A function that a runtime calls now and then as it allocates. The numbers are of its arguments.
 */
struct allocation_hook {
	uint64_t address;
	uint8_t type;  /* what name() gets as the id of a frame at POSITION_OF_TYPE */
	uint8_t size;  /* of this object */
	uint8_t bytes; /* that it stands for */
};

#define MAX_ALLOCATION_HOOKS 2

/* What to tell a user whose profile has generated code without names. */
struct unnamed_hint {
	const char *program, *library; /* its files; NULL for a hint that fits any program */
	const char *code, *remedy;
};

struct runtime {
	const char *title;    /* in messages, as in "no Python frames" */
	const char *language; /* its name for --language, or NULL if its frames count as native */

	/* These end the warning "it is not ...", and "it is ...", for the verdicts of a probe. */
	const char *known_versions, *other_builds;
	const struct unnamed_hint *hint;

	/* The skeleton's NAME_bpf__elf_bytes(). An interpreter and a stepper each need it. */
	const void *(*bpf_object)(size_t *size);

	/*
	 * If the target has a program that fits this glob, that object is loaded before sampling
	 * starts. An interpreter's file is probed then too, if it fits with or without "lib".
	 */
	const char *programs;

	/*
	 * Worker, before a file's first unwind table is used. @probe comes zeroed. In the file of a
	 * stepper, code without unwind data counts as generated, and the file counts as a match.
	 */
	void (*probe_file)(const struct elf_file *elf, struct unwind_data *functions,
			   struct file_probe *probe);

	/*
	 * Worker, as probe_file(). If the file runs the runtime's fibers, gives the function in
	 * which each of those begins. A walk ends there, since what lies above is another fiber's.
	 */
	struct file_range (*find_fiber_entry)(const struct elf_file *elf);

	/* Worker, as probe_file(), for a stepper. @junctions comes zeroed. */
	void (*find_junctions)(const struct elf_file *elf, struct unwind_data *functions,
			       struct junctions *junctions);

	/*
	 * Main process, for each new stack that passes through a file of the runtime. It clears
	 * ->is_guessed in the frames that are known to keep a frame pointer.
	 */
	void (*vouch)(struct frame_stack *stack);

	/* Main process, for a stepper. Whether a process that maps @path is worth probing. */
	bool (*matches)(const char *path);

	/*
	 * Worker, when the process first runs generated code, and again later if that gave nothing.
	 * @elf is the file that matched, and lies @bias above its own addresses. @facts come
	 * zeroed.
	 */
	enum probe_verdict (*probe_process)(const struct elf_file *elf, uint64_t bias,
					    const struct process_memory *memory,
					    struct runtime_facts *facts);

	/* Worker, in --mode heap, for a file that matches. Returns how many it has found. */
	size_t (*find_allocation_hooks)(const struct elf_file *elf,
					struct allocation_hook hooks[MAX_ALLOCATION_HOOKS]);

	/* Main process. If this is NULL, the process's generated code is taken to keep them. */
	bool (*keeps_frame_pointers)(const struct runtime_facts *facts);

	const struct interpreter_ops *interpreter;
	const struct stepper_ops *stepper;
	const struct namer_ops *namer;
};
