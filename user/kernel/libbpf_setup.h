/* SPDX-License-Identifier: BSD-2-Clause */
/* What loading any of our BPF programs has in common. */
#pragma once

/* Keeps libbpf quiet, unless STACKTAP_DEBUG is set. */
void libbpf_setup(void);

/* Reports @error with its remedy, and returns it. @size_flags are those that size the maps. */
int report_load_failure(int error, const char *size_flags);
