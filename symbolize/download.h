/* SPDX-License-Identifier: BSD-2-Clause */
/* Debug files from debuginfod servers. A worker asks for one, and its broker downloads it. */
#pragma once

#include "base/elf/elf_file.h"
#include "base/os/broker.h"

struct download_source {
	const char *urls;  /* separated by spaces; NULL to download nothing */
	uint64_t deadline; /* CLOCK_MONOTONIC */
};

/* Whether libdebuginfod is installed. */
bool download_is_possible(void);

/*
 * NULL if no server has that file, or not in time. The caller closes any other result. Sets
 * *@cache_error to a negative errno if the reason is that the cache cannot be written.
 */
struct elf_file *download_debug_file(const struct download_source *source, const char *build_id,
				     int *cache_error);

/* A broker_fn for SIDE_DOWNLOAD, whose context is the source. It sets environment variables. */
int download_serve(void *source, struct broker_message *message);

/* The folder in which libdebuginfod keeps what it has downloaded. */
void download_cache_path(char path[PATH_MAX]);
