// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/go_rows.h"

#include <errno.h>

#include "base/elf/go_release.h"
#include "base/util.h"
#include "user/unwind/go_frame.h"
#include "user/unwind/go_switch.h"

/* The functions that switch stacks are a few hundred bytes of assembly. */
#define MAX_SWITCH_SIZE (2 * KIB)

/* Real chunks have some hundreds, but a forged one could have any number of empty ones. */
#define MAX_FUNCTIONS_PER_CHUNK 16384

/* Padding gets no row of its own, since it never runs. */
#define MAX_PADDING 64

/* Before this release, the collector may move a goroutine's stack while it is under systemstack. */
#define FIRST_STEADY_RELEASE 26

enum role {
	ROLE_ORDINARY,
	ROLE_ENTRY,
	ROLE_SWITCH, /* moves sp, but its caller waits and the frame pointer still leads there */
	ROLE_MOVABLE_SWITCH, /* and meanwhile the stack that it has left may be moved */
	ROLE_PREEMPTION,
	ROLE_SIGNAL_RETURN,
	ROLE_DEAD_END,
};

/*
 * The flags tell these from the wrappers of the same name, which adapt the calling convention. Any
 * other function that writes sp is a dead end. Among those are mcall, whose goroutine may already
 * run elsewhere, morestack, and cgocallback.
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
	{ "runtime.asyncPreempt", 0, ABI_FOLLOWS_GO ? ROLE_PREEMPTION : ROLE_DEAD_END },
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

static int describe_switch(const struct elf_file *elf, const struct go_function *function,
			   const go_runs *deltas, bool is_movable, struct rows *rows)
{
	struct go_frame frame = go_frame_read(elf, function, deltas);
	uint32_t size = deltas->items[deltas->count - 1].end;
	bool follows_runtime = ABI_FOLLOWS_GO && is_movable;
	uint8_t code[MAX_SWITCH_SIZE];
	struct go_switch route = {};

	if (size > sizeof(code) || elf_file_read(elf, function->start, code, size) ||
	    go_code_switches_fp(code, size) ||
	    (follows_runtime && !go_switch_read(code, size, &route)) ||
	    (is_movable && !follows_runtime && go_release(elf) < FIRST_STEADY_RELEASE))
		return rows_add_kind(rows, function->start, RULE_UNSUPPORTED);

	for (uint32_t offset = 0; offset < size; offset += go_code_alignment()) {
		int32_t delta = go_runs_find(deltas, offset)->value;
		struct unwind_rule rule;

		if (follows_runtime)
			rule = go_switch_rule(&route, &frame, offset, delta);
		else if (go_code_is_tail_call(code + offset, size - offset))
			rule = go_frame_rule_by_sp(&frame, offset, 0);
		else
			rule = switch_rule(&frame, deltas, offset);
		if (rows_add(rows, function->start + offset, &rule))
			return -ENOMEM;
	}
	return 0;
}

static int describe_code(const struct elf_file *elf, const struct go_function *function,
			 enum role role, const go_runs *deltas, struct rows *rows)
{
	switch (role) {
	case ROLE_ORDINARY:
		return describe_ordinary(elf, function, deltas, 0, rows);
	case ROLE_PREEMPTION:
		return describe_ordinary(elf, function, deltas, RULE_RA_IS_EXACT, rows);
	case ROLE_SWITCH:
	case ROLE_MOVABLE_SWITCH:
		return describe_switch(elf, function, deltas, role == ROLE_MOVABLE_SWITCH, rows);
	case ROLE_ENTRY:
		return rows_add_kind(rows, function->start, RULE_ENTRY);
	case ROLE_SIGNAL_RETURN:
		/* A handler returns to its first byte, and that is looked up one byte early. */
		return rows_add_kind(rows, function->start - 1, RULE_SIGNAL);
	default:
		return rows_add_kind(rows, function->start, RULE_UNSUPPORTED);
	}
}

static int describe_function(const struct elf_file *elf, const struct go_table *table, size_t index,
			     struct rows *rows)
{
	AUTO_VECTOR go_runs deltas = {};
	struct go_function function;

	if (!go_table_function(table, index, &function))
		return rows_add_kind(rows, go_table_start(table, index), RULE_FRAME_POINTER);
	if (go_table_runs(table, &function, GO_STACK_DELTA, &deltas))
		return -ENOMEM;
	if (!deltas.count || deltas.items[0].value)
		return rows_add_kind(rows, function.start, RULE_UNSUPPORTED);
	if (describe_code(elf, &function, find_role(table, &function), &deltas, rows))
		return -ENOMEM;

	/* Go's own linker can put C code that it has no name for after the padding. */
	uint64_t end = function.start + deltas.items[deltas.count - 1].end;

	return function.end - end > MAX_PADDING ? rows_add_kind(rows, end, RULE_FRAME_POINTER) : 0;
}

int go_rows_describe(const struct elf_file *elf, const struct go_table *table, struct rows *rows)
{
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
		if (describe_function(elf, table, i, rows))
			return -ENOMEM;
	}
	return 0;
}
