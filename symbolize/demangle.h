/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

/*
 * Returns the demangled C++ or Rust name, without parameters. The caller frees it. Returns NULL for
 * any other symbol, and for one that is malformed, expands too far or takes too long. This uses
 * SIGVTALRM and its timer, so the process must have only one thread.
 */
char *demangle(const char *symbol);
