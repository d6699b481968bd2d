/* SPDX-License-Identifier: BSD-2-Clause */
/* The sources that a capture uses. Each function calls its namesake in source.h on all of them. */
#pragma once

#include "user/capture/source/source.h"

struct sources;

int sources_configure(struct sampler_bpf *bpf, const struct capture_options *options);
struct source_sizes sources_sizes(const struct capture_options *options);

/* Destroy them whether or not this succeeds. sources_destroy() accepts NULL. */
int sources_create(const struct source_tools *tools, struct sources **sources);
void sources_destroy(struct sources *sources);

int sources_add_cpu(struct sources *sources, uint32_t cpu);
int sources_set_period(struct sources *sources, uint64_t period);
int sources_resume(struct sources *sources, uint64_t *when);
int sources_pause(struct sources *sources, uint64_t *when);
int sources_cut(struct sources *sources, uint64_t when);
void sources_quiesce(struct sources *sources);
