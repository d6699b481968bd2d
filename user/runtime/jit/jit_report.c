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

/* A request's data starts with this. The queries follow, and then each source's spans. */
struct order {
	struct jit_whereabouts where;
	uint64_t query_count;
	struct {
		struct jit_bookmark bookmark;
		uint64_t span_count, copy_good_until;
	} indexes[JIT_SOURCES];
};

/* The worker's work on one source. */
struct reading {
	char_vector *report;
	const struct jit_query *queries;
	enum jit_source source;
	uint64_t good_until; /* later queries get no name */
};

static const struct jit_format *const formats[JIT_SOURCES] = {
	[JIT_DUMP] = &jitdump_format,
	[JIT_PERF_MAP] = &perf_map_format,
};

static int put(char_vector *report, const void *data, size_t size)
{
	return vector_splice(report, report->count, 0, data, size);
}

static int put_name(void *context, size_t query, const struct jit_symbol *symbol)
{
	const struct reading *reading = context;
	char_vector *report = reading->report;
	const struct jit_query *asked = &reading->queries[query];

	if ((reading->source == JIT_DUMP ? asked->time : asked->map_size) > reading->good_until)
		return 0;

	const char *const texts[] = { symbol->name, symbol->raw_name, symbol->file };
	struct name name = { query, symbol->line, symbol->start_line };
	int err = put(report, &name, sizeof(name));

	for (size_t i = 0; !err && i < ARRAY_SIZE(texts); i++)
		err = put(report, texts[i], strlen(texts[i]) + 1);
	return err;
}

int jit_request_pack(const struct jit_request *request, char_vector *data, int fds[JIT_FDS])
{
	const struct jit_process *process = request->process;
	struct order order = { .where.author = process->author, .query_count = request->count };

	jit_files_locate(&process->files, &order.where, fds);
	for (int source = 0; source < JIT_SOURCES; source++) {
		order.indexes[source].bookmark = process->indexes[source].bookmark;
		order.indexes[source].span_count = process->indexes[source].spans.count;
		order.indexes[source].copy_good_until =
			jit_copy_good_until(&process->files, source);
	}

	int err = put(data, &order, sizeof(order));

	for (size_t i = 0; !err && i < request->count; i++)
		err = put(data, &request->frames[i].query, sizeof(struct jit_query));
	for (int source = 0; !err && source < JIT_SOURCES; source++)
		err = put(data, process->indexes[source].spans.items,
			  order.indexes[source].span_count * sizeof(struct jit_span));
	return err;
}

/* There is one kind of message. Its index is a source, and in the answer says if it is a copy. */
static int serve(void *context, struct broker_message *message)
{
	const struct worker_request *request = context;
	const struct order *order = request->data;
	bool is_copy;

	if (!capabilities_confine(true))
		return -errno;
	if (message->index >= JIT_SOURCES)
		return -EINVAL;

	int fd = jit_open(&order->where, request->fds, message->index, &is_copy);

	message->index = is_copy;
	return fd;
}

static int put_source(char_vector *report, const struct order *order, enum jit_source source,
		      struct jit_index *index, const struct jit_query *queries)
{
	struct broker_message message = { .kind = BROKER_FIRST_FREE_KIND, .index = source };
	AUTO_CLOSE int fd = broker_ask(NULL, NULL, &message);
	struct reading reading = { report, queries, source,
				   message.index ? order->indexes[source].copy_good_until :
						   JIT_LATEST };
	int err = fd < 0 ? fd :
			   jit_map_resolve(fd, formats[source], index, queries, order->query_count,
					   put_name, &reading);
	struct outcome outcome = { err, index->bookmark, index->spans.count };

	if (err == -ENOMEM)
		return err;
	return put(report, &(struct name){ .query = NO_MORE_NAMES }, sizeof(struct name)) ||
	       put(report, &outcome, sizeof(outcome)) ||
	       put(report, index->spans.items, index->spans.count * sizeof(struct jit_span));
}

static int name_frames(struct worker_request *request, char_vector *report)
{
	const struct order *order = request->data;
	const struct jit_query *queries = (const void *)(order + 1);
	const struct jit_span *spans = (const void *)(queries + order->query_count);
	int err = 0;

	for (int source = 0; !err && source < JIT_SOURCES; source++) {
		size_t span_count = order->indexes[source].span_count;
		struct jit_index index = { .bookmark = order->indexes[source].bookmark };

		err = vector_assign(&index.spans, spans, span_count);
		err = err ?: put_source(report, order, source, &index, queries);
		vector_deinit(&index.spans);
		spans += span_count;
	}
	return err;
}

const struct worker_type jit_worker = { name_frames, serve, MAX_REPORT_SIZE, .max_idle = 1 };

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
