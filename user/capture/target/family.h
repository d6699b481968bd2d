/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The family is the target of --children: the chosen processes and all their descendants. An orphan
 * has a new parent, so a process's ancestors cannot tell whether it belongs. Instead, a BPF program
 * hands a flag down at each fork, in a map with a byte for each pid. The loader maps those bytes.
 */
#pragma once

#include "user/capture/config/options.h"

/* A zeroed one has no members. */
struct family {
	volatile uint8_t *flags;
	uint32_t survivor; /* a member that was alive at the last look, or 0 */
};

/*
 * Flags @founders and their present descendants in the BPF @map. The fork program must be attached
 * already. Returns 0 or a negative errno.
 */
int family_init(struct family *family, int map, const id_list *founders);
void family_deinit(struct family *family);

bool family_has(const struct family *family, uint32_t pid);
bool family_has_ended(struct family *family);

/* Whether one of @ancestors is above @pid in the tree of processes as it is now. */
bool process_descends_from(long long pid, const id_list *ancestors);

/* Unlike /proc, this sees a zombie as ended, and a process without its main thread as alive. */
bool process_has_ended(uint32_t pid);
