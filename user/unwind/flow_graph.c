// SPDX-License-Identifier: BSD-2-Clause
/*
 * The hard part is that nothing says which calls return. The code after a call to abort() belongs
 * to another path or another function, and has a frame of another size. So a trial goes on after a
 * call only when it has no branch left to follow. If a branch then arrives there with another
 * state, the call is marked, and the trial starts again.
 *
 * A call may also be followed by a function that nothing is known to call. A trial that runs into
 * one is refuted. It gets a second, wary try, which stops at each call after which one could start.
 */
#include "user/unwind/flow_graph.h"

#include "base/util.h"

/* Each restart has marked at least one more call. */
#define MAX_RESTARTS 8

/* What compilers choose, unless they are told to save space. */
#define FUNCTION_ALIGNMENT 16

void flow_graph_deinit(struct flow_graph *graph)
{
	vector_deinit(&graph->nodes);
	hashmap_deinit(&graph->by_address);
	interner_deinit(&graph->states);
	hashmap_deinit(&graph->callees);
	vector_deinit(&graph->visited);
	vector_deinit(&graph->queue);
	vector_deinit(&graph->calls);
}

/* Returns whether @result is a failure. */
static bool note_failure(struct flow_graph *graph, int result)
{
	if (result < 0) {
		graph->error = -ENOMEM;
		graph->budget = 0;
	}
	return result < 0;
}

static bool spend(struct flow_graph *graph)
{
	if (!graph->budget)
		return false;
	graph->budget--;
	return true;
}

struct node *flow_graph_find(const struct flow_graph *graph, uint64_t address)
{
	const struct hashmap_entry *entry = hashmap_find(&graph->by_address, address);

	return entry ? &graph->nodes.items[entry->number] : NULL;
}

struct node *flow_graph_node(struct flow_graph *graph, uint64_t address)
{
	struct node node = { address, .state = NO_STATE }, *known = flow_graph_find(graph, address);

	if (known)
		return known;
	if (!spend(graph) || !references_decode(graph->references, address, &node.effect) ||
	    note_failure(graph, vector_push(&graph->nodes, node)) ||
	    note_failure(graph, hashmap_put(&graph->by_address, address, graph->nodes.count - 1)))
		return NULL;
	return &graph->nodes.items[graph->nodes.count - 1];
}

int flow_graph_intern(struct flow_graph *graph, const struct frame_state *state)
{
	int id = interner_add(&graph->states, state, sizeof(*state));

	return note_failure(graph, id) ? NO_STATE : id;
}

/* The id of @state, which is often the same as the one with the id @former. */
static int intern_changed(struct flow_graph *graph, const struct frame_state *state, int former)
{
	return memcmp(state, flow_graph_state(graph, former), sizeof(*state)) ?
		       flow_graph_intern(graph, state) :
		       former;
}

static void add_to(struct flow_graph *graph, node_list *list, const struct node *node)
{
	note_failure(graph, vector_push(list, node - graph->nodes.items));
}

static void set_state(struct flow_graph *graph, struct node *node, int state)
{
	if (state == node->state || state == NO_STATE)
		return;
	if (node->state == NO_STATE)
		add_to(graph, &graph->visited, node);
	if (!node->is_queued)
		add_to(graph, &graph->queue, node);
	node->state = state;
	node->is_queued = true;
}

/* Returns false if the node has a state that does not go with @state. */
static bool join(struct flow_graph *graph, struct node *node, int state)
{
	struct frame_state merged =
		*flow_graph_state(graph, node->state == NO_STATE ? state : node->state);

	if (node->state != NO_STATE && node->state != state &&
	    !frame_state_merge(&merged, flow_graph_state(graph, state)))
		return false;
	if (!node->is_kept) {
		set_state(graph, node,
			  node->state == NO_STATE ? state :
						    intern_changed(graph, &merged, node->state));
		return true;
	}
	graph->findings.has_joined |= node->is_sure;
	return true;
}

static void reach(struct flow_graph *graph, uint64_t address, int state)
{
	struct node *node = flow_graph_node(graph, address);

	if (node && state != NO_STATE && join(graph, node, state))
		return;
	graph->findings.is_refuted = true;
	if (node && node->is_kept)
		graph->findings.conflicting = node->state;
	if (node && node->after_call) {
		graph->nodes.items[node->after_call - 1].never_returns = true;
		graph->must_restart = true;
	}
}

static void leave(struct flow_graph *graph, const struct frame_state *state, bool is_right)
{
	graph->findings.has_left |= is_right;

	/* Code that has switched stacks returns to some other caller, and that refutes nothing. */
	graph->findings.is_refuted |= !is_right && state->regs[ABI_SP].base == BASE_CFA;
}

static void jump(struct flow_graph *graph, uint64_t target, int state)
{
	if (state != NO_STATE && references_is_start(graph->references, target))
		leave(graph, flow_graph_state(graph, state),
		      frame_state_is_empty(flow_graph_state(graph, state)));
	else
		reach(graph, target, state);
}

static void jump_indirectly(struct flow_graph *graph, const struct node *node,
			    const struct frame_state *state)
{
	if (frame_state_returns(state, node->effect.via))
		graph->findings.has_left = true;
	else if (frame_state_is_empty(state))
		graph->findings.has_left_maybe = true;
	else
		graph->findings.at_switch = node->state;
}

/* A path may save only the registers that it needs, and a call may have arguments on the stack. */
static bool is_fuller_body(const struct frame_state *a, const struct frame_state *b)
{
	return (COMPARE(frame_state_saved_count(a), frame_state_saved_count(b)) ?:
			COMPARE(frame_state_height(b), frame_state_height(a))) > 0;
}

static void note_call(struct flow_graph *graph, const struct node *node, int state_after)
{
	struct findings *findings = &graph->findings;
	const struct frame_state *state = flow_graph_state(graph, node->state);

	findings->has_called |= frame_state_may_call(state);
	findings->has_unfit_call |=
		!frame_state_may_call(state) && !frame_state_is_overdrawn(state);
	if (findings->at_call == NO_STATE ||
	    is_fuller_body(state, flow_graph_state(graph, findings->at_call)))
		findings->at_call = state_after;
	add_to(graph, &graph->calls, node);
}

/* Sets *@state to the one after @node. Its id is NO_STATE if the way to the caller is lost. */
static int run(struct flow_graph *graph, const struct node *node, struct frame_state *state)
{
	*state = *flow_graph_state(graph, node->state);
	frame_state_apply(state, &node->effect, node->address);

	int id = intern_changed(graph, state, node->state);

	if (id == node->state)
		return id;
	graph->findings.breaks_abi |=
		!state->has_made_syscall && !frame_state_keeps_registers(state);
	return frame_state_has_caller(state) || state->has_made_syscall ? id : NO_STATE;
}

static void step(struct flow_graph *graph, struct node *node)
{
	struct frame_state state;
	int id = run(graph, node, &state);
	struct effect effect = node->effect;
	uint64_t next = node->address + effect.size;

	node->is_queued = false;
	graph->findings.has_varying_frame |=
		state.regs[ABI_SP].base != BASE_CFA ||
		(effect.count && effect.operations[0].kind == OPERATION_ADD &&
		 effect.operations[0].reg == ABI_SP && effect.operations[0].base == ABI_FP);
	switch (effect.flow) {
	case FLOW_CALL:
		note_call(graph, node, id);
		break;
	case FLOW_RETURN:
		leave(graph, &state, frame_state_returns(&state, effect.via));
		break;
	case FLOW_TAIL_CALL:
		leave(graph, &state, frame_state_is_empty(&state));
		break;
	case FLOW_INDIRECT_JUMP:
		jump_indirectly(graph, node, &state);
		break;
	case FLOW_JUMP:
		jump(graph, effect.target, id);
		break;
	case FLOW_BRANCH:
		jump(graph, effect.target, id);
		frame_state_fall_through(&state, &effect);
		reach(graph, next, id == NO_STATE ? id : intern_changed(graph, &state, id));
		break;
	case FLOW_TRAP:
		break;
	default:
		/* exit() does not return, and nor does the system call that it makes. */
		if (id != NO_STATE &&
		    !(state.has_made_syscall && references_is_start(graph->references, next)))
			reach(graph, next, id);
		graph->findings.breaks_abi |= id == NO_STATE && state.regs[ABI_SP].base == BASE_CFA;
	}
}

static bool never_returns(struct flow_graph *graph, uint64_t callee)
{
	const struct hashmap_entry *entry = hashmap_find(&graph->callees, callee);
	bool answer = entry ? entry->number :
			      callee && references_never_returns(graph->references, callee);

	if (!entry && callee != HASHMAP_NO_KEY)
		note_failure(graph, hashmap_put(&graph->callees, callee, answer));
	return answer;
}

static void return_from(struct flow_graph *graph, uint32_t index)
{
	const struct node *call = &graph->nodes.items[index];

	if (call->never_returns || never_returns(graph, call->effect.target))
		return;

	struct frame_state state;
	int id = run(graph, call, &state);
	uint64_t next = call->address + call->effect.size;
	struct node *landing = flow_graph_node(graph, next);

	while (landing && landing->effect.flow == FLOW_PADDING)
		landing = flow_graph_node(graph, landing->address + landing->effect.size);
	if (id == NO_STATE || !landing || references_is_start(graph->references, landing->address))
		return;

	if (graph->findings.is_wary && (landing->address != next || !(next % FUNCTION_ALIGNMENT)))
		return;

	/* Cold parts of different functions follow each other, and each has a jump of its own. */
	if (magnitude((int64_t)(next - graph->origin)) >= FAR_JUMP &&
	    references_is_far_target(graph->references, landing->address))
		return;
	if (landing->state == NO_STATE)
		landing->after_call = index + 1;
	else if (!frame_state_merge(&state, flow_graph_state(graph, landing->state)))
		return;
	reach(graph, next, id);
}

static void drop_tentative(struct flow_graph *graph)
{
	vector_for_each(index, &graph->visited) {
		struct node *node = &graph->nodes.items[*index];

		node->state = NO_STATE;
		node->after_call = 0;
		node->is_queued = false;
	}
	graph->visited.count = graph->queue.count = graph->calls.count = 0;
}

static void run_trial(struct flow_graph *graph, int state, bool is_wary)
{
	graph->must_restart = true;
	for (int round = 0; graph->must_restart && round <= MAX_RESTARTS; round++) {
		drop_tentative(graph);
		graph->must_restart = false;
		graph->findings = (struct findings){ .is_wary = is_wary,
						     .conflicting = NO_STATE,
						     .at_switch = NO_STATE,
						     .at_call = NO_STATE };
		reach(graph, graph->origin, state);
		while ((graph->queue.count || graph->calls.count) && spend(graph)) {
			if (graph->queue.count)
				step(graph,
				     &graph->nodes.items[graph->queue.items[--graph->queue.count]]);
			else
				return_from(graph, graph->calls.items[--graph->calls.count]);
		}
	}
	graph->findings.is_refuted |= !graph->budget;
}

struct findings flow_graph_try(struct flow_graph *graph, uint64_t address, int state)
{
	graph->origin = address;
	run_trial(graph, state, false);
	if (graph->findings.is_refuted && graph->findings.has_called)
		run_trial(graph, state, true);
	return graph->findings;
}

void flow_graph_keep(struct flow_graph *graph, uint32_t function, bool is_sure)
{
	vector_for_each(index, &graph->visited) {
		struct node *node = &graph->nodes.items[*index];

		node->is_kept = true;
		node->after_call = 0;
		node->is_sure = is_sure;
		node->function = function;
	}
	graph->visited.count = 0;
}
