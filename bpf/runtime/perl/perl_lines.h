/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The line that a Perl sub is on, as caller() gives it.
 *
 * Perl notes each statement that it begins. But it optimises that away for a block with a single
 * statement, so the last one noted may be an "if" far above. caller() then searches the tree of ops
 * below that for the call, and takes the last statement on the way there. This does the same.
 */
#pragma once

#include "bpf/shared/runtime_step.h"

/* An op. Only a statement has a line and a file, and only an op with children has a first one. */
struct perl_op {
	uint64_t next, sibling_or_parent, function, target;
	uint16_t type;
	uint8_t flags, private_flags;
	uint32_t line;
	uint64_t first_child, file;
};

#define PERL_TYPE_MASK	  0x1ff
#define PERL_HAS_SIBLING  0x4000 /* in the type */
#define PERL_HAS_CHILDREN 0x04

/* The type of a block with no scope of its own is that of a statement, and this much. */
#define PERL_STATEMENT_TO_BLOCK 5

/* Past these, the line is that of the last statement that was noted. */
#define MAX_PERL_TREE_DEPTH 32
#define MAX_PERL_TREE_MOVES 256

/* The same for a whole walk, which runs with interrupts off. */
#define MAX_PERL_WALK_MOVES 4096

struct perl_search {
	uint64_t wanted; /* an op, or the one that follows it */
	bool wants_next;
	uint32_t statement_type, line; /* of what has been noted; the line is then the result */
	uint64_t address, depth, moves_left;
	struct perl_op op;

	/* For each level: the line so far, and the op after the one that has been entered. */
	uint32_t lines[MAX_PERL_TREE_DEPTH];
	uint64_t siblings[MAX_PERL_TREE_DEPTH];
};

static inline uint64_t perl_sibling(const struct perl_op *op)
{
	return op->type & PERL_HAS_SIBLING ? op->sibling_or_parent : 0;
}

/* Looks at one op, or goes up one level. Returns false when the search is over. */
RUNTIME_FUNCTION int perl_search_move(struct perl_search *search, uint64_t memory)
{
	if (!search)
		return false;

	const struct perl_op *op = &search->op;
	uint64_t depth = BOUNDED(search->depth, MAX_PERL_TREE_DEPTH - 1);

	if (!search->address) {
		search->address =
			search->siblings[BOUNDED(--search->depth, MAX_PERL_TREE_DEPTH - 1)];
		return depth > 1;
	}
	if (!runtime_read((const void *)memory, &search->op,
			  __builtin_offsetof(struct perl_op, file), search->address))
		return false;

	uint32_t type = op->type & PERL_TYPE_MASK;

	if (depth && !type && op->target == search->statement_type)
		search->lines[depth] = op->line;
	if (search->wants_next ? op->next == search->wanted &&
					 type != search->statement_type + PERL_STATEMENT_TO_BLOCK :
				 search->address == search->wanted) {
		search->line = search->lines[depth];
		return false;
	}
	search->address = depth ? perl_sibling(op) : 0;
	if (!(op->flags & PERL_HAS_CHILDREN) || depth >= MAX_PERL_TREE_DEPTH - 1)
		return depth > 0;
	search->siblings[depth] = search->address;
	search->lines[depth + 1] = search->lines[depth];
	search->address = op->first_child;
	search->depth++;
	return true;
}

/* @search has its ->wanted, ->wants_next and ->moves_left. */
static inline int32_t perl_line(struct perl_search *search, const void *memory,
				const struct perl_op *statement)
{
	search->line = search->lines[0] = statement->line;
	search->statement_type = statement->type & PERL_TYPE_MASK;
	search->address = perl_sibling(statement);
	search->depth = 0;
	if (!search->wanted || !search->address)
		return (int32_t)search->line;
	for (int i = 0; i < MAX_PERL_TREE_MOVES && search->moves_left; i++) {
		search->moves_left--;
		if (!perl_search_move(search, (uint64_t)memory))
			break;
	}
	return (int32_t)search->line;
}
