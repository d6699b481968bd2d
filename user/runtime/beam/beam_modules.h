/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads BEAM's atoms, and the tables of its loaded modules. */
#pragma once

#include "user/runtime/native_step.h"
#include "user/runtime/runtime.h"

#include "bpf/runtime/beam/beam.h"

/* 255 characters of UTF-8, and a NUL. */
#define ATOM_SIZE 1021

/* BEAM has three of these, which take turns when code is loaded. Each is sorted by address. */
struct beam_list {
	uint64_t ranges, count, room, middle;
};

#define BEAM_LISTS 3

/* A module's code, which begins with its header. */
struct beam_range {
	uint64_t start, end;
};

/* What lies just before a function's code. */
struct beam_function {
	uint64_t instructions[2], module, name, arity;
};

/* Returns false, with @text empty, if @term is no atom. */
bool beam_read_atom(const struct beam *beam, const struct process_memory *memory, uint64_t term,
		    char text[ATOM_SIZE]);

/* The name() of struct stepper_ops. */
size_t beam_name(const struct runtime_facts *facts, const struct process_memory *memory,
		 struct runtime_frame frame,
		 struct language_frame functions[MAX_INLINED_FUNCTIONS]);
