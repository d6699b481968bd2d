/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include <stdint.h>

/* What a uprobe was set with. It tells probes apart on a kernel that gives them no cookies. */
struct probe_site {
	uint64_t offset;
	char path[32]; /* padded with zeros */
};
