// SPDX-License-Identifier: BSD-2-Clause
/*
 * This builds a graph. Its nodes are "pieces" of code, and an edge is a jump from one piece into
 * another. It starts with the traced functions, decodes each piece in turn, and adds the pieces
 * that its jumps lead to. A piece with a jump that cannot be followed is open, and so is every
 * piece that can reach it.
 *
 * bpf/shared/trace.h lists the roles that a probe can have.
 */
#include "user/trace/exits.h"

#include "base/util.h"
#include "user/trace/names.h"
#include "user/unwind/cfi_program.h"

#define NO_PIECE UINT64_MAX

/* A function, or a part of one, that some traced call can end in. */
struct piece {
	struct code_range range;
	bool is_open;
};

struct edge {
	size_t from, to;
};

struct graph {
	struct object *object;
	VECTOR(struct piece) pieces;
	struct hashmap piece_at; /* start -> index, or NO_PIECE for code that takes no probes */
	VECTOR(struct edge) edges;

	struct interner cold_names; /* of the functions that have a cold part */
	VECTOR(struct code_range) cold_parts;
};

static bool is_direct_jump(const struct instruction *instruction)
{
	return instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_BRANCH;
}

static bool can_see_returns(const struct code *code)
{
	vector_for_each(instruction, &code->instructions)
		if (instruction->kind == INSTRUCTION_RETURN && !instruction->takes_probe)
			return false;
	return true;
}

/*
 * A loop can jump back to the entry's probe. Each such jump needs a probe of its own, or it would
 * be counted as a call.
 */
static bool can_see_entry(const struct code *code)
{
	const struct instruction *entry = code_place_for_probe(code, 0);

	vector_for_each(jump, &code->instructions) {
		if (!entry || !is_direct_jump(jump) || jump->target < code->range.start)
			continue;
		if (jump->target <= entry->address && !jump->takes_probe)
			return false;
	}
	return entry;
}

int exits_check(struct object *object, uint64_t address, const char **obstacle)
{
	CLEANUP(code_deinit) struct code code = {};
	struct code_range range;

	*obstacle = "neither its symbol nor unwind data says where it ends";
	if (!object_function_at(object, address, &range) || range.start != address)
		return 0;

	int err = object_decode(object, range, &code);

	if (err)
		*obstacle = "its code cannot be told from data";
	else if (!can_see_entry(&code))
		*obstacle = "the kernel cannot probe its first instruction";
	else
		*obstacle = can_see_returns(&code) ? NULL : "the kernel cannot probe its returns";
	return err == -EILSEQ ? 0 : err;
}

/* Sets *@index to the piece that holds @address, which is queued if it is new, or to NO_PIECE. */
static int find_piece(struct graph *graph, uint64_t address, uint64_t *index)
{
	CLEANUP(code_deinit) struct code code = {};
	struct code_range range;

	/*
	 * A PLT stub is not followed. It has no return, and all its callers would hit its probes.
	 */
	*index = NO_PIECE;
	if (plt_target(&graph->object->plt, address))
		return 0;
	if (!object_function_at(graph->object, address, &range) &&
	    !(graph->object->guesses_ends && object_guess_end(graph->object, address, &range)))
		return 0;

	const struct hashmap_entry *known = hashmap_find(&graph->piece_at, range.start);

	if (known) {
		*index = known->number;
		return 0;
	}

	int err = object_decode(graph->object, range, &code);

	if (!err && can_see_returns(&code)) {
		*index = graph->pieces.count;
		err = vector_push(&graph->pieces, (struct piece){ .range = range });
	}
	return err == -ENOMEM ? err : hashmap_put(&graph->piece_at, range.start, *index);
}

/* Adds an edge from piece @from to @address. If there is no piece there, @from becomes open. */
static int follow(struct graph *graph, size_t from, uint64_t address, bool *is_followed)
{
	uint64_t to;
	int err = find_piece(graph, address, &to);

	*is_followed = to != NO_PIECE;
	graph->pieces.items[from].is_open |= !*is_followed;
	return err || !*is_followed ? err : vector_push(&graph->edges, (struct edge){ from, to });
}

static int add_probe(struct object *object, const struct instruction *at, enum probe_role role)
{
	return !at || !at->takes_probe || object_add_probe(object, at->address, role) ? 0 : -ENOMEM;
}

/* A conditional jump hits its probe even if it is not taken. A probe after it reports that case. */
static int add_jump_probes(struct object *object, const struct code *code,
			   const struct instruction *jump, enum probe_role role)
{
	size_t next = jump - code->instructions.items + 1;
	int err = add_probe(object, jump, role);

	if (err || jump->kind != INSTRUCTION_BRANCH)
		return err;
	return add_probe(object, code_place_for_probe(code, next), PROBE_STAY);
}

static int on_direct_jump(struct graph *graph, size_t piece, const struct code *code,
			  const struct instruction *jump)
{
	struct object *object = graph->object;
	bool is_followed;

	if (jump->target >= code->range.start && jump->target < code->range.end) {
		bool passes_entry = hashmap_find(&object->traced, code->range.start) &&
				    jump->target <= code_place_for_probe(code, 0)->address;

		return passes_entry ? add_jump_probes(object, code, jump, PROBE_LOOP) : 0;
	}

	int err = follow(graph, piece, jump->target, &is_followed);

	if (!err && hashmap_find(&object->traced, jump->target))
		return add_jump_probes(object, code, jump, PROBE_TAIL);
	if (!err && !is_followed && jump->kind == INSTRUCTION_JUMP)
		return add_probe(object, jump, PROBE_LEAVE);
	return err;
}

/*
 * Whether unwind data shows a stack frame at @address, which rules out a tail call there. Some
 * compilers describe no epilogues, so the data counts only if it shows the frame ending somewhere.
 */
static bool has_frame(struct object *object, uint64_t address)
{
	struct rows rows = { .end = UINT64_MAX };
	struct fde fde;
	bool found = false, was_framed = false, has_epilogue = false;

	if (fde_index_count(object->fdes) &&
	    fde_index_read(object->fdes, fde_index_search(object->fdes, address), &fde) &&
	    fde.start <= address && address < fde.end)
		cfi_program_describe(&fde, &rows);
	vector_for_each(row, &rows.list) {
		bool is_known = row->rule.kind == RULE_CFA;
		bool is_bare = row->rule.cfa_reg == ABI_SP &&
			       row->rule.cfa_offset == instruction_entry_cfa;

		has_epilogue |= was_framed && is_known && is_bare;
		was_framed = is_known && !is_bare;
		found = row->address <= address ? was_framed : found;
	}
	vector_deinit(&rows.list);
	return found && has_epilogue;
}

static int list_cold_parts(struct graph *graph)
{
	vector_for_each(symbol, &graph->object->symbols) {
		size_t length = names_cold_stem(symbol->name);

		if (!length)
			continue;

		int id = interner_add(&graph->cold_names, symbol->name, length);

		if (id < 0 || vector_extend(&graph->cold_parts, (size_t)id + 1))
			return -ENOMEM;
		graph->cold_parts.items[id] =
			(struct code_range){ symbol->address, symbol->address + symbol->size };
	}
	return 0;
}

/* Finds the function's cold part by its name, NAME.cold, since only a jump table may lead there. */
static struct code_range find_cold_part(const struct graph *graph, uint64_t start)
{
	const symbol_list *symbols = &graph->object->symbols;

	for (size_t i = bisect(s, symbols->count, symbols->items[s].address >= start);
	     i < symbols->count && symbols->items[i].address == start; i++) {
		const char *name = symbols->items[i].name;
		int id = interner_find(&graph->cold_names, name, strlen(name));

		if (id >= 0 && (size_t)id < graph->cold_parts.count)
			return graph->cold_parts.items[id];
	}
	return (struct code_range){};
}

static struct code_span span_from(uint64_t address, struct code_range range)
{
	return (struct code_span){ (int32_t)(range.start - address), range.end - range.start };
}

static int on_indirect_jump(struct graph *graph, size_t piece, const struct code *code,
			    const struct instruction *jump)
{
	struct code_range cold = find_cold_part(graph, code->range.start);
	int err = cold.end ? follow(graph, piece, cold.start, &(bool){ false }) : 0;

	/* On x86-64, a jump that cannot be probed has the notrack prefix, which marks a switch. */
	if (err || !jump->takes_probe || has_frame(graph->object, jump->address))
		return err;

	struct trace_probe *probe = object_add_probe(graph->object, jump->address, PROBE_INDIRECT);

	if (!probe)
		return -ENOMEM;
	probe->operand = jump->operand;
	probe->hot = span_from(jump->address, code->range);
	probe->cold = span_from(jump->address, cold);
	graph->pieces.items[piece].is_open = true;
	return 0;
}

static int add_entry_probe(struct object *object, const struct code *code)
{
	const struct hashmap_entry *traced = hashmap_find(&object->traced, code->range.start);

	if (!traced)
		return 0;

	struct trace_probe *probe =
		object_add_probe(object, code_place_for_probe(code, 0)->address, PROBE_ENTRY);

	if (!probe)
		return -ENOMEM;
	probe->function = traced->number;
	return 0;
}

static int visit_piece(struct graph *graph, size_t piece)
{
	CLEANUP(code_deinit) struct code code = {};
	int err = object_decode(graph->object, graph->pieces.items[piece].range, &code);

	err = err ?: add_entry_probe(graph->object, &code);
	vector_for_each(instruction, &code.instructions) {
		if (err)
			break;
		if (instruction->kind == INSTRUCTION_RETURN)
			err = add_probe(graph->object, instruction, PROBE_RETURN);
		else if (instruction->kind == INSTRUCTION_INDIRECT)
			err = on_indirect_jump(graph, piece, &code, instruction);
		else if (is_direct_jump(instruction))
			err = on_direct_jump(graph, piece, &code, instruction);
	}
	return err;
}

/* A piece that can reach an open piece is open too. */
static int list_open_functions(struct graph *graph)
{
	struct piece *pieces = graph->pieces.items;

	for (bool has_spread = true; has_spread;) {
		has_spread = false;
		vector_for_each(edge, &graph->edges)
			if (pieces[edge->to].is_open && !pieces[edge->from].is_open)
				pieces[edge->from].is_open = has_spread = true;
	}
	vector_for_each(piece, &graph->pieces)
		if (piece->is_open && hashmap_find(&graph->object->traced, piece->range.start) &&
		    hashmap_put(&graph->object->open, piece->range.start, true))
			return -ENOMEM;
	return 0;
}

int exits_add_probes(struct object *object, size_t max_probes)
{
	struct graph graph = { .object = object };
	int err = list_cold_parts(&graph);

	hashmap_for_each(function, &object->traced)
		err = err ?: find_piece(&graph, function->key, &(uint64_t){ 0 });
	for (size_t piece = 0; !err && piece < graph.pieces.count; piece++)
		err = visit_piece(&graph, piece) ?: object->probes.count > max_probes ? -E2BIG : 0;
	err = err ?: list_open_functions(&graph);
	vector_deinit(&graph.pieces);
	hashmap_deinit(&graph.piece_at);
	vector_deinit(&graph.edges);
	interner_deinit(&graph.cold_names);
	vector_deinit(&graph.cold_parts);
	return err;
}
