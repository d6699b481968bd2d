/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A "landing" is a place where a thread resumes after a call has ended without hitting a probe.
 * These get probes: the instruction after each direct call of an open function (see exits.h), the
 * one after each call of setjmp, and the start of each catch block. Call counts are right without
 * them. They make chains and times exact.
 */
#pragma once

#include "user/trace/object.h"

/* Adds the symbols of @object's open functions to @names. Returns 0 or -ENOMEM. */
int landings_name_open(const struct object *object, struct interner *names);

/* Adds the symbols of setjmp and of the function that begins a catch block. */
int landings_name_catchers(struct interner *names);

/*
 * Adds a probe after each call of a function in @names, and subtracts 1 from *@room for each.
 * Returns 0, -ENOMEM, or -E2BIG if the room has run out.
 */
int landings_add_probes(struct object *object, const struct interner *names, size_t *room);
