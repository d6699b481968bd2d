/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Publishes thread labels as OpenTelemetry's process and thread contexts, for other profilers. If
 * the process has an OpenTelemetry SDK, the contexts are left to it. Calls must not overlap, except
 * for stacktap_otel_show(); labels.c holds its lock for keys to add one.
 */
#pragma once

#include "bpf/shared/label_layout.h"

/* Publishes a process context with @directory's keys. Call it at load, and in a fork's child. */
void stacktap_otel_publish(const struct directory *directory);

/* Appends a key to the context. Its index is the number of keys before it. */
void stacktap_otel_add_key(const char *key, uint8_t length);

/* Points the calling thread's context at the current block of its @labels. */
void stacktap_otel_show(struct thread_labels *labels);
