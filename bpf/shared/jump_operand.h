/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Where an indirect jump finds its target. The decoder fills it in, and the tracer follows it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NO_REGISTER 0xff

/* base + index * scale + displacement. Registers go by their place in struct cpu_regs. */
struct jump_operand {
	int32_t displacement;
	uint8_t base, index, scale;
	bool in_memory; /* that is where the target is kept */
};
