// SPDX-License-Identifier: BSD-2-Clause
#include "user/trace/table.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/util.h"
#include "user/profile/units.h"

#define BAR_WIDTH 40

static int compare_rows(const void *left, const void *right)
{
	const struct function_total *a = left, *b = right;

	return COMPARE(b->self_time, a->self_time) ?:
		       COMPARE(b->calls, a->calls) ?:
						     strcmp(a->name, b->name);
}

static int compare_names(const void *left, const void *right)
{
	const struct function_total *a = left, *b = right;

	return strcmp(a->name, b->name);
}

static void find_overloads(struct trace_result *result)
{
	vector_sort(&result->functions, compare_names);
	for (size_t i = 1; i < result->functions.count; i++) {
		struct function_total *b = &result->functions.items[i], *a = b - 1;

		if (!compare_names(a, b) && strcmp(a->name, a->symbol) != 0)
			a->is_overloaded = b->is_overloaded = true;
	}
}

/* Names have no parameters, so only the symbol tells overloads apart. */
static void print_name(FILE *stream, const struct function_total *function)
{
	text_print(stream, function->name);
	if (!function->is_overloaded)
		return;
	fputs(" [", stream);
	text_print(stream, function->symbol);
	fputc(']', stream);
}

static void print_time(FILE *stream, uint64_t ns)
{
	char text[QUANTITY_SIZE];

	fprintf(stream, " %10s", format_quantity(text, (int64_t)ns, "nanoseconds", NULL));
}

/* The calls that were timed from start to end. */
static uint64_t measured_calls(const struct function_total *function)
{
	uint64_t calls = 0;

	for (int bucket = 0; bucket < TRACE_BUCKETS; bucket++)
		calls += function->counters.buckets[bucket];
	return calls;
}

static void print_row(FILE *stream, const struct function_total *function, bool has_times)
{
	uint64_t measured = measured_calls(function);

	fprintf(stream, "%12" PRIu64, function->calls);
	if (has_times) {
		print_time(stream, function->self_time);
		print_time(stream, function->total_time);
		if (measured)
			print_time(stream, function->counters.elapsed / measured);
		else
			fprintf(stream, " %10s", "-");
	}
	fputs("  ", stream);
	print_name(stream, function);
	fputc('\n', stream);
}

static void print_histogram(FILE *stream, const struct function_total *function)
{
	const uint64_t *buckets = function->counters.buckets;
	int first = TRACE_BUCKETS, last = 0;
	uint64_t most = 1;

	for (int bucket = 0; bucket < TRACE_BUCKETS; bucket++) {
		first = buckets[bucket] ? MIN(first, bucket) : first;
		last = buckets[bucket] ? bucket : last;
		most = MAX(most, buckets[bucket]);
	}
	fputs("\nLatency of ", stream);
	print_name(stream, function);
	fputs(":\n", stream);
	for (int bucket = first; bucket <= last; bucket++) {
		print_time(stream, UINT64_C(1) << bucket);
		fputs(" to", stream);
		print_time(stream, UINT64_C(2) << bucket);
		fprintf(stream, " %12" PRIu64 "%s", buckets[bucket], buckets[bucket] ? "  " : "");
		for (uint64_t i = 0; i < howmany(buckets[bucket] * BAR_WIDTH, most); i++)
			fputc('#', stream);
		fputc('\n', stream);
	}
}

int trace_table_write(FILE *stream, struct trace_result *result)
{
	find_overloads(result);
	vector_sort(&result->functions, compare_rows);
	fprintf(stream, "%12s", "calls");
	if (result->has_times)
		fprintf(stream, " %10s %10s %10s", "self", "total", "mean");
	fputs("  function\n", stream);
	vector_for_each(function, &result->functions)
		if (function->calls || function->total_time)
			print_row(stream, function, result->has_times);
	vector_for_each(function, &result->functions)
		if (result->has_times && measured_calls(function))
			print_histogram(stream, function);
	fflush(stream);
	return stream_error(stream);
}
