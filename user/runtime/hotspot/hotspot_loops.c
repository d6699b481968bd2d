// SPDX-License-Identifier: BSD-2-Clause
/*
 * By default, the JVM records the inlined methods only at calls and at safepoint polls. A sample is
 * seldom at either. The next record in the code would be a guess, since the compilers move blocks
 * around, and since a method with no calls and no loops leaves no record at all.
 *
 * But a poll is put on the backward branch of a loop, so its record names the method that has that
 * loop. All of the loop's code is that method's, or that of its callees. So this follows the jumps
 * from the sample's pc, and notes the polls and backward jumps that it meets. A poll's loop is the
 * shortest backward jump across it. It stops at calls: a loop that always makes one has no poll.
 */
#include "user/runtime/hotspot/hotspot_loops.h"

#include "base/cursor.h"
#include "base/util.h"
#include "user/decode/instruction.h"

#include "bpf/runtime/hotspot/hotspot_step.h"

/* A loop is looked for this many bytes on either side of the pc, in so many instructions. */
#define REACH		 (4 * KIB)
#define MAX_INSTRUCTIONS 1024

#define MAX_POLLS 32

struct span {
	uint64_t first, last;
};

struct poll {
	struct pc_desc record;
	struct span loop; /* all of memory, if it has none */
};

enum code_mark {
	MARK_POLL = 1,
	MARK_AFTER_CALL = 2,
	MARK_VISITED = 4,
};

struct search {
	const struct nmethod *nmethod;
	struct span reach;
	uint8_t code[2 * REACH + sizeof(uint64_t)], marks[2 * REACH]; /* from ->reach.first on */

	size_t decoded, path_count, jump_count, poll_count;
	uint64_t paths[MAX_INSTRUCTIONS + 1]; /* where those begin that have yet to be followed */
	struct span jumps[MAX_INSTRUCTIONS];
	struct poll polls[MAX_POLLS];
};

static bool holds(struct span span, uint64_t address)
{
	return address >= span.first && address <= span.last;
}

static bool is_shorter(struct span a, struct span b)
{
	return a.last - a.first < b.last - b.first;
}

/* Reads the code that is in reach, and marks its records. Returns false if none is a poll's. */
static bool mark_records(struct search *search)
{
	const struct nmethod *nmethod = search->nmethod;
	const struct span reach = search->reach;
	struct pc_desc record;
	bool has_poll = false;

	runtime_read(nmethod->reader.memory, search->code, reach.last - reach.first + 1,
		     reach.first);
	for (size_t i = nmethod_find_pc_desc(nmethod, reach.first), end = i + 2 * REACH;
	     i < end && holds(reach, (record = nmethod_pc_desc(nmethod, i)).pc); i++) {
		size_t at = record.pc - reach.first;
		struct cursor code = cursor_over(search->code + at, sizeof(uint64_t));
		bool is_poll = is_safepoint_poll(cursor_u64(&code));

		search->marks[at] = is_poll ? MARK_POLL : MARK_AFTER_CALL;
		has_poll |= is_poll;
	}
	return has_poll;
}

static bool add_poll(struct search *search, uint64_t pc)
{
	const struct nmethod *nmethod = search->nmethod;

	if (search->poll_count == MAX_POLLS)
		return false;
	search->polls[search->poll_count++].record =
		nmethod_pc_desc(nmethod, nmethod_find_pc_desc(nmethod, pc));
	return true;
}

/* Follows the code from @pc, up to a call or a jump. Returns false if there is too much of it. */
static bool follow(struct search *search, uint64_t pc)
{
	struct instruction found;

	for (uint64_t first = pc; holds(search->reach, pc); pc += found.size) {
		size_t at = pc - search->reach.first;
		uint8_t mark = search->marks[at];

		/* What follows a call that never returns can still be the target of a jump. */
		if (mark & MARK_VISITED || (mark & MARK_AFTER_CALL && pc != first))
			break;
		search->marks[at] |= MARK_VISITED;
		if (search->decoded++ == MAX_INSTRUCTIONS ||
		    (mark & MARK_POLL && !add_poll(search, pc)))
			return false;
		if (!instruction_decode_jump(search->code + at, search->reach.last - pc + 1, pc,
					     &found))
			break;

		bool jumps = found.kind == INSTRUCTION_JUMP || found.kind == INSTRUCTION_BRANCH;

		if (jumps)
			search->paths[search->path_count++] = found.target;
		if (jumps && found.target <= pc && holds(search->reach, found.target))
			search->jumps[search->jump_count++] = (struct span){ found.target, pc };
		if (found.kind == INSTRUCTION_JUMP || found.kind == INSTRUCTION_INDIRECT ||
		    found.kind == INSTRUCTION_RETURN)
			break;
	}
	return true;
}

static struct span loop_of(const struct search *search, uint64_t poll)
{
	struct span loop = { 0, UINT64_MAX };

	for (size_t i = 0; i < search->jump_count; i++)
		if (holds(search->jumps[i], poll) && is_shorter(search->jumps[i], loop))
			loop = search->jumps[i];
	return loop;
}

/* Leaves in @chain what it shares with @other. Returns whether the two were the same. */
static bool keep_shared(struct scope_chain *chain, const struct scope_chain *other)
{
	size_t depth = 0;
	bool is_same = true;

	while (is_same && depth < MIN(chain->depth, other->depth) &&
	       chain->scopes[depth].method == other->scopes[depth].method) {
		is_same = chain->scopes[depth].index == other->scopes[depth].index;
		depth++;
	}
	is_same &= depth == chain->depth && depth == other->depth;
	chain->depth = depth;
	return is_same;
}

/*
 * The compilers can copy the first round of a loop in front of it, poll and all. That copy lies in
 * the next loop out, whose owner it does not name. So if an inner loop has the same record as @own
 * (a twin), the outer loop must also have a poll with another record (an ally).
 */
static bool read_owner(const struct search *search, const struct poll *own,
		       struct scope_chain *chain)
{
	struct scope_chain other;
	bool has_twin = false, has_ally = false;

	if (!nmethod_read_scopes(search->nmethod, own->record.scope, chain))
		return false;

	const struct scope_chain whole = *chain;

	for (const struct poll *poll = search->polls; poll < search->polls + search->poll_count;
	     poll++) {
		if (poll == own || !holds(own->loop, poll->record.pc))
			continue;
		if (!nmethod_read_scopes(search->nmethod, poll->record.scope, &other))
			return false;
		keep_shared(chain, &other);

		bool is_same = keep_shared(&other, &whole);
		bool is_inner = is_shorter(poll->loop, own->loop);

		has_twin |= is_same && is_inner;
		has_ally |= !is_same && !is_inner;
	}
	return !has_twin || has_ally;
}

bool nmethod_find_loop(const struct nmethod *nmethod, uint64_t pc, struct scope_chain *chain)
{
	if (pc < nmethod->code || pc >= nmethod->code_end || !instruction_is_prepared())
		return false;

	struct span reach = { pc - MIN(pc - nmethod->code, REACH),
			      pc + MIN(nmethod->code_end - pc, REACH) - 1 };
	struct search search = { nmethod, reach, .path_count = 1, .paths = { pc } };
	const struct poll *innermost = NULL;

	if (!mark_records(&search))
		return false;
	while (search.path_count)
		if (!follow(&search, search.paths[--search.path_count]))
			return false;
	for (struct poll *poll = search.polls; poll < search.polls + search.poll_count; poll++) {
		poll->loop = loop_of(&search, poll->record.pc);
		if (poll->loop.first && holds(poll->loop, pc) &&
		    (!innermost || is_shorter(poll->loop, innermost->loop)))
			innermost = poll;
	}
	return innermost && read_owner(&search, innermost, chain);
}
