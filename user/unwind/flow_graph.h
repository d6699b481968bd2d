/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The instructions that have been decoded, each with the state of the frame before it runs.
 *
 * States come from trials. A trial assumes a state at one address, and carries it along every
 * branch from there. Its states are tentative until flow_graph_keep(), and the next trial drops
 * them otherwise. A trial never changes a state that has been kept. It only compares with it.
 */
#pragma once

#include "base/interner.h"
#include "user/unwind/frame_state.h"
#include "user/unwind/references.h"

/* States go by their ids in ->states. */
#define NO_STATE (-1)

struct node {
	uint64_t address;
	struct effect effect;
	int state;
	uint32_t after_call; /* 1 + the node of the call that this trial has come here from, or 0 */
	bool is_kept, is_queued;
	bool never_returns; /* a call that has proved to be the end of its path */

	/* The owner's, from flow_graph_keep(). */
	bool is_sure;
	uint32_t function;
};

/* What a trial has come upon. */
struct findings {
	/* Against the assumed state. */
	bool is_refuted;     /* no code could run with it */
	bool breaks_abi;     /* no compiled code could */
	bool has_unfit_call; /* sp is not aligned, or the return address is not saved */
	bool is_wary;	     /* it was refuted, until it stopped at calls that may not return */

	/* For it. */
	bool has_left;	     /* by a return or a tail call, with the frame given up */
	bool has_left_maybe; /* by an indirect jump, with no frame */
	bool has_joined;     /* code whose state is sure, and is the same */
	bool has_called;     /* with a frame that is fit for it */

	bool has_varying_frame; /* as with alloca(), so that it goes by the frame pointer */

	int conflicting; /* a kept state that the trial has disagreed with */
	int at_switch;	 /* at an indirect jump that has a frame, and so is a switch */
	int at_call;	 /* at a call in the body of the function */
};

typedef VECTOR(uint32_t) node_list;

/* The owner sets the first two, and zeroes the rest. */
struct flow_graph {
	const struct references *references;
	size_t budget; /* of steps; trials are refuted once it is spent */
	int error;     /* -ENOMEM, which spends the budget too */

	VECTOR(struct node) nodes;
	struct hashmap by_address;
	struct interner states;
	struct hashmap callees; /* whether each never returns */

	/* The current trial. */
	uint64_t origin;
	struct findings findings;
	node_list visited, queue, calls;
	bool must_restart;
};

void flow_graph_deinit(struct flow_graph *graph);

/* NULL if there is no instruction at @address. A node stays in place until the next is decoded. */
struct node *flow_graph_node(struct flow_graph *graph, uint64_t address);

/* The same, but NULL also if it has yet to be decoded. */
struct node *flow_graph_find(const struct flow_graph *graph, uint64_t address);

/* Returns the id of @state, or NO_STATE if out of memory. */
int flow_graph_intern(struct flow_graph *graph, const struct frame_state *state);

static inline const struct frame_state *flow_graph_state(const struct flow_graph *graph, int id)
{
	return interner_data(&graph->states, id);
}

struct findings flow_graph_try(struct flow_graph *graph, uint64_t address, int state);
void flow_graph_keep(struct flow_graph *graph, uint32_t function, bool is_sure);
