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

#include "base/util.h"
#include "user/decode/instruction.h"

#include "bpf/runtime/hotspot/hotspot_step.h"

/* A loop is looked for this many bytes on either side of the pc, in so many instructions. */
#define REACH		 8192
#define MAX_INSTRUCTIONS 1024

#define MAX_POLLS 32

/* The longest instruction has 15 bytes. */
#define INSTRUCTION_BYTES 16

struct span {
	uint64_t first, last;
};

struct poll {
	struct pc_desc record;
	struct span loop; /* all of memory, if it has none */
};

struct search {
	const struct nmethod *nmethod;
	struct span reach;
	uint8_t is_visited[2 * REACH / 8];
	size_t decoded;

	size_t path_count, jump_count, poll_count;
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

/* Returns false if @pc is out of reach, or has been visited. */
static bool visit(struct search *search, uint64_t pc)
{
	size_t bit = pc - search->reach.first;

	if (!holds(search->reach, pc) || isset(search->is_visited, bit))
		return false;
	setbit(search->is_visited, bit);
	return true;
}

/* Follows the code from @pc, up to a call or a jump. Returns false if there is too much of it. */
static bool follow(struct search *search, uint64_t pc)
{
	const struct nmethod *nmethod = search->nmethod;
	struct pc_desc next = {};
	struct instruction found;

	for (uint64_t first = pc; visit(search, pc); pc += found.size) {
		uint64_t code[INSTRUCTION_BYTES / sizeof(uint64_t)];

		runtime_read(nmethod->reader.memory, code, sizeof(code), pc);
		if (pc > next.pc)
			next = nmethod_find_pc_desc(nmethod, pc);
		if (pc == next.pc && is_safepoint_poll(code[0])) {
			if (search->poll_count == MAX_POLLS)
				return false;
			search->polls[search->poll_count++] = (struct poll){ .record = next };
		} else if (pc == next.pc && pc != first) {
			/* A call returns here, if it returns. A jump may still lead here. */
			clrbit(search->is_visited, pc - search->reach.first);
			break;
		}
		if (search->decoded++ == MAX_INSTRUCTIONS ||
		    !instruction_decode((const uint8_t *)code, sizeof(code), pc, &found))
			return false;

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
 * the next loop out, whose owner it does not name. So a poll needs an ally if it has a twin.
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

		bool is_same = keep_shared(&other, &whole),
		     is_inner = is_shorter(poll->loop, own->loop);

		has_twin |= is_same && is_inner;
		has_ally |= !is_same && !is_inner;
	}
	return !has_twin || has_ally;
}

bool nmethod_find_loop(const struct nmethod *nmethod, uint64_t pc, struct scope_chain *chain)
{
	struct search search = { nmethod,
				 { MAX(nmethod->code, pc - REACH),
				   MIN(nmethod->code_end, pc + REACH) - 1 },
				 .path_count = 1,
				 .paths = { pc } };
	const struct poll *innermost = NULL;

	if (pc < MAX(nmethod->code, REACH) || pc >= MIN(nmethod->code_end, UINT64_MAX - REACH) ||
	    !instruction_is_prepared())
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
