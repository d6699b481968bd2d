/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Has workers step the pending snapshots that have come to a runtime's frames, and copy the
 * interpreters' stacks of those whose threads are asleep.
 *
 * On a busy machine, a request takes milliseconds however little it asks. So while one is under
 * way, snapshots gather, and the next takes many. It takes the newest, because a step reads the
 * process as it is now: if snapshots come too fast, taking them in order would make all stale.
 */
#pragma once

#include "user/capture/unwinding/pending_unwind.h"
#include "user/runtime/runtime_processes.h"

/* Those that are under way. */
typedef VECTOR(struct step_batch *) step_batches;

/* Call it after the last poll of the processes. */
void step_batches_deinit(step_batches *batches);

/*
 * Sends what it can of the snapshots in @pending that want steps. The poll of the processes takes
 * the replies. Returns 0 or -ENOMEM.
 */
int step_batches_ask(step_batches *batches, struct runtime_processes *processes,
		     const pending_list *pending);
