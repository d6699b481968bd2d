/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Toy is a language runtime that exists only for the tests, and is the smallest example of one with
 * a stepper. tests/workloads/toy_vm.c is its virtual machine, and these are that machine's tables.
 *
 * Like HotSpot's, its code is generated at run time, lies on the native stack among C frames, and
 * keeps no frame pointer. Only a table in the process says how large each frame is.
 */
#pragma once

#include <stdint.h>

#define TOY_VERSION   1
#define TOY_METHODS   8
#define TOY_CODE_SIZE 64 /* of each method */

/* A frame ends with the caller's frame pointer and the return address. */
struct toy_method {
	uint64_t frame_size;
	uint64_t frame_complete; /* the offset in its code from which the frame is built */
	uint64_t name, inlined;	 /* addresses of strings; the second may be 0 */
	int64_t line;
};

/* The machine exports one of these as toy_vm. */
struct toy_vm {
	uint64_t version;
	uint64_t code; /* of the first method; the others follow */
	struct toy_method methods[TOY_METHODS];
};

/* Indexes in struct runtime_facts. */
enum toy_fact {
	TOY_CODE,
	TOY_METHOD_TABLE,
};
