/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/capture/usdt/probe_search.h"

/*
 * Sets probes in the file @fd, for process @pid or with 0 for all. @meanings is the search's map.
 * Returns one descriptor that keeps all of them, or a negative errno. It is for a process that ends
 * soon afterwards, since it leaves copies of the links open.
 */
int probe_links_create(const struct bpf_program *program, int meanings, int fd, uint32_t pid,
		       const struct probe_place *places, size_t count);
