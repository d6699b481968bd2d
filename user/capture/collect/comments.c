// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/collect/comments.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/log.h"
#include "user/capture/collect/labels.h"
#include "user/capture/config/modes.h"

PRINTF_LIKE(2) static int comment(struct profile *profile, const char *format, ...)
{
	char text[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return profile_add_comment(profile, text);
}

int comments_add_host(struct profile *profile)
{
	struct utsname host = {};

	uname(&host);

	int err = comment(profile, "host: %s", host.nodename);

	return err ?: comment(profile, "kernel: %s %s", host.release, host.machine);
}

int comments_add(struct profile *profile, const struct capture_stats *stats)
{
	const char *total = mode_total_name(mode_of_profile(profile));
	int err = comments_add_host(profile);

	if (!err)
		err = comment(profile, "lost: %" PRIu64 " of %" PRIu64 " samples",
			      total_lost(stats), stats->samples);

	for (int loss = 0; !err && loss < LOSSES; loss++)
		if (stats->lost[loss])
			err = comment(profile, "lost to %s: %" PRIu64, loss_name(loss),
				      stats->lost[loss]);
	if (!err && stats->samples)
		err = comment(profile, "whole stacks: %.1f%% of %s",
			      share_whole_by_time(stats->times), total);
	if (!err && stats->shed_labels)
		err = comment(profile, "labels given up for room: %s",
			      stats->shed_labels & 1U << LABEL_PID ? "tid, pid" : "tid");
	if (!err && stats->times[KIND_RARE])
		err = comment(profile,
			      "rare stacks: %" PRIu64 " of %" PRIu64 " samples, %.1f%% of %s",
			      stats->stacks[KIND_RARE], stats->samples,
			      percent(stats->times[KIND_RARE], total_time(stats->times)), total);
	if (!err && stats->labels_dropped)
		err = comment(profile, "labels dropped: from %" PRIu64 " samples",
			      stats->labels_dropped);
	if (!err && stats->stride > 1)
		err = comment(profile,
			      "rate lowered: by --max-cpu, so a tick counts as up to %" PRIu32
			      " samples",
			      stats->stride);
	if (!err && stats->overruns)
		err = comment(profile,
			      "probes removed: from %" PRIu64 " processes, for --max-slowdown",
			      stats->overruns);
	if (!err && stats->throttles)
		err = comment(profile, "throttled: %" PRIu64 " times, so CPU time may be too low",
			      stats->throttles);
	return err;
}
