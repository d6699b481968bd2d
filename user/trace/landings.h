/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Probes where a thread comes back from calls that pass no probe on their way out: behind each
 * direct call of an open function (see exits.h), behind each setjmp, and in each catch block.
 * Counts need none of them. They make chains and times exact.
 */
#pragma once

#include "user/trace/object.h"

/* Adds to @names the symbols by which other files call @object's open functions. Or -ENOMEM. */
int landings_name_open(const struct object *object, struct interner *names);

/* Adds those of setjmp and of the start of a catch block. */
int landings_name_catchers(struct interner *names);

/*
 * Adds a probe behind each call of a function in @names, and takes each from *@room.
 * Returns 0, -ENOMEM, or -E2BIG if that has run out.
 */
int landings_add_probes(struct object *object, const struct interner *names, size_t *room);
