/* SPDX-License-Identifier: BSD-2-Clause */
/* Debug files from debuginfod servers. This sets environment variables, so it is for a worker. */
#pragma once

#include "base/elf_file.h"

struct download_source {
	const char *urls;  /* separated by spaces; NULL to download nothing */
	uint64_t deadline; /* CLOCK_MONOTONIC */
};

/* Whether libdebuginfod is installed. */
bool download_is_possible(void);

/* NULL if no server has that file, or not in time. The caller closes any other result. */
struct elf_file *download_debug_file(const struct download_source *source, const char *build_id);
