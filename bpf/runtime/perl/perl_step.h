/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The steps through a Perl stack, for bpf/runtime/interpreter.bpf.h.
 *
 * An interpreter has a list of stacks, since a sort, a signal handler and the like each begin one.
 * On a stack, each sub and eval has a context, which has the statement that called it. The main
 * program has none, and so comes last. A frame's position is its line.
 *
 * The state of a thread, as the walk calls it, is the address of a pointer to its interpreter.
 */
#pragma once

#include "bpf/runtime/perl/perl.h"
#include "bpf/runtime/perl/perl_lines.h"
#include "bpf/shared/hash.h"

/* As runtime_read(), for as much of a C string as fits. Returns its length, or 0. */
/* NOLINTNEXTLINE(readability-redundant-declaration): only natively is it defined first */
static inline uint32_t runtime_read_string(const void *memory, char *to, uint32_t size,
					   uint64_t address);

struct perl_stack {
	uint64_t values, contexts, outer, inner;
	int32_t top, capacity, top_call, type;
};

struct perl_context {
	uint8_t type, unused[15];
	uint64_t statement, unused_words[3];
	uint64_t return_op; /* 0 if it returns to C */
	int32_t outer_call;
	uint64_t pad, sub, rest[3];
};

#define PERL_CONTEXT_MASK   15
#define PERL_SUB_CONTEXT    9
#define PERL_FORMAT_CONTEXT 10
#define PERL_EVAL_CONTEXT   11
#define PERL_IS_BLOCK	    0x40 /* of an eval */
#define PERL_IS_REPEATED    0x80 /* a sub's context is there again, for code in a pattern */

/* The head of any value. */
struct perl_value {
	uint64_t body;
	uint32_t references, flags;
	uint64_t content;
};

#define PERL_VALUE_MASK 0xff
#define PERL_GLOB	9
#define PERL_HASH	12
#define PERL_CODE	13
#define PERL_FORMAT	14

struct perl_sub {
	uint64_t unused[4], package, first_op, root, glob_or_name, file, pads, outside;
	uint32_t sequence, flags;
};

#define PERL_HAS_NAME	0x8000 /* in place of a glob */
#define PERL_IS_LEXICAL 0x10000

struct perl_glob {
	uint64_t unused[4], name, package;
};

/* What a hash that is a package has besides. With a count, the name is the first of an array. */
struct perl_package {
	uint64_t name, unused[2];
	int32_t iterator, name_count;
};

#define PERL_HASH_LAST_BUCKET 24
#define PERL_HASH_BODY_SIZE   32

/* Its bytes follow. */
struct perl_key {
	uint32_t hash, size;
};

/* Marks an object that is a C string. Any other is a key. */
#define PERL_C_STRING (UINT64_C(1) << 63)

/* glibc's record of a thread has the values of the first keys, and then a pointer to those. */
#define PTHREAD_FIRST_KEYS 32
#define PTHREAD_KEY_SIZE   16
#define PTHREAD_WORDS	   256

struct interpreter {
	uint64_t thread, frame, next_thread; /* the frame is the address of a stack */
	bool is_fiber, is_leaf;

	union {
		struct runtime_facts facts;
		struct perl_build build;
	};
	struct interpreter_place place;
	uint64_t searched;

	/* The next context is ->top_call on this stack, and is running that statement. */
	struct perl_stack stack;
	uint64_t statement;

	/* Of the last step. */
	enum perl_kind kind;
	uint64_t file;
	struct perl_context context;
	struct perl_op op;
	struct perl_sub sub;
	struct perl_search search;
	char text[MAX_CODE_FILE];
};

static inline bool perl_read_stack(struct interpreter *perl, const void *memory, uint64_t address)
{
	const struct perl_stack *stack = &perl->stack;

	return runtime_read(memory, &perl->stack, sizeof(perl->stack), address) &&
	       stack->contexts && stack->top_call >= -1 && stack->top_call <= stack->capacity &&
	       stack->top <= stack->capacity;
}

/* @base is an interpreter, or for a build that has none, the address of the loop. */
static inline bool perl_enter(struct interpreter *perl, const void *memory, uint64_t base)
{
	uint64_t stack = base ? runtime_read_word(memory, base + perl->build.stack) : 0;

	if (!stack || !perl_read_stack(perl, memory, stack))
		return false;
	perl->frame = stack;
	perl->statement = runtime_read_word(memory, base + perl->build.statement);
	perl->search.wanted = runtime_read_word(memory, base + perl->build.op);
	return true;
}

static inline void interpreter_start(struct interpreter *perl, const void *memory,
				     const struct runtime_facts *facts,
				     const struct interpreter_place *place)
{
	perl->facts = *facts;
	perl->place = *place;
	perl->thread = perl->frame = perl->next_thread = perl->searched = 0;
	perl->is_fiber = perl->search.wants_next = false;
	perl->is_leaf = true;
	perl->search.moves_left = MAX_PERL_WALK_MOVES;
	if (perl->build.thread_key)
		return;
	perl->searched = UINT32_MAX;
	if (place->may_use_globals)
		perl_enter(perl, memory,
			   perl->build.first_interpreter ?
				   runtime_read_word(memory,
						     place->loop + perl->build.first_interpreter) :
				   place->loop);
}

static inline bool interpreter_try_thread(struct interpreter *perl, const void *memory,
					  uint64_t thread)
{
	if (!thread || !perl->build.thread_key ||
	    !perl_enter(perl, memory, runtime_read_word(memory, thread)))
		return false;
	perl->thread = thread;
	return true;
}

/* The address of the thread's value for Perl's key, if the @nth word of its record leads to it. */
static inline uint64_t perl_try_key(const struct interpreter *perl, const void *memory,
				    uint64_t nth)
{
	uint64_t address = perl->place.thread_pointer +
			   (nth - ABI_PTHREAD_IS_BELOW * PTHREAD_WORDS) * sizeof(address);
	uint64_t values = address - (uint64_t)PTHREAD_FIRST_KEYS * PTHREAD_KEY_SIZE;

	if (runtime_read_word(memory, address) != values)
		return 0;

	uint64_t key =
		(uint32_t)runtime_read_word(memory, perl->place.loop + perl->build.thread_key);

	return key < PTHREAD_FIRST_KEYS ? values + key * PTHREAD_KEY_SIZE + sizeof(key) : 0;
}

static inline bool interpreter_search(struct interpreter *perl, const void *memory)
{
	uint64_t nth = perl->searched++, tries = perl->build.context.model ? 1 : PTHREAD_WORDS;
	uint64_t variable = 0;

	if (perl->thread || nth > tries)
		return false;

	/* The kernel saves a thread pointer only at a switch, so a new program's can be stale. */
	if (nth == tries && perl->place.is_main_in_loop)
		variable = perl->place.loop + perl->build.first_interpreter;
	else if (nth < tries && perl->build.context.model)
		variable = runtime_locate_tls(memory, &perl->place, perl->build.context);
	else if (nth < tries)
		variable = perl_try_key(perl, memory, nth);
	return !interpreter_try_thread(perl, memory, variable);
}

/* Returns the address of the body, or 0 if the value is not of one of these types. */
static inline uint64_t perl_body(const void *memory, uint64_t address, uint8_t first, uint8_t last)
{
	struct perl_value value;

	if (!address || !runtime_read(memory, &value, sizeof(value), address) ||
	    (value.flags & PERL_VALUE_MASK) < first || (value.flags & PERL_VALUE_MASK) > last)
		return 0;
	return value.body;
}

/* Without threads, a statement has a glob whose name is "_<" and that of the file. */
static inline uint64_t perl_file(const struct interpreter *perl, const void *memory, uint64_t file)
{
	if (perl->build.thread_key || !file)
		return file;

	uint64_t glob = perl_body(memory, file, PERL_GLOB, PERL_GLOB);

	return glob ? runtime_read_word(memory, glob + __builtin_offsetof(struct perl_glob, name)) +
			       sizeof(struct perl_key) + 2 :
		      0;
}

/* Fills in the frame that runs ->statement. */
static inline bool perl_take_statement(struct interpreter *perl, const void *memory,
				       struct interpreted_frame *frame)
{
	if (!runtime_read(memory, &perl->op, sizeof(perl->op), perl->statement))
		return false;
	perl->file = perl_file(perl, memory, perl->op.file);
	frame->position = perl_line(&perl->search, memory, &perl->op);
	frame->code = hash_word(hash_word(perl->kind, perl->file),
				perl->kind == PERL_SUB ? perl->context.sub : 0);
	perl->is_leaf = false;
	return true;
}

/* Whether the sub's context is there, but the statement is still the caller's, or is so again. */
static inline bool perl_is_outside_sub(const struct interpreter *perl, const void *memory)
{
	uint64_t body = perl_body(memory, perl->context.sub, PERL_CODE, PERL_FORMAT);
	uint64_t op = perl->search.wanted;

	return op == runtime_read_word(memory,
				       body + __builtin_offsetof(struct perl_sub, first_op)) ||
	       runtime_read_word(memory, op) == perl->context.return_op ||
	       !runtime_read_word(memory, op);
}

static inline bool perl_step_context(struct interpreter *perl, const void *memory,
				     struct interpreted_frame *frame)
{
	const struct perl_context *context = &perl->context;
	int32_t index = perl->stack.top_call;

	if (!runtime_read(memory, &perl->context, sizeof(*context),
			  perl->stack.contexts + index * sizeof(*context)) ||
	    context->outer_call >= index)
		return false;

	uint8_t type = context->type & PERL_CONTEXT_MASK;

	perl->stack.top_call = context->outer_call;
	if (type < PERL_SUB_CONTEXT || type > PERL_EVAL_CONTEXT)
		return false;
	if (type == PERL_SUB_CONTEXT && context->type & PERL_IS_REPEATED)
		return true;
	perl->kind = type == PERL_EVAL_CONTEXT ? PERL_EVAL : PERL_SUB;
	frame->is_entry = !context->return_op &&
			  !(type == PERL_EVAL_CONTEXT && context->type & PERL_IS_BLOCK);

	/* The time of going in and out then counts as the caller's. */
	if (perl->is_leaf && perl->kind == PERL_SUB && perl->statement == context->statement &&
	    perl_is_outside_sub(perl, memory))
		return true;
	if (!perl_take_statement(perl, memory, frame))
		return false;
	perl->statement = context->statement;
	perl->search.wanted = context->return_op;
	perl->search.wants_next = true;
	return true;
}

static inline bool interpreter_step(struct interpreter *perl, const void *memory,
				    struct interpreted_frame *frame)
{
	*frame = (struct interpreted_frame){};
	if (perl->stack.top_call >= 0)
		return perl_step_context(perl, memory, frame);
	perl->frame = perl->stack.outer;
	if (perl->frame)
		return perl_read_stack(perl, memory, perl->frame);
	perl->kind = PERL_MAIN;
	return perl_take_statement(perl, memory, frame);
}

/* Before 5.36, that part of a package follows its buckets. */
static inline uint64_t perl_package_name(const struct interpreter *perl, const void *memory,
					 uint64_t address)
{
	struct perl_value hash;
	struct perl_package package;

	if (!address || !runtime_read(memory, &hash, sizeof(hash), address) ||
	    (hash.flags & PERL_VALUE_MASK) != PERL_HASH)
		return 0;
	address = hash.body + PERL_HASH_BODY_SIZE;
	if (perl->build.minor < 36)
		address = hash.content +
			  (runtime_read_word(memory, hash.body + PERL_HASH_LAST_BUCKET) + 1) *
				  sizeof(address);
	runtime_read(memory, &package, sizeof(package), address);
	return package.name_count ? runtime_read_word(memory, package.name) : package.name;
}

static inline bool interpreter_read_code(struct interpreter *perl, const void *memory,
					 uint64_t code, struct code_objects *objects)
{
	const struct perl_sub *sub = &perl->sub;
	struct {
		uint64_t name, package;
	} glob;

	(void)code;
	objects->kind = perl->kind;
	objects->file = perl->file ? perl->file | PERL_C_STRING : 0;
	if (perl->kind != PERL_SUB)
		return true;
	if (!runtime_read(memory, &perl->sub, sizeof(*sub),
			  perl_body(memory, perl->context.sub, PERL_CODE, PERL_FORMAT)))
		return false;
	glob.name = sub->glob_or_name;
	glob.package = sub->package;
	if (!(sub->flags & PERL_HAS_NAME))
		runtime_read(memory, &glob, sizeof(glob),
			     perl_body(memory, sub->glob_or_name, PERL_GLOB, PERL_GLOB) +
				     __builtin_offsetof(struct perl_glob, name));
	objects->name = glob.name;
	if (!(sub->flags & PERL_IS_LEXICAL))
		objects->scope = perl_package_name(perl, memory, glob.package);
	return true;
}

static inline void interpreter_read_span(struct interpreter *perl, const void *memory,
					 uint64_t object, struct object_span *span)
{
	struct perl_key key;

	if (object & PERL_C_STRING) {
		span->data = object & ~PERL_C_STRING;
		span->size =
			runtime_read_string(memory, perl->text, sizeof(perl->text), span->data);
		span->character_size = 1;
	} else if (runtime_read(memory, &key, sizeof(key), object)) {
		*span = (struct object_span){ object + sizeof(key), key.size + PERL_NAME_END, 1,
					      key.hash, true };
	}
}
