/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the BPF programs and user space tell each other about language runtimes. A runtime goes by
 * its place in the registry, counted from 1, and 0 stands for none.
 */
#pragma once

#include "bpf/shared/records.h"

#define MAX_RUNTIMES 15

/* In an array of the runtimes' programs, these are the ones that they return to. */
#define PROGRAM_OF_SAMPLER 0
#define PROGRAM_OF_WAKER   (MAX_RUNTIMES + 1)

/* What user space has found out about a file or a process, in a struct of the runtime's own. */
struct runtime_facts {
	uint64_t words[20];
};

/* The facts of a stepper for an interpreter's JIT: where the process has the interpreter's code. */
struct interpreter_text {
	uint64_t start, size;
};

/* The kernel knows this many files that are interpreters. */
#define MAX_INTERPRETER_FILES 1024

struct interpreter_entry {
	uint64_t runtime;
	uint64_t loop; /* the file offset of the interpreter's loop */
	struct runtime_facts facts;
};

/* A process gets a new key when it calls exec. */
struct process_key {
	uint64_t pid, start_time, exec_count;
};

/* The kernel has one for each process with generated code that user space has looked at. */
struct process_entry {
	uint32_t stepper;    /* the runtime that steps its code that has no unwind data, or 0 */
	uint32_t needs_time; /* its names depend on the time, so its samples cannot share a count */
	struct runtime_facts facts;
};

/* A process has its first sample with generated code in this generation. */
struct process_record {
	struct record_header header;
	bool lacks_mappings; /* as in a snapshot */
	uint64_t time;
	struct process_facts process;
};

/* A frame that a runtime has stepped. The runtime chooses what the id and the position mean. */
struct runtime_frame {
	uint64_t id;	   /* for example the address of a method */
	uint64_t position; /* for example a bytecode index; only the low 56 bits are kept */
};

/* A frame of a runtime's own code that has no name. The worker knows it as [stub]. */
#define STUB_FRAME ((struct runtime_frame){ 0, 1 })

/* A frame at this position stands for the type of an object that is being allocated. */
#define POSITION_OF_TYPE 2

/* The result of one step by a runtime whose frames lie on the native stack. */
struct runtime_step {
	struct runtime_frame frame; /* the one that the step has left */
	enum stack_status status;   /* as unwind_step() returns it */

	/* The code gets no frame, since an interpreter's own stack has one for it. */
	bool is_hidden;

	/* The step was declined for lack of a page, which only a worker can bring in. */
	bool needs_worker;
};

/* A frame is met for the first time in this generation, and should be named while it is valid. */
struct frame_record {
	struct record_header header;
	struct process_key process;
	struct runtime_frame frame;
};

/*
 * In a stack, a runtime's frame takes two words where a native one takes one. The first word is
 * FRAME_OF_RUNTIME with the runtime and the position, and the second is the id.
 */
#define FRAME_OF_RUNTIME    (FRAME_ANONYMOUS | UINT64_C(1) << 61)
#define FRAME_POSITION_BITS 56
#define FRAME_MAX_POSITION  ((UINT64_C(1) << FRAME_POSITION_BITS) - 1)

static inline uint64_t frame_of_runtime(uint64_t runtime, uint64_t position)
{
	return FRAME_OF_RUNTIME | runtime << FRAME_POSITION_BITS | (position & FRAME_MAX_POSITION);
}

/* The runtime of the frame that starts with @word, or 0 for a native frame. */
static inline uint32_t frame_runtime(uint64_t word)
{
	return (word & FRAME_OF_RUNTIME) == FRAME_OF_RUNTIME ?
		       word >> FRAME_POSITION_BITS & MAX_RUNTIMES :
		       0;
}

/* A runtime and the id of one of its types, in one word. */
static inline uint64_t type_word(uint64_t runtime, uint64_t id)
{
	return frame_of_runtime(runtime, id);
}

static inline uint32_t frame_words(uint64_t word)
{
	return frame_runtime(word) ? 2 : 1;
}

/* Where an interpreter with a stack of its own was found, and for which thread. */
struct interpreter_place {
	uint64_t loop; /* the address of the interpreter's loop */
	uint64_t thread_pointer;
	bool is_main_in_loop; /* the thread is the main one, and its native stack shows the loop */

	/* The thread is the main one, or its native stack will show whether it is in the loop. */
	bool may_use_globals;

	/* These are about the leaf. The register is the last callee-saved one, r15 or x28, or 0. */
	bool is_in_jit;
	uint64_t sp, last_register;
};

#define MAX_INTERPRETED_FRAMES 1024

/* No offset in an interpreter's frame or function may reach this. */
#define MAX_OBJECT_SIZE 256

/*
 * A group is the frames that one call of the interpreter's loop runs. If a thread's groups may come
 * out of order, each ends in an entry with no code, whose position is the low half of an address in
 * that call's native frame.
 */
struct interpreted_frame {
	uint64_t code;	   /* the id of its code_record; 0 for a frame that runs no code */
	int32_t position;  /* in the bytecode, or else the line */
	uint32_t is_entry; /* the outermost frame that one call of the interpreter's loop has run */
};

/* An interpreter's own stack, leaf first. Only the used part is sent. */
struct interpreted_stack {
	struct record_header header;
	uint32_t file; /* the interpreter's */
	uint8_t status;
	uint8_t is_fiber; /* unknown code has called the outermost loop, and begins the stack */
	uint16_t depth;
	struct interpreted_frame frames[MAX_INTERPRETED_FRAMES];
};

/* The objects that describe one function of an interpreter. One that it lacks is 0. */
struct code_objects {
	uint64_t scope; /* the name of its class or package */
	uint64_t name, file, table;
	int32_t first_line;
	uint32_t kind; /* the runtime chooses what it means */
};

/* The content of a string, or of a table of lines. */
struct object_span {
	uint64_t data;
	uint32_t size, character_size; /* both in bytes, and 0 if the object cannot be read */
	uint64_t own_hash;	       /* what the interpreter has computed, if has_own_hash */
	bool has_own_hash;
};

/* A string that could not be read is empty. */
struct code_text {
	uint16_t size, character_size; /* both in bytes */
};

/* In bytes. Longer ones lose their end. */
#define MAX_CODE_NAME  512 /* and scope */
#define MAX_CODE_FILE  1024
#define MAX_CODE_TABLE 65536

/* One function. The bytes are its scope, its name, its file's name and its table of lines. */
struct code_record {
	struct record_header header;
	struct code_text scope, name, file;
	uint32_t table_size;
	int32_t first_line;
	uint32_t kind;
	uint8_t bytes[];
};

#define MAX_CODE_TEXTS (2 * MAX_CODE_NAME + MAX_CODE_FILE)

static inline uint64_t code_record_size(const struct code_record *code)
{
	return sizeof(*code) + code->scope.size + code->name.size + code->file.size +
	       code->table_size;
}

static inline uint64_t interpreted_stack_size(uint64_t depth)
{
	return __builtin_offsetof(struct interpreted_stack, frames) +
	       depth * sizeof(struct interpreted_frame);
}
