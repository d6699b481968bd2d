/* SPDX-License-Identifier: BSD-2-Clause */
/* The list of runtimes. A runtime's number is its place in the list, counted from 1. */
#pragma once

#include "user/runtime/runtime.h"

/* It is NULL at 0, and after the last runtime. */
extern const struct runtime *const registry[MAX_RUNTIMES + 2];

#define for_each_runtime(number) for (uint32_t number = 1; registry[number]; number++)

/* A sample is of each language that it has frames of, and native if there is none. */
#define LANGUAGE_NATIVE 0

/* A language has the number of its runtime. Returns NULL if there is no such language. */
const char *language_name(uint32_t number);

/* A bit for each runtime that a program or a library at @path is likely to be, by its name. */
uint32_t runtimes_of_program(const char *path);
bool has_interpreter(uint32_t runtimes);
