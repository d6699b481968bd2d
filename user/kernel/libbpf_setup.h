/* SPDX-License-Identifier: BSD-2-Clause */
/* Set-up and error reporting that all of our BPF loaders share. */
#pragma once

#include <stdint.h>

/* Keeps libbpf quiet, unless STACKTAP_DEBUG is set. */
void libbpf_setup(void);

/*
 * Logs @error with its remedy, and returns a negative errno. @size_flags names the flags that size
 * the maps, for the message about a lack of memory.
 */
int report_load_failure(int error, const char *size_flags);

/* A number from the fdinfo of a map or a program, such as that after "memlock:"; or 0. */
uint64_t bpf_fd_info(int fd, const char *key);
