/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What is known about a function's registers and stack frame before one of its instructions runs.
 * Values are symbolic, such as "16 bytes below the CFA" or "what the caller had in rbx".
 */
#pragma once

#include "bpf/shared/unwind_table.h"
#include "user/decode/effect.h"

enum value_base {
	BASE_UNKNOWN,
	BASE_CFA,
	BASE_CALLER, /* the offset is a register's number */
	BASE_CONSTANT,

	/* From here up: sp just after one instruction has aligned it, or made room for an array. */
	BASE_FIRST_ANCHOR,
};

struct value {
	uint32_t base;
	int32_t offset;
};

/* The callee-saved registers, in the order of abi_saved_reg(), and then the return address. */
#define KEPT_REGS (ABI_SAVED_REGS + 1)

/* It has no padding, so its bytes can be compared. */
struct frame_state {
	struct value regs[EFFECT_REGS];
	struct value slots[KEPT_REGS]; /* the addresses at which the caller's values are saved */

	/* Code that aligns sp may store the old one in its frame: CFA + stashed is at stash. */
	struct value stash;
	int32_t stashed;

	uint16_t compared; /* the register that sp has just been compared with, or EFFECT_NO_REG */
	uint16_t has_made_syscall;
};

/* The state at a function's first instruction. */
struct frame_state frame_state_at_entry(void);

/* Runs the instruction at @address. A call is taken to return. */
void frame_state_apply(struct frame_state *state, const struct effect *effect, uint64_t address);

/* After a branch, on the side where it has not been taken. */
void frame_state_fall_through(struct frame_state *state, const struct effect *effect);

/* Keeps what holds in @incoming too. Returns false if the two cannot describe one frame. */
bool frame_state_merge(struct frame_state *state, const struct frame_state *incoming);

/* Both return false if the way to the caller has been lost. */
bool frame_state_has_caller(const struct frame_state *state);
bool frame_state_rule(const struct frame_state *state, bool prefers_fp, struct unwind_rule *rule);

unsigned int frame_state_saved_count(const struct frame_state *state);

/* How many bytes the function has on the stack, its return address aside. Negative if unknown. */
int32_t frame_state_height(const struct frame_state *state);

/* Whether a jump through @via is a return to the caller. */
bool frame_state_returns(const struct frame_state *state, unsigned int via);

/* Whether the frame has been given up, so that a jump to another function is in order. */
bool frame_state_is_empty(const struct frame_state *state);

/* Whether the function has taken more from the stack than it has put there. */
bool frame_state_is_overdrawn(const struct frame_state *state);

/* Whether every callee-saved register can still be given back, as compiled code ensures. */
bool frame_state_keeps_registers(const struct frame_state *state);

/* Whether the ABI allows a call here: sp is aligned, and the return address is safe. */
bool frame_state_may_call(const struct frame_state *state);
