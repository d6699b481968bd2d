/* SPDX-License-Identifier: BSD-2-Clause */
/* Set-up and error reporting that all of our BPF loaders share. */
#pragma once

/* Keeps libbpf quiet, unless STACKTAP_DEBUG is set. */
void libbpf_setup(void);

/*
 * Logs @error with its remedy, and returns a negative errno. @size_flags names the flags that size
 * the maps, for the message about a lack of memory.
 */
int report_load_failure(int error, const char *size_flags);
