// SPDX-License-Identifier: BSD-2-Clause
/* For each source in turn, a report has names, a struct name that ends them, and an outcome. */
#include "user/runtime/jit/jit_report.h"

#include "base/os/capability.h"
#include "base/util.h"

#define NO_MORE_NAMES UINT64_MAX

/* The names of a million frames come to far less. */
#define MAX_REPORT_SIZE (1024 * MIB)

/* The name, the raw name and the file follow. */
struct name {
	uint64_t query;
	uint32_t line, start_line;
};

/* The spans follow. */
struct outcome {
	int64_t error;
	struct jit_bookmark bookmark;
	uint64_t span_count;
};

static const struct {
	const struct jit_format *format;
	int (*open)(const struct jit_files *files, const struct jit_author *author);
} sources[JIT_SOURCES] = {
	[JIT_DUMP] = { &jitdump_format, jit_files_open_dump },
	[JIT_PERF_MAP] = { &perf_map_format, jit_files_open_map },
};

static int put(char_vector *report, const void *data, size_t size)
{
	return vector_splice(report, report->count, 0, data, size);
}

static int put_name(void *report, size_t query, const struct jit_symbol *symbol)
{
	const char *const texts[] = { symbol->name, symbol->raw_name, symbol->file };
	struct name name = { query, symbol->line, symbol->start_line };
	int err = put(report, &name, sizeof(name));

	for (size_t i = 0; !err && i < ARRAY_SIZE(texts); i++)
		err = put(report, texts[i], strlen(texts[i]) + 1);
	return err;
}

/* There is one kind of request, whose index is a source. */
static int serve(void *context, struct broker_message *message)
{
	const struct jit_request *request = ((const struct worker_request *)context)->data;
	const struct jit_process *process = request->process;

	if (!capabilities_confine(true))
		return -errno;
	if (message->index >= JIT_SOURCES)
		return -EINVAL;
	return sources[message->index].open(&process->files, &process->author);
}

static int put_source(char_vector *report, struct jit_request *request,
		      const struct jit_query *queries, enum jit_source source)
{
	struct broker_message message = { .kind = BROKER_FIRST_FREE_KIND, .index = source };
	struct jit_index *index = &request->process->indexes[source];
	AUTO_CLOSE int fd = broker_ask(NULL, NULL, &message);
	int err = fd < 0 ? fd :
			   jit_map_resolve(fd, sources[source].format, index, queries,
					   request->count, put_name, report);
	struct outcome outcome = { err, index->bookmark, index->spans.count };

	if (err == -ENOMEM)
		return err;
	return put(report, &(struct name){ .query = NO_MORE_NAMES }, sizeof(struct name)) ||
	       put(report, &outcome, sizeof(outcome)) ||
	       put(report, index->spans.items, index->spans.count * sizeof(struct jit_span));
}

static int name_frames(struct worker_request *order, char_vector *report)
{
	struct jit_request *request = order->data;
	AUTO_FREE struct jit_query *queries = calloc(request->count, sizeof(*queries));
	int err = queries ? 0 : -ENOMEM;

	for (int source = 0; !err && source < JIT_SOURCES; source++) {
		for (size_t i = 0; i < request->count; i++) {
			queries[i] = request->frames[i].query;
			if (source == JIT_PERF_MAP)
				queries[i].time = request->frames[i].map_size;
		}
		err = put_source(report, request, queries, source);
	}
	return err;
}

const struct worker_type jit_worker = { name_frames, serve, .max_reply = MAX_REPORT_SIZE };

static bool take(struct cursor *report, void *data, size_t size)
{
	const void *bytes = cursor_skip(report, size);

	if (bytes)
		memcpy(data, bytes, size);
	return bytes;
}

static int take_names(struct cursor *report, const struct jit_request *request,
		      jit_name_fn *on_name, void *context)
{
	struct name name;
	int err = 0;

	while (!err && take(report, &name, sizeof(name)) && name.query < request->count) {
		struct profile_source source = { .line = name.line, .start_line = name.start_line };

		source.name = cursor_string(report);
		source.system_name = cursor_string(report);
		source.file = cursor_string(report);
		err = on_name(context, request->frames[name.query].location, &source);
	}
	return err;
}

static int take_index(struct cursor *report, struct jit_index *index, int *error)
{
	struct outcome outcome;

	*error = -EBADMSG;
	if (!take(report, &outcome, sizeof(outcome)) ||
	    outcome.span_count > report->left / sizeof(struct jit_span))
		return 0;

	const void *spans = cursor_skip(report, outcome.span_count * sizeof(struct jit_span));

	*error = (int)outcome.error;
	index->bookmark = outcome.bookmark;
	return vector_assign(&index->spans, spans, outcome.span_count);
}

int jit_report_read(const struct jit_request *request, const char_vector *report,
		    int errors[JIT_SOURCES], jit_name_fn *on_name, void *context)
{
	struct cursor rest = cursor_over(report->items, report->count);
	int err = 0;

	for (int source = 0; !err && source < JIT_SOURCES; source++) {
		err = take_names(&rest, request, on_name, context);
		err = err ?: take_index(&rest, &request->process->indexes[source], &errors[source]);
	}
	return err;
}
