// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/go_rows.h"

#include <errno.h>

#include "base/util.h"
#include "user/unwind/go_frame.h"
#include "user/unwind/go_switch.h"

/* The functions that switch stacks are a few hundred bytes of assembly. */
#define MAX_SWITCH_SIZE (2 * KIB)

/* Real chunks have some hundreds, but a forged one could have any number of empty ones. */
#define MAX_FUNCTIONS_PER_CHUNK 16384

/* Padding gets no row of its own, since it never runs. */
#define MAX_PADDING 64

/* morestack comes at most so many functions after systemstack. */
#define MAX_NEIGHBOURS 8

enum role {
	ROLE_ORDINARY,
	ROLE_ENTRY,
	ROLE_SWITCH, /* moves sp, but its caller waits and the frame pointer still leads there */
	ROLE_MOVABLE_SWITCH, /* and meanwhile the stack that it has left may be moved */
	ROLE_SCHEDULER,	     /* leaves its goroutine, and starts the thread's own stack afresh */
	ROLE_GROWTH,	     /* the same, but for the sake of that goroutine */
	ROLE_PREEMPTION,
	ROLE_SIGNAL_RETURN,
	ROLE_DEAD_END,
};

/*
 * The flags tell these from the wrappers of the same name, which adapt the calling convention. Any
 * other function that writes sp is a dead end. Among those is cgocallback.
 */
static const struct {
	const char *name;
	uint8_t flags;
	enum role role;
} special_functions[] = {
	{ "runtime.goexit", GO_TOP_FRAME, ROLE_ENTRY },
	{ "runtime.mstart", GO_TOP_FRAME, ROLE_ENTRY },
	{ "runtime.rt0_go", GO_TOP_FRAME, ROLE_ENTRY },

	{ "runtime.systemstack", GO_WRITES_SP, ROLE_MOVABLE_SWITCH },
	{ "runtime.asmcgocall", GO_WRITES_SP, ROLE_MOVABLE_SWITCH },
	{ "runtime.mcall", GO_WRITES_SP, ROLE_SCHEDULER },
	{ "runtime.morestack", GO_WRITES_SP, ROLE_GROWTH },
	{ "runtime.nanotime1", GO_WRITES_SP, ROLE_SWITCH },
	{ "runtime.walltime", GO_WRITES_SP, ROLE_SWITCH },
	{ "runtime.vgetrandom1", GO_WRITES_SP, ROLE_SWITCH },
	{ "runtime.callCgoMmap", GO_WRITES_SP, ROLE_SWITCH },
	{ "runtime.callCgoMunmap", GO_WRITES_SP, ROLE_SWITCH },
	{ "runtime.callCgoSigaction", GO_WRITES_SP, ROLE_SWITCH },
	{ "runtime.sigfwd", GO_WRITES_SP, ROLE_SWITCH },
	{ "time.now", GO_WRITES_SP, ROLE_SWITCH },

	{ "runtime.sigreturn", 0, ROLE_SIGNAL_RETURN },
	{ "runtime.sigreturn__sigaction", 0, ROLE_SIGNAL_RETURN },

	/*
	 * A signal handler fakes the calls to these, so what they return to follows no call. For
	 * all but the first it may also reuse a real call, and there is no telling which it did.
	 */
	{ "runtime.asyncPreempt", 0, ABI_FRAME_RECORD_IS_TOP ? ROLE_PREEMPTION : ROLE_DEAD_END },
	{ "runtime.sigpanic", 0, ROLE_DEAD_END },
	{ "runtime.sigpanic0", 0, ROLE_DEAD_END },
	{ "runtime.debugCallV2", 0, ROLE_DEAD_END },
};

static enum role find_role(const struct go_table *table, const struct go_function *function)
{
	char name[GO_STRING_SIZE];

	if (!go_table_name(table, function->name, name))
		return ROLE_DEAD_END;
	for (size_t i = 0; i < ARRAY_SIZE(special_functions); i++)
		if (!(special_functions[i].flags & ~function->flags) &&
		    !strcmp(name, special_functions[i].name))
			return special_functions[i].role;
	return function->flags & GO_WRITES_SP ? ROLE_DEAD_END : ROLE_ORDINARY;
}

static int describe_ordinary(const struct elf_file *elf, const struct go_function *function,
			     const go_runs *deltas, uint8_t flags, struct rows *rows)
{
	struct go_frame frame = go_frame_read(elf, function, deltas);

	vector_for_each(run, deltas) {
		struct unwind_rule rule = go_frame_rule_by_sp(&frame, run->start, run->value);

		rule.flags |= flags;
		if (rows_add(rows, function->start + run->start, &rule))
			return -ENOMEM;
		if (frame.fp_saved <= run->start || frame.fp_saved >= run->end)
			continue;
		rule = go_frame_rule_by_sp(&frame, frame.fp_saved, run->value);
		rule.flags |= flags;
		if (rows_add(rows, function->start + frame.fp_saved, &rule))
			return -ENOMEM;
	}
	return 0;
}

/* Goes by sp in the prologue and the epilogues, and by the frame pointer in between. */
static struct unwind_rule switch_rule(const struct go_frame *frame, const go_runs *deltas,
				      uint32_t offset)
{
	const struct go_run *run = go_runs_find(deltas, offset);
	const struct go_run *soon = go_runs_find(deltas, offset + frame->fp_early);
	bool is_leaving = !run->value || (soon && !soon->value);

	if (frame->is_standard && (offset < frame->fp_set || is_leaving))
		return go_frame_rule_by_sp(frame, offset, run->value);
	return go_frame_rule_by_fp(frame);
}

/* A function, and what its rows are made from. */
struct subject {
	const struct elf_file *elf;
	const struct go_table *table;
	size_t index;
	struct go_function function;
	go_runs deltas;
};

/* The cursor has failed if the code is too long, or cannot be read. */
static struct cursor read_code(const struct elf_file *elf, uint64_t start, uint64_t size,
			       uint8_t code[MAX_SWITCH_SIZE])
{
	if (size > MAX_SWITCH_SIZE || elf_file_read(elf, start, code, size))
		return (struct cursor){ code, .failed = true };
	return cursor_over(code, size);
}

static struct cursor read_own_code(const struct subject *subject, uint8_t code[MAX_SWITCH_SIZE])
{
	return read_code(subject->elf, subject->function.start,
			 subject->deltas.items[subject->deltas.count - 1].end, code);
}

static int describe_switch(const struct subject *subject, bool is_movable, struct rows *rows)
{
	const go_runs *deltas = &subject->deltas;
	struct go_frame frame = go_frame_read(subject->elf, &subject->function, deltas);
	uint8_t bytes[MAX_SWITCH_SIZE];
	struct cursor code = read_own_code(subject, bytes);
	struct go_switch route = {};

	if (code.failed ||
	    (is_movable ? !go_switch_read(code, &route) : go_code_switches_fp(code.at, code.left)))
		return rows_add_kind(rows, subject->function.start, RULE_UNSUPPORTED);

	for (uint32_t offset = 0; offset < code.left; offset += go_code_alignment()) {
		int32_t delta = go_runs_find(deltas, offset)->value;
		struct unwind_rule rule;

		if (go_code_is_tail_call(code.at + offset, code.left - offset))
			rule = go_frame_rule_by_sp(&frame, offset, 0);
		else if (is_movable)
			rule = go_switch_rule(&route, &frame, offset, delta);
		else
			rule = switch_rule(&frame, deltas, offset);
		if (rows_add(rows, subject->function.start + offset, &rule))
			return -ENOMEM;
	}
	return 0;
}

/* Only systemstack shows where a thread's record has the current goroutine. */
static struct unwind_rule growth_rule(const struct subject *subject, struct cursor own_code)
{
	for (size_t back = 1; back <= MIN(subject->index, MAX_NEIGHBOURS); back++) {
		uint8_t bytes[MAX_SWITCH_SIZE];
		struct go_function other;

		if (!go_table_function(subject->table, subject->index - back, &other) ||
		    find_role(subject->table, &other) != ROLE_MOVABLE_SWITCH)
			continue;

		struct unwind_rule rule = {
			RULE_GO_GROWTH,
			.cfa_offset = go_switch_current_offset(read_code(
				subject->elf, other.start, other.end - other.start, bytes)),
			.ra_offset = go_switch_link_offset(own_code),
		};

		if (rule.cfa_offset && (rule.ra_offset || ABI_FRAME_RECORD_IS_TOP))
			return rule;
	}
	return (struct unwind_rule){ .kind = RULE_UNSUPPORTED };
}

static int describe_departure(const struct subject *subject, enum role role, struct rows *rows)
{
	uint8_t bytes[MAX_SWITCH_SIZE];
	struct cursor code = read_own_code(subject, bytes);
	uint32_t departure = go_switch_departure(code);
	struct unwind_rule rule = { .kind = RULE_ENTRY };

	if (!departure)
		return rows_add_kind(rows, subject->function.start, RULE_UNSUPPORTED);
	if (role == ROLE_GROWTH)
		rule = growth_rule(subject, code);
	return describe_ordinary(subject->elf, &subject->function, &subject->deltas, 0, rows) ?:
		       rows_add(rows, subject->function.start + departure, &rule);
}

static int describe_code(const struct subject *subject, struct rows *rows)
{
	const struct go_function *function = &subject->function;
	enum role role = find_role(subject->table, function);

	switch (role) {
	case ROLE_ORDINARY:
	case ROLE_PREEMPTION:
		return describe_ordinary(subject->elf, function, &subject->deltas,
					 role == ROLE_PREEMPTION ? RULE_RA_IS_EXACT : 0, rows);
	case ROLE_SWITCH:
	case ROLE_MOVABLE_SWITCH:
		return describe_switch(subject, role == ROLE_MOVABLE_SWITCH, rows);
	case ROLE_SCHEDULER:
	case ROLE_GROWTH:
		return describe_departure(subject, role, rows);
	case ROLE_ENTRY:
		return rows_add_kind(rows, function->start, RULE_ENTRY);
	case ROLE_SIGNAL_RETURN:
		/* A handler returns to its first byte, and that is looked up one byte early. */
		return rows_add_kind(rows, function->start - 1, RULE_SIGNAL);
	default:
		return rows_add_kind(rows, function->start, RULE_UNSUPPORTED);
	}
}

static int describe_function(struct subject *subject, struct rows *rows)
{
	struct go_function *function = &subject->function;
	go_runs *deltas = &subject->deltas;

	deltas->count = 0;
	if (!go_table_function(subject->table, subject->index, function))
		return rows_add_kind(rows, go_table_start(subject->table, subject->index),
				     RULE_FRAME_POINTER);
	if (go_table_runs(subject->table, function, GO_STACK_DELTA, deltas))
		return -ENOMEM;
	if (!deltas->count || deltas->items[0].value)
		return rows_add_kind(rows, function->start, RULE_UNSUPPORTED);
	if (describe_code(subject, rows))
		return -ENOMEM;

	/* Go's own linker can put C code that it has no name for after the padding. */
	uint64_t end = function->start + deltas->items[deltas->count - 1].end;

	return function->end - end > MAX_PADDING ? rows_add_kind(rows, end, RULE_FRAME_POINTER) : 0;
}

static void subject_deinit(struct subject *subject)
{
	vector_deinit(&subject->deltas);
}

int go_rows_describe(const struct elf_file *elf, const struct go_table *table, struct rows *rows)
{
	CLEANUP(subject_deinit) struct subject subject = { .elf = elf, .table = table };
	size_t first;

	if (!go_table_search(table, rows->start, &first))
		return 0;

	/* A function that starts right at the end may claim the byte before it. */
	for (size_t i = first; i < go_table_count(table); i++) {
		uint64_t start = go_table_start(table, i);

		if (start > rows->end)
			break;
		if (i - first == MAX_FUNCTIONS_PER_CHUNK)
			return rows_add_kind(rows, start, RULE_UNSUPPORTED);
		subject.index = i;
		if (describe_function(&subject, rows))
			return -ENOMEM;
	}
	return 0;
}
