/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The steps through a Ruby stack, for bpf/runtime/interpreter.bpf.h.
 *
 * A thread-local variable points to the context of the thread's current fiber, which has an array
 * of frames. Since 3.3 that variable has no symbol, but Ruby has only a few, so each is tried. The
 * state of a thread, as the walk calls it, is the address of the variable.
 *
 * A frame's position is its line.
 */
#pragma once

#include "bpf/runtime/ruby/ruby_objects.h"
#include "bpf/shared/hash.h"

#define RUBY_VM_MAIN_THREAD 40

struct ruby_frame {
	uint64_t pc, sp, instructions, self, environment;
};

/* The words that end at a frame's environment. A block's leads to that of the code around it. */
struct ruby_environment {
	uint64_t method, outer, flags;
};

#define RUBY_IS_OUTERMOST 0x02
#define RUBY_ENDS_LOOP	  0x20

#define RUBY_FRAME_MASK 0x7fff0001
#define RUBY_METHOD	0x11110001
#define RUBY_BLOCK	0x22220001
#define RUBY_CLASS_BODY 0x33330001
#define RUBY_FILE	0x44440001
#define RUBY_C_METHOD	0x55550001
#define RUBY_C_BLOCK	0x66660001
#define RUBY_EVAL	0x77770001
#define RUBY_RESCUE	0x78880001
#define RUBY_DUMMY	0x79990001

/* A block that is nested more deeply goes without its method's class. */
#define MAX_RUBY_NESTING 32

/* In the body of some instructions. */
#define RUBY_BODY_WORDS	     4
#define RUBY_BODY_CODE	     8
#define RUBY_BODY_FILE	     64
#define RUBY_BODY_LABEL	     80
#define RUBY_BODY_FIRST_LINE 88

/* The type at the start of a body, for the code of a rescue or an ensure clause, or of an eval. */
#define RUBY_BODY_OF_RESCUE 4
#define RUBY_BODY_OF_EVAL   6

#define RUBY_LINE_SIZE 12

/* In a method's definition, the id that it had before any alias. */
#define RUBY_DEFINITION_ID 32

struct interpreter {
	uint64_t thread, frame, next_thread;
	bool is_fiber, is_leaf;

	union {
		struct runtime_facts facts;
		struct ruby_build build;
	};
	struct interpreter_place place;
	uint64_t searched, locals, stack_end;

	/* A rescue clause has a frame, but shows as a line of the code around it. -1 for none. */
	int32_t rescue_line;

	/* Of the last step. */
	bool is_in_c;
	uint64_t definition, owner, body_address;
	struct ruby_frame current;
	struct ruby_environment environment;
	struct ruby_object object;
	union object_fields body;
};

static inline void interpreter_start(struct interpreter *ruby, const void *memory,
				     const struct runtime_facts *facts,
				     const struct interpreter_place *place)
{
	(void)memory;
	ruby->facts = *facts;
	ruby->place = *place;
	ruby->thread = ruby->frame = ruby->next_thread = ruby->searched = 0;
	ruby->is_fiber = false;
	ruby->is_leaf = true;
	ruby->rescue_line = -1;
}

static inline bool interpreter_try_thread(struct interpreter *ruby, const void *memory,
					  uint64_t thread)
{
	uint64_t address = thread ? runtime_read_word(memory, thread) : 0;
	struct ruby_context context;

	if (!address || !runtime_read(memory, &context, sizeof(context), address) ||
	    !ruby_has_frame(&context, context.frame) || !ruby->build.layout.frame_size ||
	    (ruby_stack_end(&context) - context.frame) % ruby->build.layout.frame_size)
		return false;
	ruby->thread = thread;
	ruby->frame = context.frame;
	ruby->stack_end = ruby_stack_end(&context);

	/* Each context but the process's first has its native stack right below its frames. */
	ruby->is_fiber = ruby->place.sp < context.stack;
	return true;
}

static inline uint64_t ruby_vm(const struct interpreter *ruby, const void *memory)
{
	uint64_t vm = runtime_read_word(memory, ruby->place.loop + ruby->build.vm);

	return ruby->build.vm_is_in_table ? runtime_read_word(memory, vm) : vm;
}

static inline bool interpreter_search(struct interpreter *ruby, const void *memory)
{
	uint64_t nth = ruby->searched++, variable = 0;

	if (ruby->thread || nth > ruby->build.local_words)
		return false;
	if (!nth)
		ruby->locals = runtime_locate_tls(memory, &ruby->place, ruby->build.locals);

	/* The kernel saves a thread pointer only at a switch, so a new program's can be stale. */
	if (nth == ruby->build.local_words && ruby->place.is_main_in_loop)
		variable = runtime_read_word(memory, ruby_vm(ruby, memory) + RUBY_VM_MAIN_THREAD) +
			   ruby->build.layout.thread_context;
	else if (nth < ruby->build.local_words && ruby->locals)
		variable = ruby->locals + nth * sizeof(variable);
	return !interpreter_try_thread(ruby, memory, variable);
}

static inline bool ruby_read_environment(struct interpreter *ruby, const void *memory,
					 uint64_t address)
{
	return runtime_read(memory, &ruby->environment, sizeof(ruby->environment),
			    address - __builtin_offsetof(struct ruby_environment, flags));
}

/* Sets ->definition and ->owner, to 0 for code that is in no method. */
static inline void ruby_find_method(struct interpreter *ruby, const void *memory)
{
	const struct ruby_environment *environment = &ruby->environment;
	struct ruby_object *entry = &ruby->object;

	for (int i = 0; i < MAX_RUBY_NESTING; i++) {
		ruby_read(memory, entry, environment->method);
		if ((entry->flags & RUBY_MEMO_MASK) == RUBY_METHOD_ENTRY ||
		    environment->flags & RUBY_IS_OUTERMOST ||
		    !ruby_read_environment(ruby, memory, environment->outer & ~UINT64_C(3)))
			break;
	}

	/* Once the method uses $~ or $_, an object for those takes the place of its entry. */
	if ((entry->flags & RUBY_MEMO_MASK) == RUBY_SPECIAL_VARS)
		ruby_read(memory, entry, entry->class);

	bool is_found = (entry->flags & RUBY_MEMO_MASK) == RUBY_METHOD_ENTRY;

	ruby->definition = is_found ? entry->words[0] : 0;
	ruby->owner = is_found ? entry->words[2] : 0;
}

static inline bool ruby_read_body(struct interpreter *ruby, const void *memory)
{
	ruby_read(memory, &ruby->object, ruby->current.instructions);
	ruby->body_address = ruby->object.words[0];
	return (ruby->object.flags & RUBY_MEMO_MASK) == RUBY_INSTRUCTIONS &&
	       runtime_read_object(memory, &ruby->body, ruby->build.layout.body_lines + 32,
				   ruby->body_address);
}

/* The pc is past the instruction that is being run. The JIT's code saves it only for a call. */
static inline int32_t ruby_line(const struct interpreter *ruby, const void *memory)
{
	const union object_fields *body = &ruby->body;
	uint16_t lines = ruby->build.layout.body_lines;
	uint64_t word = (ruby->current.pc - body->words[RUBY_BODY_CODE / 8]) / sizeof(word);
	uint32_t count = object_field(body, ints, lines + 16), rank = count;

	if ((ruby->is_leaf && ruby->place.is_in_jit) || word > body->ints[RUBY_BODY_WORDS / 4])
		return 0;
	if (count > 1)
		rank = ruby_rank(memory, object_field(body, words, lines + 24), word - !!word);
	if (!rank || rank > count)
		return 0;
	return (int32_t)runtime_read_word(memory, object_field(body, words, lines) +
							  (uint64_t)(rank - 1) * RUBY_LINE_SIZE);
}

static inline bool ruby_is_code(uint32_t type)
{
	return type == RUBY_METHOD || type == RUBY_BLOCK || type == RUBY_CLASS_BODY ||
	       type == RUBY_FILE || type == RUBY_EVAL || type == RUBY_RESCUE;
}

static inline bool interpreter_step(struct interpreter *ruby, const void *memory,
				    struct interpreted_frame *frame)
{
	if (!runtime_read(memory, &ruby->current, sizeof(ruby->current), ruby->frame) ||
	    !ruby_read_environment(ruby, memory, ruby->current.environment))
		return false;
	ruby->frame += ruby->build.layout.frame_size;
	if (ruby->frame >= ruby->stack_end)
		ruby->frame = 0;

	uint32_t type = ruby->environment.flags & RUBY_FRAME_MASK;

	*frame = (struct interpreted_frame){};
	if (type == RUBY_DUMMY || type == RUBY_C_BLOCK)
		return true;
	ruby->is_in_c = type == RUBY_C_METHOD;
	if (!ruby->is_in_c) {
		if (!ruby_is_code(type) || !ruby_read_body(ruby, memory))
			return false;
		frame->is_entry = !!(ruby->environment.flags & RUBY_ENDS_LOOP);
		frame->position =
			ruby->rescue_line < 0 ? ruby_line(ruby, memory) : ruby->rescue_line;
		ruby->rescue_line = type == RUBY_RESCUE ? frame->position : -1;
	}
	ruby->is_leaf = false;
	if (type == RUBY_RESCUE) {
		frame->position = 0;
		return true;
	}
	ruby_find_method(ruby, memory);
	frame->code = hash_word(hash_word(0, ruby->owner),
				ruby->is_in_c ? ruby->definition : ruby->current.instructions);
	return !ruby->is_in_c || ruby->definition;
}

/* The name of the class in ->object, which is at @class; or else the object that it belongs to. */
static inline uint64_t ruby_class_field(const struct interpreter *ruby, const void *memory,
					uint64_t class, bool wants_name)
{
	const struct ruby_layout *layout = &ruby->build.layout;

	if (layout->class_name)
		return runtime_read_word(
			memory, class + (wants_name ? layout->class_name : layout->class_attached));

	/* That object is the first variable. */
	uint64_t id = wants_name ? runtime_read_word(memory,
						     ruby->place.loop + ruby->build.class_name_id) :
				   0;

	if (layout->version == 301)
		return ruby_variable_by_table(memory, &ruby->object, id);
	return ruby_variable_by_shape(
		memory, &ruby->object,
		runtime_read_word(memory, ruby_vm(ruby, memory) + ruby->build.vm_shapes), id);
}

static inline void ruby_find_scope(struct interpreter *ruby, const void *memory,
				   struct code_objects *objects)
{
	uint64_t class = ruby->owner;
	uint32_t type = ruby_read(memory, &ruby->object, class);

	if (type == RUBY_CLASS && ruby->object.flags & ruby->build.layout.singleton_flag) {
		objects->kind = RUBY_OF_CLASS;
		class = ruby_class_field(ruby, memory, class, false);
		type = ruby_read(memory, &ruby->object, class);
	}
	if (type == RUBY_CLASS || type == RUBY_MODULE)
		objects->scope = ruby_class_field(ruby, memory, class, true);
}

/* An eval goes by the label of the code that it runs in. */
static inline uint64_t ruby_label(const struct interpreter *ruby, const void *memory)
{
	uint64_t body = ruby->body_address;
	uint32_t type = ruby->body.ints[0];

	for (int i = 0;
	     i < MAX_RUBY_NESTING && type >= RUBY_BODY_OF_RESCUE && type <= RUBY_BODY_OF_EVAL;
	     i++) {
		uint64_t parent = runtime_read_word(memory, body + ruby->build.layout.body_parent);

		body = runtime_read_word(memory,
					 parent + __builtin_offsetof(struct ruby_object, words));
		type = runtime_read_word(memory, body);
	}
	return body == ruby->body_address ? ruby->body.words[RUBY_BODY_LABEL / 8] :
					    runtime_read_word(memory, body + RUBY_BODY_LABEL);
}

static inline bool interpreter_read_code(struct interpreter *ruby, const void *memory,
					 uint64_t code, struct code_objects *objects)
{
	const union object_fields *body = &ruby->body;

	(void)code;
	ruby_find_scope(ruby, memory, objects);
	if (ruby->is_in_c) {
		objects->name = ruby_id_text(
			memory, ruby->place.loop + ruby->build.symbols,
			runtime_read_word(memory, ruby->definition + RUBY_DEFINITION_ID));
		return true;
	}
	objects->name = ruby_label(ruby, memory);
	objects->file = body->words[RUBY_BODY_FILE / 8];

	/* In 3.1 it is one of Ruby's own integers. */
	objects->first_line = (int32_t)body->ints[RUBY_BODY_FIRST_LINE / 4] >>
			      (ruby->build.layout.version == 301);
	return true;
}

static inline void interpreter_read_span(const struct interpreter *ruby, const void *memory,
					 uint64_t object, struct object_span *span)
{
	ruby_text(&ruby->build.layout, memory, object, span);
}
