/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Chooses the probes at which traced functions begin and end.
 *
 * A function can end by jumping to other code, such as its own cold part or the callee of a tail
 * call. The call then lasts until that code returns. So we follow the jumps, and put a probe on
 * every return that they lead to. If a jump cannot be followed, the function is "open": it can end
 * without hitting a probe. landings.h deals with those.
 */
#pragma once

#include "user/trace/object.h"

/*
 * Sets *@obstacle to the reason why the function at @address cannot be traced, or to NULL if it can
 * be. Returns 0 or -ENOMEM.
 */
int exits_check(struct object *object, uint64_t address, const char **obstacle);

/*
 * Adds the probes for all functions in ->traced, which must have passed exits_check(), and fills
 * ->open. Returns 0, -ENOMEM, or -E2BIG once @object has more than @max_probes.
 */
int exits_add_probes(struct object *object, size_t max_probes);
