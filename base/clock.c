// SPDX-License-Identifier: BSD-2-Clause
#include "base/clock.h"

#include "base/fs.h"
#include "base/text.h"
#include "base/util.h"

/* The file starts "monotonic SECONDS NANOSECONDS". */
static uint64_t read_namespace_offset(void)
{
	char text[128], *rest;

	if (read_text(text, sizeof(text), "/proc/self/timens_offsets") ||
	    !starts_with(text, "monotonic"))
		return 0;

	uint64_t seconds = strtoll(text + sizeof("monotonic"), &rest, 10);

	return seconds * NSEC_PER_SEC + strtoull(rest, NULL, 10);
}

uint64_t kernel_clock_ns(void)
{
	static uint64_t offset;
	static bool is_read;

	if (!is_read)
		offset = read_namespace_offset();
	is_read = true;
	return clock_ns(CLOCK_MONOTONIC) - offset;
}
