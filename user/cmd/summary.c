// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/summary.h"

#include <inttypes.h>

#include "base/log.h"
#include "user/capture/config/memory_budget.h"
#include "user/capture/config/modes.h"
#include "user/cmd/empty_capture.h"
#include "user/cmd/mode_summary.h"
#include "user/cmd/symbol_advice.h"
#include "user/cmd/unnamed_hints.h"
#include "user/cmd/unread_runtimes.h"
#include "user/view/hottest.h"
#include "user/view/waits.h"

#define BAR_WIDTH	  20
#define HOTTEST_FUNCTIONS 10
#define SHOWN_CAUSES	  8

/*
 * The summary mentions a problem only if it affects this percentage of the samples or their time.
 */
#define WORTH_MENTION 1.0
#define UNNAMED_FILES 3

/*
 * In the modes other than cpu, times are known only when a slice ends. The share then covers only
 * the slices that have been named, and is left out until there is one.
 */
static void describe_whole(char *text, size_t size, const struct recorder_status *status)
{
	const struct capture_stats *stats = &status->stats;

	*text = '\0';
	if (status->mode == MODE_CPU)
		snprintf(text, size, "%.1f%% whole  ",
			 share_whole(stats->stacks[KIND_WHOLE], total_accounted(stats)));
	else if (total_time(stats->times))
		snprintf(text, size, "%.1f%% whole  ", share_whole_by_time(stats->times));
}

void summary_progress(const struct recorder_status *status, uint64_t elapsed, double done)
{
	char bar[BAR_WIDTH + 1] = "", whole[32];

	for (int i = 0; i < BAR_WIDTH; i++)
		bar[i] = i < (int)(done * BAR_WIDTH) ? '#' : '.';
	describe_whole(whole, sizeof(whole), status);
	log_progress("%s %.1fs  %" PRIu64 " samples  %s%" PRIu64 " lost  Ctrl-C stops",
		     done < 0 ? "Sampling" : bar, to_seconds(elapsed), status->stats.samples, whole,
		     total_lost(&status->stats));
}

/* What the counts are of. In a heap profile, one sample stands for many allocations. */
static const char *counted(enum capture_mode mode)
{
	return mode == MODE_HEAP ? "allocations" : "samples";
}

static void print_warnings(const struct capture_stats *stats, enum capture_mode mode)
{
	static const char *const causes[LOSSES] = {
		[LOST_MAP_FULL] = "the counts map was full; raise --map-entries",
		[LOST_RING_FULL] = "the ring was full; raise --ring-size",
		[LOST_MAX_STACKS] =
			"there were too many programs and cgroups; raise --max-stacks, or use --drop-label exe",
	};

	for (int loss = 0; loss < LOSSES; loss++)
		if (stats->lost[loss])
			log_warning("%" PRIu64 " %s are [lost] because %s", stats->lost[loss],
				    counted(mode), causes[loss]);
	if (memory_has_budget() && total_lost(stats))
		log_warning("%s may hold those limits down; raise it first", memory_budget_name());
	if (percent(stats->snapshots_refused, stats->samples) >= WORTH_MENTION)
		log_warning(
			"%" PRIu64
			" %s are [incomplete] because new code came too fast; raise --ring-size or --table-memory",
			stats->snapshots_refused, counted(mode));
	if (stats->labels_dropped)
		log_warning(
			"%" PRIu64
			" samples lack labels that their programs set, which were too many, reserved or unreadable; raise --max-stacks, or use --drop-label program:KEY",
			stats->labels_dropped);
	if (stats->throttles)
		log_warning(
			"the kernel throttled sampling %" PRIu64
			" times, so CPU times may be too low; raise kernel.perf_event_max_sample_rate",
			stats->throttles);
}

static void print_unnamed(const struct capture_result *result)
{
	int shown = 0;

	vector_for_each(file, &result->unnamed) {
		double share = percent(file->time, total_time(result->stats.times));
		const char *path = profile_string(result->profile, file->path);

		if (file->is_stripped && share >= WORTH_MENTION && !is_unread_runtime(path) &&
		    shown++ < UNNAMED_FILES) {
			log_plain("Symbols are missing for %s (in %.0f%% of %s).", path, share,
				  mode_share_basis(mode_of_profile(result->profile)));
			symbol_advice_print(result->profile, file->path);
		}
	}
}

/* Quotes @path for a shell, so that the hint can be pasted. */
static const char *quoted(const char *path, char *out, size_t size)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+,:=@-";
	const char *quote = path[strspn(path, plain)] ? "'" : "";
	char *end = stpcpy(stpcpy(out, quote), path[0] == '-' ? "./" : "");

	for (; *path && end + sizeof("'\\'''") < out + size; path++)
		end = *path == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, path, 1);
	stpcpy(end, quote);
	return out;
}

static void print_output(const struct output *output)
{
	char buffer[PATH_MAX];

	if (!output->written || atomic_file_is_stdout(output->file))
		return;

	const char *path = quoted(output->path, buffer, sizeof(buffer));

	if (output->format->read)
		log_plain("Wrote %s. Read it with: stacktap report %s", path, path);
	else if (output->format == &html_format)
		log_plain("Wrote %s. Open it in a browser.", path);
	else
		log_plain("Wrote %s.", path);
	if (output->format == &pprof_format)
		log_plain("Or open it with: go tool pprof -http=: %s", path);
}

/* A heap profile has two questions to answer, and a program can free all as it ends. */
static void print_hottest(const struct profile *profile)
{
	bool is_heap = mode_of_profile(profile) == MODE_HEAP;

	if (mode_has_waits(mode_of_profile(profile))) {
		struct view view = view_of(profile);

		view.limit = SHOWN_CAUSES;
		waits_print(stderr, &view);
		return;
	}
	if (is_heap && heap_has_in_use(profile))
		hottest_print(stderr, profile, INUSE_SPACE, "function, by bytes in use",
			      HOTTEST_FUNCTIONS);
	hottest_print(stderr, profile, 1, is_heap ? "function, by bytes allocated" : "function",
		      HOTTEST_FUNCTIONS);
}

void summary_print(const struct capture_options *options, const struct capture_result *result,
		   const output_list *outputs)
{
	const struct capture_stats *stats = &result->stats;

	log_progress_end();
	if (stats->samples)
		print_hottest(result->profile);
	else
		empty_capture_explain(options);
	print_warnings(stats, mode_of_profile(result->profile));
	mode_summary_print(result->profile);
	log_plain("%" PRIu64 " %s in %.1fs: %.1f%% whole stacks, %" PRIu64 " truncated, %" PRIu64
		  " incomplete, %" PRIu64 " lost.",
		  stats->samples, counted(mode_of_profile(result->profile)),
		  to_seconds(result->profile->duration), share_whole_by_time(stats->times),
		  stats->stacks[STACK_TRUNCATED], stats->stacks[STACK_INCOMPLETE],
		  total_lost(stats));
	if (stats->times[KIND_RARE])
		log_plain("%" PRIu64
			  " samples, with %.1f%% of %s, were merged into " PROFILE_RARE_STACKS ".",
			  stats->stacks[KIND_RARE],
			  percent(stats->times[KIND_RARE], total_time(stats->times)),
			  mode_total_name(mode_of_profile(result->profile)));
	print_unnamed(result);
	unread_runtimes_print(result, WORTH_MENTION);
	unnamed_hints_print(result, WORTH_MENTION);
	vector_for_each(output, outputs)
		print_output(output);
}
