/* SPDX-License-Identifier: BSD-2-Clause */
/* Who uses a file of the table, and which files nobody uses any more. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

/* A process that was seen to have a file mapped. */
struct file_user {
	uint32_t pid;
	uint64_t address;
};

struct unwanted_file {
	uint32_t id;
	uint64_t wasted; /* bytes of a deleted file that stay in use because we hold it */
	bool is_asked;	 /* the caller sets it once naming has been requested */
};

typedef VECTOR(struct unwanted_file) unwanted_list;
