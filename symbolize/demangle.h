/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

/*
 * A C++ or Rust name, without parameters, which the caller frees. NULL for other names, and for
 * one that is malformed or would come out too long.
 */
char *demangle(const char *symbol);
