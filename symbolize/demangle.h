/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

/*
 * A C++ or Rust name, without parameters, which the caller frees. NULL for other names, and for
 * one that is malformed, would come out too long or takes too long. This uses SIGVTALRM and its
 * timer, so it is for a process with one thread.
 */
char *demangle(const char *symbol);
