/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds BEAM's variables by their content, since from OTP 29 on its file exports none of them, and
 * its JIT's code by its instructions.
 */
#pragma once

#include "user/runtime/beam/beam_modules.h"

/* @variables are the process's zeroed data, which lie at @address. @beam has only its version. */
enum probe_verdict beam_probe(struct beam *beam, const struct process_memory *memory,
			      const uint64_t *variables, size_t count, uint64_t address);
