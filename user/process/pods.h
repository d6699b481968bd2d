/* SPDX-License-Identifier: BSD-2-Clause */
/* The names of Kubernetes pods, from the kubelet's log folders: NAMESPACE_POD_UID. */
#pragma once

#include "base/interner.h"

struct pod {
	char *namespace; /* NULL if there is no folder for it */
	const char *name;
};

/* A zeroed one is empty. */
struct pods {
	struct interner uids;
	VECTOR(struct pod) list;
};

void pods_deinit(struct pods *pods);

/* Empties the cache if it is large, since most of its pods will have ended by then. */
void pods_trim(struct pods *pods);

/*
 * Looks the pod up, and caches the result. Returns NULL if out of memory, or if the cache is full.
 */
const struct pod *pods_find(struct pods *pods, const char *uid);
