// SPDX-License-Identifier: BSD-2-Clause
/*
 * A function's frame is empty at its first instruction, and each instruction changes it in a way
 * that can be read. So where a symbol or a call shows that a function starts, one trial of
 * flow_graph.h gives the rows for all the code that its branches lead to.
 *
 * That leaves orphans: code to which no direct branch leads. An orphan is a function that is only
 * called through a pointer, a case of a switch, an exception's landing pad, or data. We try each
 * state that it could begin with, and the code itself tells which is right. With a wrong one, it
 * returns through the wrong word, joins other code with a frame of another size, or calls with a
 * stack that is not aligned. An orphan that neither confirms nor refutes its state is a guess, and
 * its rows say so.
 *
 * Compilers move unlikely code far away from its function. The rows for such a cold part come from
 * analysing the function that jumps there, wherever that is.
 */
#include "user/unwind/derive.h"

#include "base/util.h"
#include "user/unwind/arch.h"
#include "user/unwind/flow_graph.h"

/* The start and the end of a function are looked for at most this far away. */
#define MAX_FUNCTION_SIZE (128 * KIB)

/* Orphans are looked for at most this far from a jump to the wanted code. */
#define MAX_FAR_SWEEP (16 * KIB)

/* All of a section is scanned for references, if it is no larger and much of it needs them. */
#define MAX_SCAN      (16 * MIB)
#define MAX_SCAN_RATE 64

/*
 * A chunk has some 16,000 instructions, and each takes a few steps. A jump from afar brings its
 * function with it. Without a bound, the failed trials in one long run of data or of odd code would
 * take seconds, and hold up the rest of the chunk.
 */
#define CHUNK_STEPS    (256 * KIB)
#define FAR_JUMP_STEPS (4 * KIB)
#define MAX_STEPS      (4 * MIB)

/*
 * Some compilers, such as Haskell's, keep their frames elsewhere and follow no ABI. Megabytes of
 * their code would be analysed in vain, so a long stretch is given up after a few chunks.
 */
#define LONG_STRETCH MIB
#define MAX_FAILURES 3

enum pass {
	PASS_STARTS,
	PASS_ORPHANS, /* those that confirm a state */
	PASS_GUESSES,
};

struct function {
	uint64_t start;
	int at_switch, at_call; /* as in struct findings */
	bool has_varying_frame;
};

#define NO_FUNCTION UINT32_MAX

struct analysis {
	struct flow_graph graph;
	struct code_range own;		      /* the wanted code, widened to whole functions */
	VECTOR(struct long_branch) far_jumps; /* from elsewhere to the wanted code, by source */
	VECTOR(struct function) functions;
	int at_entry;
};

static void analysis_deinit(struct analysis *analysis)
{
	flow_graph_deinit(&analysis->graph);
	vector_deinit(&analysis->far_jumps);
	vector_deinit(&analysis->functions);
}

static void keep(struct analysis *analysis, uint32_t number, const struct findings *findings,
		 bool is_sure)
{
	struct function *function = &analysis->functions.items[number];

	flow_graph_keep(&analysis->graph, number, is_sure);
	function->has_varying_frame |= findings->has_varying_frame;
	if (is_sure && findings->at_switch != NO_STATE)
		function->at_switch = findings->at_switch;
	if (is_sure && function->at_call == NO_STATE)
		function->at_call = findings->at_call;
}

static int keep_as_function(struct analysis *analysis, uint64_t start,
			    const struct findings *findings, bool is_sure)
{
	if (vector_push(&analysis->functions,
			(struct function){ start, NO_STATE, NO_STATE, false }))
		return -ENOMEM;
	keep(analysis, analysis->functions.count - 1, findings, is_sure);
	return 0;
}

static int follow_starts(struct analysis *analysis, struct code_range range)
{
	const struct references *references = analysis->graph.references;
	int err = 0;

	for (; !err && analysis->graph.budget; range.start++) {
		range.start = references_first_start(references, range);
		if (range.start >= range.end)
			break;

		struct findings findings =
			flow_graph_try(&analysis->graph, range.start, analysis->at_entry);

		if (!findings.is_refuted)
			err = keep_as_function(analysis, range.start, &findings, true);
	}
	return err;
}

/* What a sweep knows about the code before an orphan. */
struct context {
	uint32_t function; /* that of the last code with a state */
	bool is_unbroken;  /* no other function's code has come since its start */
	int after_call;	   /* the state, if a call that seemed not to return comes just before */
	bool may_guess;
};

static bool is_possible(const struct findings *findings)
{
	/* GCC does not align the stack for a callee that it knows not to need that. */
	return !findings->is_refuted && !findings->breaks_abi &&
	       (!findings->has_unfit_call || findings->has_left);
}

/* Tries the states that the orphan would have as a part of a function. */
static bool adopt(struct analysis *analysis, uint64_t address, const struct context *context,
		  int conflicting)
{
	const struct function *function = &analysis->functions.items[context->function];
	const int states[] = { context->after_call, function->at_switch, conflicting,
			       function->at_call };

	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		if (states[i] == NO_STATE || (i && states[i] == states[i - 1]))
			continue;

		struct findings findings = flow_graph_try(&analysis->graph, address, states[i]);

		if (is_possible(&findings) && (findings.has_left || findings.has_joined)) {
			keep(analysis, context->function, &findings, true);
			return true;
		}
	}
	return false;
}

/*
 * The orphan never returns, and joins no code that does. It may be a landing pad, or a case that
 * ends the program. It has the frame of the function that it lies in, and a call for which that
 * frame is fit confirms it. Among cold parts, there is no telling which function that is.
 */
static void guess(struct analysis *analysis, uint64_t address, const struct context *context)
{
	const struct function *function = &analysis->functions.items[context->function];
	const int states[] = { function->at_switch, function->at_call, analysis->at_entry };

	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		if (states[i] == NO_STATE)
			continue;

		struct findings findings = flow_graph_try(&analysis->graph, address, states[i]);

		if (is_possible(&findings)) {
			keep(analysis, context->function, &findings,
			     context->is_unbroken && findings.has_called && !findings.is_wary);
			return;
		}
	}
}

static int place_orphan(struct analysis *analysis, uint64_t address, struct context *context)
{
	struct findings findings = flow_graph_try(&analysis->graph, address, analysis->at_entry);
	bool has_function = context->function != NO_FUNCTION;
	bool expects_cases =
		has_function && analysis->functions.items[context->function].at_switch != NO_STATE;

	if (is_possible(&findings) &&
	    (findings.has_left || findings.has_joined || findings.has_called ||
	     (findings.has_left_maybe && !expects_cases)))
		return keep_as_function(analysis, address, &findings, true);
	if (!has_function || adopt(analysis, address, context, findings.conflicting) ||
	    !context->may_guess)
		return 0;

	/* It is a cold part, so the code before it has nothing to do with it. */
	if (references_is_far_target(analysis->graph.references, address))
		context->function = NO_FUNCTION;
	else
		guess(analysis, address, context);
	return 0;
}

static bool ends_block(enum flow flow)
{
	return flow != FLOW_PLAIN && flow != FLOW_PADDING && flow != FLOW_BRANCH &&
	       flow != FLOW_SYSCALL;
}

static void pass_over(struct analysis *analysis, const struct node *node, struct context *context)
{
	if (node->effect.flow != FLOW_PADDING)
		context->after_call = NO_STATE;
	if (!node->is_kept)
		return;
	context->is_unbroken = analysis->functions.items[node->function].start == node->address ||
			       (context->is_unbroken && context->function == node->function);
	context->function = node->function;
	if (node->effect.flow == FLOW_CALL && node->is_sure) {
		struct frame_state state = *flow_graph_state(&analysis->graph, node->state);

		frame_state_apply(&state, &node->effect, node->address);
		context->after_call = flow_graph_intern(&analysis->graph, &state);
	}
}

/* Goes through @range in the order of addresses, and gives each orphan a try. */
static int sweep(struct analysis *analysis, struct code_range range, bool may_guess)
{
	struct context context = { NO_FUNCTION, .after_call = NO_STATE, .may_guess = may_guess };
	bool is_new_block = true;

	for (uint64_t address = range.start; address < range.end && analysis->graph.budget;) {
		const struct node *node = flow_graph_node(&analysis->graph, address);

		if (!node) {
			address += arch_code_alignment;
			continue;
		}

		struct effect effect = node->effect;
		bool is_filler = effect.flow == FLOW_PADDING || effect.flow == FLOW_TRAP;

		if (!node->is_kept && is_new_block && !is_filler &&
		    place_orphan(analysis, address, &context))
			return -ENOMEM;
		node = flow_graph_node(&analysis->graph, address);
		pass_over(analysis, node, &context);
		is_new_block =
			node->is_kept || ends_block(effect.flow) || (is_new_block && is_filler);
		address += effect.size;
	}
	return 0;
}

/* As much as the functions in @range could take up. It lies in @limit, and so does the result. */
static struct code_range surroundings(struct code_range range, struct code_range limit)
{
	return (struct code_range){ range.start - MIN(range.start - limit.start, MAX_FUNCTION_SIZE),
				    range.end + MIN(limit.end - range.end, MAX_FUNCTION_SIZE) };
}

/* Widens @range to whole functions, as far as their starts are known. */
static struct code_range widen(const struct references *references, struct code_range range,
			       struct code_range limit)
{
	struct code_range most = surroundings(range, limit);

	return (struct code_range){
		references_last_start(references,
				      (struct code_range){ most.start, range.start + 1 }),
		references_first_start(references, (struct code_range){ range.end, most.end })
	};
}

static int compare_sources(const void *left, const void *right)
{
	return COMPARE(((const struct long_branch *)left)->source,
		       ((const struct long_branch *)right)->source);
}

static int find_far_jumps(struct analysis *analysis, struct code_range wanted)
{
	const struct references *references = analysis->graph.references;

	for (size_t i = references_search(references, wanted.start),
		    end = references_search(references, wanted.end);
	     i < end; i++) {
		const struct long_branch *branch = &references->branches.items[i];

		if (!branch->is_call && !code_range_has(analysis->own, branch->source) &&
		    vector_push(&analysis->far_jumps, *branch))
			return -ENOMEM;
	}
	vector_sort(&analysis->far_jumps, compare_sources);
	return 0;
}

static int run_pass(struct analysis *analysis, enum pass pass, struct code_range range)
{
	return pass == PASS_STARTS ? follow_starts(analysis, range) :
				     sweep(analysis, range, pass == PASS_GUESSES);
}

/* Runs @pass over each function that has a jump to wanted code, if that still has no state. */
static int run_pass_afar(struct analysis *analysis, enum pass pass)
{
	const struct references *references = analysis->graph.references;
	uint64_t done = 0;

	vector_for_each(jump, &analysis->far_jumps) {
		const struct node *target = flow_graph_node(&analysis->graph, jump->target);

		if (jump->source < done || !target || target->is_kept)
			continue;

		struct code_range range =
			widen(references, (struct code_range){ jump->source, jump->source + 1 },
			      references->scanned);

		/* A cold part that jumps back lies among many others, and far from any start. */
		if (pass != PASS_STARTS && jump->source - range.start > MAX_FAR_SWEEP)
			continue;
		range.end = done = MIN(range.end, jump->source + MAX_FAR_SWEEP);
		if (run_pass(analysis, pass, range))
			return -ENOMEM;
	}
	return 0;
}

static struct unwind_rule rule_of(const struct analysis *analysis, const struct node *node)
{
	const struct frame_state *state = flow_graph_state(&analysis->graph, node->state);
	const struct function *function = &analysis->functions.items[node->function];
	struct unwind_rule rule;

	/* A new thread returns from clone() on a stack of its own, and pops its arguments. */
	if (node->is_sure && node->effect.flow == FLOW_CALL && state->has_made_syscall &&
	    frame_state_is_overdrawn(state))
		return (struct unwind_rule){ .kind = RULE_ENTRY };

	if (!frame_state_rule(state, ABI_FRAME_RECORD_IS_TOP || function->has_varying_frame, &rule))
		return (struct unwind_rule){ .kind = RULE_FRAME_POINTER };

	/* A program's entry passes its sp to its callee, and never gets it back. */
	if (abi_is_scratch(rule.cfa_reg) &&
	    function->start == analysis->graph.references->elf->header.e_entry)
		return (struct unwind_rule){ .kind = RULE_FRAME_POINTER };
	rule.extras = EXTRA_CHECK | (node->is_sure ? 0 : EXTRA_GUESS);
	return rule;
}

/* Padding gets the row of the code after it, if that has one. */
static int add_rows(struct analysis *analysis, struct code_range range, struct rows *rows)
{
	uint64_t from = range.start;
	int err = 0;

	for (uint64_t address = range.start; !err && address < range.end;) {
		const struct node *node = flow_graph_find(&analysis->graph, address);
		struct unwind_rule rule = { .kind = RULE_FRAME_POINTER };

		address += node ? node->effect.size : arch_code_alignment;
		if (node && node->is_kept)
			rule = rule_of(analysis, node);
		else if (node && node->effect.flow == FLOW_PADDING)
			continue;
		err = rows_add(rows, from, &rule);
		from = address;
	}
	return err;
}

/* The section that holds @address, or else its segment, which may have constants too. */
static struct code_range text_around(const struct elf_file *elf, uint64_t address)
{
	const GElf_Phdr *segment = elf_file_segment_at(elf, address);

	vector_for_each(section, &elf->sections) {
		const GElf_Shdr *header = &section->header;

		if (header->sh_flags & SHF_EXECINSTR && address - header->sh_addr < header->sh_size)
			return (struct code_range){ header->sh_addr,
						    header->sh_addr + header->sh_size };
	}
	return segment ? (struct code_range){ segment->p_vaddr,
					      segment->p_vaddr + segment->p_filesz } :
			 (struct code_range){};
}

/* Where to look for references to @wanted. */
static struct code_range reach_of(const struct elf_file *elf, struct code_range stretch,
				  struct code_range wanted)
{
	struct code_range text = text_around(elf, wanted.start);

	if (text.end - text.start <= MAX_SCAN && text.end >= wanted.end &&
	    (text.end - text.start) / MAX_SCAN_RATE <= stretch.end - stretch.start)
		return text;
	return surroundings(wanted, stretch);
}

static bool is_hopeless(const struct references *references, struct code_range stretch)
{
	return stretch.end - stretch.start >= LONG_STRETCH && references->credit <= -MAX_FAILURES;
}

static bool has_mostly_failed(const struct analysis *analysis)
{
	size_t own = 0, sure = 0;

	vector_for_each(node, &analysis->graph.nodes) {
		own += code_range_has(analysis->own, node->address);
		sure += code_range_has(analysis->own, node->address) && node->is_sure;
	}
	return sure < own / 2;
}

/* The surest sources of states come first, since a state that has been kept refutes others. */
static int analyse(struct analysis *analysis, struct references *references,
		   struct code_range stretch, struct code_range wanted)
{
	struct frame_state at_entry = frame_state_at_entry();

	if (references_scan(references, reach_of(references->elf, stretch, wanted)))
		return -ENOMEM;
	analysis->graph = (struct flow_graph){ .references = references };
	analysis->at_entry = flow_graph_intern(&analysis->graph, &at_entry);
	analysis->own = widen(references, wanted, stretch);

	int err = analysis->graph.error ?: find_far_jumps(analysis, wanted);

	analysis->graph.budget =
		MIN(CHUNK_STEPS + FAR_JUMP_STEPS * analysis->far_jumps.count, MAX_STEPS);
	err = err ?: run_pass(analysis, PASS_STARTS, analysis->own);
	err = err ?: run_pass_afar(analysis, PASS_STARTS);

	for (enum pass pass = PASS_ORPHANS; !err && pass <= PASS_GUESSES; pass++)
		err = run_pass_afar(analysis, pass) ?: run_pass(analysis, pass, analysis->own);
	if (stretch.end - stretch.start >= LONG_STRETCH)
		references->credit += has_mostly_failed(analysis) ? -1 : 1;
	return err ?: analysis->graph.error;
}

int derive_rows(struct references *references, struct code_range stretch, struct rows *rows)
{
	struct code_range wanted = { MAX(stretch.start, rows->start), MIN(stretch.end, rows->end) };
	CLEANUP(analysis_deinit) struct analysis analysis = {};

	if (wanted.start >= wanted.end)
		return 0;
	if (is_hopeless(references, stretch))
		return rows_add_kind(rows, wanted.start, RULE_FRAME_POINTER);
	return analyse(&analysis, references, stretch, wanted) ?:
		       add_rows(&analysis, analysis.own, rows);
}

/* A return address less one is in the middle of an instruction. */
static const struct node *node_around(const struct analysis *analysis, uint64_t address)
{
	for (unsigned int into = 0; into < EFFECT_MAX_SIZE; into++) {
		const struct node *node = flow_graph_find(&analysis->graph, address - into);

		if (node && node->is_kept && into < node->effect.size)
			return node;
	}
	return NULL;
}

/*
 * A symbol without a size names all from a function's start up to an address. That would be wrong
 * for a cold part, or for a function that is only jumped to, if another function lies in between.
 */
static bool is_in_one_piece(const struct analysis *analysis, uint64_t start, uint64_t address)
{
	struct code_range between = { start + 1, address };

	vector_for_each(function, &analysis->functions)
		if (code_range_has(between, function->start))
			return false;
	return start < address &&
	       references_first_start(analysis->graph.references, between) == address;
}

int derive_functions(struct references *references, struct code_range stretch, uint64_t *addresses,
		     size_t count)
{
	CLEANUP(analysis_deinit) struct analysis analysis = {};

	if (is_hopeless(references, stretch))
		return 0;
	if (analyse(&analysis, references, stretch,
		    (struct code_range){ addresses[0], addresses[count - 1] + 1 }))
		return -ENOMEM;
	for (uint64_t *address = addresses; address < addresses + count; address++) {
		const struct node *node = node_around(&analysis, *address);
		uint64_t start = node && node->is_sure ?
					 analysis.functions.items[node->function].start :
					 *address;

		if (is_in_one_piece(&analysis, start, *address))
			*address = start;
	}
	return 0;
}
