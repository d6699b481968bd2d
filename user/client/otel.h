/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Shows thread labels to any reader of OpenTelemetry's contexts, unless an SDK in the process has
 * need of those. Only stacktap_otel_show() may be called without the lock for keys.
 */
#pragma once

#include "bpf/shared/label_layout.h"

/* At the start, and in the child of a fork, with the keys that @directory has. */
void stacktap_otel_publish(const struct directory *directory);

/* Keys get their indexes in this order. */
void stacktap_otel_add_key(const char *key, uint8_t length);

/* Makes the current one of the calling thread's @labels its context. */
void stacktap_otel_show(struct thread_labels *labels);
