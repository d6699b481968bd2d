// SPDX-License-Identifier: BSD-2-Clause
#include "user/view/marks_table.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/interner.h"
#include "base/text.h"
#include "base/util.h"
#include "user/profile/format/format.h"

#define CELL_SIZE 32

struct extent {
	uint64_t least, most;
};

struct process_memory {
	const struct mark *latest;
	struct extent rss, vm;
};

struct marks_table {
	FILE *stream;
	struct interner pids;
	VECTOR(struct process_memory) processes; /* in the order of ->pids */
};

static void widen(struct extent *extent, uint64_t value)
{
	*extent = (struct extent){ MIN(extent->least, value), MAX(extent->most, value) };
}

/* Sets *@previous to the last mark of the same process, if there is one. */
static int note_memory(struct marks_table *table, const struct mark *mark,
		       const struct mark **previous)
{
	struct process_memory first = { .rss.least = UINT64_MAX, .vm.least = UINT64_MAX };
	int index = interner_add(&table->pids, &mark->pid, sizeof(mark->pid));

	if (index < 0 ||
	    ((size_t)index == table->processes.count && vector_push(&table->processes, first)))
		return -ENOMEM;

	struct process_memory *process = &table->processes.items[index];

	*previous = process->latest;
	process->latest = mark;
	widen(&process->rss, mark->rss_kb);
	widen(&process->vm, mark->vm_kb);
	return 0;
}

static void put_memory(FILE *stream, uint64_t now, const uint64_t *before)
{
	char change[CELL_SIZE] = "-";

	if (before)
		snprintf(change, sizeof(change), "%c%" PRIu64, now < *before ? '-' : '+',
			 MAX(now, *before) - MIN(now, *before));
	fprintf(stream, " %10" PRIu64 " %9s", now, change);
}

static int put_mark(struct marks_table *table, const struct mark *mark, const struct mark *first)
{
	const struct mark *previous = NULL;
	FILE *stream = table->stream;
	bool has_memory = mark->pid && (mark->rss_kb || mark->vm_kb);
	char step[CELL_SIZE] = "-";

	if (has_memory && note_memory(table, mark, &previous))
		return -ENOMEM;
	if (mark != first)
		snprintf(step, sizeof(step), "+%.6f",
			 to_seconds(mark->steady_time_ns - mark[-1].steady_time_ns));
	fprintf(stream, "%12.6f %12s", to_seconds(mark->steady_time_ns - first->steady_time_ns),
		step);
	if (has_memory) {
		put_memory(stream, mark->rss_kb, previous ? &previous->rss_kb : NULL);
		put_memory(stream, mark->vm_kb, previous ? &previous->vm_kb : NULL);
	} else {
		fprintf(stream, " %10s %9s %10s %9s", "-", "-", "-", "-");
	}
	fprintf(stream, " %7u %7u  ", mark->pid, mark->tid);
	text_print(stream, mark->name);
	fputs(*mark->metadata ? "  " : "", stream);
	text_print(stream, mark->metadata);
	putc('\n', stream);
	return 0;
}

static void put_ranges(const struct marks_table *table)
{
	fputs(table->processes.count ? "\n" : "", table->stream);
	vector_for_each(process, &table->processes)
		fprintf(table->stream,
			"pid %u: rss %" PRIu64 " to %" PRIu64 " kB, vm %" PRIu64 " to %" PRIu64
			" kB\n",
			process->latest->pid, process->rss.least, process->rss.most,
			process->vm.least, process->vm.most);
}

int marks_table_write(FILE *stream, const mark_list *marks)
{
	struct marks_table table = { .stream = stream };
	int err = 0;

	fprintf(stream, "%zu mark%s\n\n%12s %12s %10s %9s %10s %9s %7s %7s  %s\n", marks->count,
		marks->count == 1 ? "" : "s", "seconds", "change", "rss kB", "change", "vm kB",
		"change", "pid", "tid", "mark");
	vector_for_each(mark, marks)
		err = err ?: put_mark(&table, mark, marks->items);
	put_ranges(&table);
	interner_deinit(&table.pids);
	vector_deinit(&table.processes);
	return err ?: stream_error(stream);
}

int marks_table_append(FILE *stream, const mark_list *marks)
{
	if (!marks->count)
		return stream_error(stream);
	putc('\n', stream);
	return marks_table_write(stream, marks);
}

static int write_view(FILE *stream, const struct view *view)
{
	return marks_table_write(stream, &view->profile->marks);
}

const struct format marks_table_format = {
	.content = "a table",
	.is_plain_text = true,
	.write = write_view,
};
