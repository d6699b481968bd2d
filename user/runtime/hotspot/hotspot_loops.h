/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the inlined method that a loop in compiled code belongs to. */
#pragma once

#include "user/runtime/hotspot/hotspot_scopes.h"

/*
 * Sets @chain to the methods that are under way all through the loop that @pc is in. Returns false
 * if it is in none that the JVM has a record of, or if instructions cannot be decoded.
 */
bool nmethod_find_loop(const struct nmethod *nmethod, uint64_t pc, struct scope_chain *chain);
