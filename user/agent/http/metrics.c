// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/http/metrics.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/fs.h"
#include "base/memory_stream.h"
#include "base/os/guarded_stderr.h"
#include "base/os/worker.h"
#include "base/text.h"

struct page {
	FILE *stream;
	const char *name; /* of the metric that is being written */
};

/* By Prometheus's convention, the names of counters, and of nothing else, end in _total. */
static void begin(struct page *page, const char *name, const char *help)
{
	page->name = name;
	fprintf(page->stream, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
		ends_with(name, "_total") ? "counter" : "gauge");
}

/* Label values are constants in this program, so they need no escaping. */
PRINTF_LIKE(3) static void series(struct page *page, uint64_t value, const char *labels, ...)
{
	va_list arguments;

	va_start(arguments, labels);
	fprintf(page->stream, "%s{", page->name);
	vfprintf(page->stream, labels, arguments);
	fprintf(page->stream, "} %" PRIu64 "\n", value);
	va_end(arguments);
}

static void number(struct page *page, const char *name, uint64_t value, const char *help)
{
	begin(page, name, help);
	fprintf(page->stream, "%s %" PRIu64 "\n", name, value);
}

static void seconds(struct page *page, const char *name, uint64_t ns, const char *help)
{
	begin(page, name, help);
	fprintf(page->stream, "%s %.6f\n", name, to_seconds(ns));
}

static void write_sampling(struct page *page, const struct recorder_status *status)
{
	const struct capture_stats *stats = &status->stats;

	number(page, "stacktap_collecting", status->collecting, "1 while the clocks tick.");
	number(page, "stacktap_paused", status->paused, "1 after ctl pause.");
	seconds(page, "stacktap_collecting_seconds_total", status->sampled_time,
		"Time for which the clocks have ticked.");
	number(page, "stacktap_samples_total", stats->samples, "Samples taken.");
	begin(page, "stacktap_lost_samples_total", "Samples that were counted but not recorded.");
	for (int loss = 0; loss < LOSSES; loss++)
		series(page, stats->lost[loss], "reason=\"%s\"", loss_name(loss));
	begin(page, "stacktap_stacks_total", "Recorded samples, by how far their stacks reach.");
	for (int kind = 0; kind < RECORDED_KINDS; kind++)
		series(page, status->settled.stacks[kind], "status=\"%s\"",
		       stack_status_name(kind));
	number(page, "stacktap_unread_files_total", status->unread_files,
	       "Files that lacked some or all of their names, because they could not be read.");
	number(page, "stacktap_rare_samples_total", stats->stacks[KIND_RARE],
	       "Samples whose stacks were merged to stay within a limit.");
	if (mode_is_timed(status->mode))
		begin(page, "stacktap_stack_seconds_total",
		      "Time in the profiles, by what stack it has.");
	for (int kind = 0; mode_is_timed(status->mode) && kind < STACK_KINDS; kind++)
		fprintf(page->stream, "%s{status=\"%s\"} %.6f\n", page->name,
			stack_status_name(kind), to_seconds(status->settled.times[kind]));
	number(page, "stacktap_throttles_total", stats->throttles,
	       "Times that the kernel held back a CPU's ticks.");
	if (!status->rate)
		return;
	begin(page, "stacktap_sampling_rate_hertz", "Ticks a second that --max-cpu allows a CPU.");
	fprintf(page->stream, "%s %.3f\n", page->name, status->rate);
}

static void write_windows(struct page *page, const struct window_counters *windows)
{
	number(page, "stacktap_windows_total", windows->finished, "Windows finished.");
	number(page, "stacktap_windows_written_total", windows->written,
	       "Windows written to a file.");
	number(page, "stacktap_windows_lost_total", windows->lost,
	       "Windows that could not be written.");
	number(page, "stacktap_windows_skipped_total", windows->skipped,
	       "Slots that passed during a suspend or an overrun.");
	number(page, "stacktap_windows_pruned_total", windows->pruned, "Files pruned.");
	number(page, "stacktap_windows_written_bytes_total", windows->bytes_written,
	       "Size of the windows written.");
	seconds(page, "stacktap_last_write_timestamp_seconds", windows->last_written,
		"When a window was last written, or 0.");
}

#define PUSH_FIELD(name) offsetof(struct push_counters, name)

static const struct push_metric {
	const char *name;
	size_t offset;
	const char *help;
} push_metrics[] = {
	{ "stacktap_push_sent_samples_total", PUSH_FIELD(sent_samples),
	  "Samples that the server took." },
	{ "stacktap_push_requests_total", PUSH_FIELD(requests), "Attempts to send." },
	{ "stacktap_push_failed_requests_total", PUSH_FIELD(failed_requests),
	  "Attempts that did not succeed." },
	{ "stacktap_push_waiting_samples", PUSH_FIELD(waiting_samples), "Samples in the spool." },
	{ "stacktap_push_waiting_bytes", PUSH_FIELD(waiting_bytes), "Size of the spool." },
};

/* The push counters are read once for each page, so that its metrics agree with each other. */
struct push_readings {
	bool in_use[PUSH_PROTOCOLS];
	struct push_counters counters[PUSH_PROTOCOLS];
};

static void write_push_metric(struct page *page, const struct push_readings *readings,
			      const struct push_metric *metric)
{
	begin(page, metric->name, metric->help);
	for (int protocol = 0; protocol < PUSH_PROTOCOLS; protocol++) {
		const char *counters = (const char *)&readings->counters[protocol];

		if (readings->in_use[protocol])
			series(page, *(const uint64_t *)(counters + metric->offset),
			       "protocol=\"%s\"", push_protocol_name(protocol));
	}
}

static void write_push(struct page *page, const struct push *push)
{
	struct push_readings readings;

	for (int protocol = 0; protocol < PUSH_PROTOCOLS; protocol++)
		readings.in_use[protocol] =
			push_counters(push, protocol, &readings.counters[protocol]);
	for (size_t i = 0; i < ARRAY_SIZE(push_metrics); i++)
		write_push_metric(page, &readings, &push_metrics[i]);
	begin(page, "stacktap_push_dropped_samples_total", "Samples that will never be sent.");
	for (int protocol = 0; protocol < PUSH_PROTOCOLS; protocol++) {
		if (!readings.in_use[protocol])
			continue;
		for (int drop = 0; drop < PUSH_DROPS; drop++)
			series(page, readings.counters[protocol].dropped_samples[drop],
			       "protocol=\"%s\",reason=\"%s\"", push_protocol_name(protocol),
			       push_drop_name(drop));
	}
}

static void write_requests(struct page *page, const struct request_counters *requests)
{
	begin(page, "stacktap_http_requests_total", "Requests answered.");
	for (int status = 0; status < HTTP_STATUSES; status++)
		if (requests->by_status[status] || status == 200)
			series(page, requests->by_status[status], "code=\"%d\"", status);
	number(page, "stacktap_http_dropped_clients_total", requests->dropped,
	       "Clients that were too slow, or hung up while they waited.");
	number(page, "stacktap_http_profiles_in_progress", requests->profiles,
	       "Requests for a profile or a flame graph that are under way.");
}

static void write_own_cost(struct page *page, uint64_t bpf_memory)
{
	long long resident_kib;

	seconds(page, "process_cpu_seconds_total", clock_ns(CLOCK_PROCESS_CPUTIME_ID),
		"CPU time of the agent's own process.");
	if (!read_field("/proc/self/status", "VmRSS:", 10, &resident_kib))
		number(page, "process_resident_memory_bytes", resident_kib * KIB,
		       "Resident memory of the agent's own process.");
	seconds(page, "stacktap_worker_cpu_seconds_total", worker_cpu_time(),
		"CPU time of all worker processes so far.");
	number(page, "stacktap_worker_peak_memory_bytes", worker_usage().peak_rss,
	       "Peak resident memory of the largest worker that has ended.");
	if (bpf_memory)
		number(page, "stacktap_bpf_memory_bytes", bpf_memory, "Size of the BPF maps.");
}

int metrics_format(const struct metrics_sources *sources, const struct request_counters *requests,
		   char **text)
{
	struct recorder_status status;
	int err = recorder_status(sources->recorder, &status);
	size_t size;

	if (err)
		return err;

	struct page page = { .stream = memory_stream_open(text, &size) };

	if (!page.stream)
		return -ENOMEM;
	begin(&page, "stacktap_build_info", "Always 1.");
	series(&page, 1, "version=\"%s\"", STACKTAP_VERSION);
	write_sampling(&page, &status);
	write_windows(&page, sources->windows);
	if (sources->push)
		write_push(&page, sources->push);
	write_requests(&page, requests);
	number(&page, "stacktap_dropped_messages_total", guarded_stderr_dropped(),
	       "Messages that stderr did not take.");
	write_own_cost(&page, status.settled.bpf_memory);
	return fclose(page.stream) ? -ENOMEM : 0;
}
