/* SPDX-License-Identifier: BSD-2-Clause */
/* What a JIT says about a piece of its code, and how to make that read like a function's name. */
#pragma once

#include <stdint.h>

/* Longer names are cut. A regular expression is named by its whole source. */
#define JIT_NAME_SIZE 1024

struct jit_symbol {
	char raw_name[JIT_NAME_SIZE];
	char name[JIT_NAME_SIZE];
	char file[JIT_NAME_SIZE];  /* "" if unknown */
	uint32_t line, start_line; /* 0 if unknown */
};

/*
 * Sets ->name from ->raw_name, so that a function has one name whichever compiler made its code.
 * If the raw name gives a place in the source, that replaces the one in @symbol.
 */
void jit_symbol_tidy(struct jit_symbol *symbol);
