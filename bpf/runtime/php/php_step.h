/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The steps through a PHP stack, for bpf/runtime/interpreter.bpf.h.
 *
 * A process has one list of frames, which starts in PHP's globals. It has a frame for each call of
 * a function that is written in C too. A frame's position is its line.
 */
#pragma once

#include "bpf/runtime/php/php.h"
#include "bpf/shared/hash.h"
#include "bpf/shared/runtime_step.h"

/* In a frame's flags. */
#define PHP_CALLED_FROM_C (1 << 17)

#define PHP_FUNCTION_NAME  8
#define PHP_FUNCTION_CLASS 16
#define PHP_FUNCTION_HEAD  24 /* all that is needed of a function that is written in C */
#define PHP_CLASS_NAME	   8

#define PHP_GENERATOR_FRAME    56
#define PHP_GENERATOR_DELEGATE 152 /* the one that it yields from */

/* A longer chain of "yield from" ends the walk. */
#define MAX_PHP_DELEGATORS 128

#define PHP_INCLUDE_OR_EVAL 73

struct php_opline {
	uint64_t handler;
	uint32_t operands[3], detail, line;
	uint8_t opcode, operand_types[3];
};

#define PHP_TYPE_MASK 15
#define PHP_STRING    6

/* Its bytes follow. */
struct php_string {
	uint32_t references, type;
	uint64_t hash, size;
};

struct interpreter {
	uint64_t thread, frame, next_thread;
	bool is_fiber, is_leaf;

	union {
		struct runtime_facts facts;
		struct php_build build;
	};
	struct interpreter_place place;

	/* The frames of the generators that yield from the last one, outermost first. */
	uint64_t delegator_count, delegators[MAX_PHP_DELEGATORS];
	uint64_t after_delegators;

	/* Of the last step. */
	struct php_frame current;
	union object_fields function;
	uint32_t start;
};

static inline void interpreter_start(struct interpreter *php, const void *memory,
				     const struct runtime_facts *facts,
				     const struct interpreter_place *place)
{
	php->facts = *facts;
	php->place = *place;
	php->thread = php->frame = php->next_thread = php->delegator_count = 0;
	php->is_fiber = false;
	php->is_leaf = true;
	if (place->may_use_globals)
		php->frame = runtime_read_word(memory, place->loop + php->build.globals +
							       php->build.layout.globals_frame);
}

static inline bool interpreter_try_thread(struct interpreter *php, const void *memory,
					  uint64_t thread)
{
	(void)memory, (void)thread;
	return php->frame;
}

static inline bool interpreter_search(struct interpreter *php, const void *memory)
{
	(void)php, (void)memory;
	return false;
}

/* A frame with no function, but with an object, stands for generators that yield from another. */
static inline bool php_list_delegators(struct interpreter *php, const void *memory)
{
	uint64_t generator = php->current.object;

	php->after_delegators = php->current.caller;
	for (uint64_t count = 0; count < MAX_PHP_DELEGATORS; count++) {
		uint64_t delegate = runtime_read_word(memory, generator + PHP_GENERATOR_DELEGATE);

		php->delegator_count = count;
		if (!delegate)
			return true;
		php->delegators[count] = runtime_read_word(memory, generator + PHP_GENERATOR_FRAME);
		generator = delegate;
	}
	return false;
}

/* Reads the next frame into ->current. Sets *@is_running unless it is that of a delegator. */
static inline bool php_next_frame(struct interpreter *php, const void *memory, bool *is_running)
{
	*is_running = !php->delegator_count;
	if (*is_running) {
		bool is_read =
			runtime_read(memory, &php->current, sizeof(php->current), php->frame);

		php->frame = php->current.caller;
		return is_read;
	}

	uint64_t last = BOUNDED(--php->delegator_count, MAX_PHP_DELEGATORS - 1);

	php->frame = last ?: php->after_delegators;
	return runtime_read(memory, &php->current, sizeof(php->current), php->delegators[last]);
}

static inline bool php_is_in_function(const struct interpreter *php, uint64_t opline)
{
	const struct php_layout *layout = &php->build.layout;
	uint64_t offset = opline - object_field(&php->function, words, layout->function_oplines);

	return !(offset % sizeof(struct php_opline)) &&
	       offset / sizeof(struct php_opline) <
		       object_field(&php->function, ints, layout->function_opline_count);
}

/*
 * The running function saves its place only before something that may throw. The interpreter keeps
 * the true one in a register, and the JIT's code keeps it nowhere.
 */
static inline int32_t php_line(const struct interpreter *php, const void *memory)
{
	uint64_t address = php->current.opline;
	struct php_opline opline;

	if (php->is_leaf && php_is_in_function(php, php->place.last_register))
		address = php->place.last_register;
	if ((php->is_leaf && php->place.is_in_jit) || !php_is_in_function(php, address))
		return 0;
	runtime_read(memory, &opline, sizeof(opline), address);
	return (int32_t)opline.line;
}

/* For code that is in no function. */
static inline enum php_start php_start_of(const struct interpreter *php, const void *memory)
{
	uint64_t caller = php->current.caller;
	struct php_opline opline;

	if (!caller ||
	    !runtime_read(memory, &opline, sizeof(opline), runtime_read_word(memory, caller)))
		return PHP_BY_ENGINE;
	return opline.opcode == PHP_INCLUDE_OR_EVAL ? opline.detail : PHP_BY_ENGINE;
}

static inline bool php_read_function(struct interpreter *php, const void *memory)
{
	uint64_t function = php->current.function;

	return runtime_read_object(memory, &php->function, php->build.layout.function_file + 16,
				   function) ||
	       runtime_read_object(memory, &php->function, PHP_FUNCTION_HEAD, function);
}

static inline bool interpreter_step(struct interpreter *php, const void *memory,
				    struct interpreted_frame *frame)
{
	bool is_running;

	*frame = (struct interpreted_frame){};
	if (!php_next_frame(php, memory, &is_running))
		return false;
	if (!php->current.function) {
		bool is_read =
			!(php->current.flags & PHP_TYPE_MASK) || php_list_delegators(php, memory);

		php->frame = php->delegator_count ?: php->frame;
		return is_read;
	}
	if (!php_read_function(php, memory))
		return false;

	uint8_t type = php->function.bytes[0];
	bool has_name = php->function.words[PHP_FUNCTION_NAME / 8];

	php->start = 0;
	if (type == PHP_INTERNAL) {
		/* A fiber begins with a nameless one. The frames that resumed it come next. */
		php->is_fiber |= !has_name && !php->is_leaf;
		frame->code = has_name ? php->current.function : 0;
	} else if (type == PHP_USER || type == PHP_EVAL) {
		php->start = has_name ? 0 : php_start_of(php, memory);
		frame->code = hash_word(php->current.function, php->start);
		frame->position = php_line(php, memory);
		frame->is_entry =
			is_running && !php->is_fiber && php->current.flags & PHP_CALLED_FROM_C;
	} else {
		return false;
	}
	php->is_leaf = false;
	return true;
}

static inline bool interpreter_read_code(struct interpreter *php, const void *memory, uint64_t code,
					 struct code_objects *objects)
{
	const union object_fields *function = &php->function;
	uint64_t class = function->words[PHP_FUNCTION_CLASS / 8];
	uint16_t file = php->build.layout.function_file;

	(void)code;
	objects->name = function->words[PHP_FUNCTION_NAME / 8];
	objects->kind = php->start;
	if (class && objects->name)
		objects->scope = runtime_read_word(memory, class + PHP_CLASS_NAME);
	if (function->bytes[0] == PHP_INTERNAL)
		return true;
	objects->file = object_field(function, words, file);
	objects->first_line = (int32_t)object_field(function, ints, file + 8);
	return objects->file;
}

/* PHP's own hash is too weak to tell names apart. */
static inline void interpreter_read_span(const struct interpreter *php, const void *memory,
					 uint64_t object, struct object_span *span)
{
	struct php_string string;

	(void)php;
	if (runtime_read(memory, &string, sizeof(string), object) &&
	    (string.type & PHP_TYPE_MASK) == PHP_STRING)
		*span = (struct object_span){ object + sizeof(string), string.size,
					      .character_size = 1 };
}
