/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Probes where traced functions begin and end.
 *
 * A call lasts until the code that it jumps to returns, be that its own cold part or the callee of
 * a tail call. So the jumps are followed, and every return that they lead to gets a probe. Where a
 * jump cannot be followed, the function is "open", and landings.h takes over.
 */
#pragma once

#include "user/trace/object.h"

/* Sets *@obstacle to why the function at @address cannot be traced, or to NULL. Or -ENOMEM. */
int exits_check(struct object *object, uint64_t address, const char **obstacle);

/*
 * For all of ->traced, which must have passed that check. Fills ->open. Returns 0, -ENOMEM, or
 * -E2BIG once @object has more than @max_probes.
 */
int exits_add_probes(struct object *object, size_t max_probes);
