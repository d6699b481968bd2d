// SPDX-License-Identifier: BSD-2-Clause
/*
 * Pyroscope's push API. Its /ingest is simpler, but answers 422 to a bad profile and to an outage
 * alike. A request holds a series for each part.
 */
#include <ctype.h>

#include "base/memory_stream.h"
#include "user/agent/push/protocol.h"
#include "user/agent/push/pyroscope.pb-c.h"
#include "user/profile/format/gzip.h"
#include "user/profile/format/pprof_write.h"

/* The server works on all series of a request at once. */
#define MAX_SERIES 200

/* The name, the service, the host, and __delta__. */
#define MAX_LABELS 4

#define LABEL(key, text) \
	((Pyroscope__Label)PROTO(pyroscope__label, .name = (char *)(key), .value = (char *)(text)))

/* Only [a-zA-Z_][a-zA-Z0-9_]* can be queried on every server, and "__" starts the server's own. */
static const char *convert_key(char *key)
{
	if (!*key || isdigit((unsigned char)*key)) {
		memmove(key + 1, key, strlen(key) + 1);
		*key = '_';
	}
	for (char *at = key; *at; at++)
		if (!isalnum((unsigned char)*at))
			*at = '_';
	while (key[0] == '_' && key[1] == '_')
		key++;
	return key;
}

static const char *name_of(const struct profile *profile)
{
	const char *measure = profile_string(profile, profile->period_type.type);

	if (!strcmp(measure, "cpu"))
		return "process_cpu";
	return strcmp(measure, "space") ? measure : "memory";
}

static size_t max_parts(const struct profile *window)
{
	(void)window;
	return MAX_SERIES;
}

/*
 * Writes a request with one series. Joined end to end, such requests read as one that has them all.
 */
static int write_series(const struct batch *batch, const struct part *part,
			ProtobufCBinaryData pprof, FILE *stream)
{
	const char *name = name_of(part->profile);
	Pyroscope__Label labels[MAX_LABELS], *label_list[MAX_LABELS];
	size_t count = 0;

	labels[count++] = LABEL("__name__", name);
	for (size_t i = 0; i < part->resource_size; i++)
		labels[count++] = LABEL(profile_string(batch->window, part->resource[i].key),
					profile_string(batch->window, part->resource[i].text));

	/* Without this, the server takes allocations for totals since their process began. */
	if (!strcmp(name, "memory"))
		labels[count++] = LABEL("__delta__", "false");
	for (size_t i = 0; i < count; i++)
		label_list[i] = &labels[i];

	Pyroscope__Upload *upload = &(Pyroscope__Upload)PROTO(pyroscope__upload, .pprof = pprof);
	Pyroscope__Series *series =
		&(Pyroscope__Series)PROTO(pyroscope__series, .n_label = count, .label = label_list,
					  .n_upload = 1, .upload = &upload);
	Pyroscope__Request request = PROTO(pyroscope__request, .n_series = 1, .series = &series);
	AUTO_FREE uint8_t *packed = malloc(pyroscope__request__get_packed_size(&request));

	if (!packed)
		return -ENOMEM;
	return fwrite(packed, pyroscope__request__pack(&request, packed), 1, stream) ? 0 : -ENOMEM;
}

static int encode_part(const struct batch *batch, const struct part *part, FILE *stream)
{
	AUTO_FREE char *pprof = NULL;
	size_t size = 0;
	FILE *memory = memory_stream_open(&pprof, &size);

	if (!memory)
		return -ENOMEM;

	int err = pprof_write(memory, part->profile);

	if (fclose(memory) || err)
		return err ?: -ENOMEM;
	return write_series(batch, part, (ProtobufCBinaryData){ size, (uint8_t *)pprof }, stream);
}

static int encode(const struct batch *batch, FILE *stream)
{
	int err = 0;

	vector_for_each(part, &batch->parts)
		err = err ?: encode_part(batch, part, stream);
	return err;
}

/* A series is a field: a tag, a length, and that many bytes. */
static struct cursor take_series(struct cursor *request)
{
	struct cursor rest = *request;

	cursor_u8(&rest);
	cursor_skip(&rest, cursor_uleb(&rest));
	return cursor_split(request, rest.failed ? request->left : request->left - rest.left);
}

static uint64_t unpacked_size(struct cursor body)
{
	Pyroscope__Request *request = pyroscope__request__unpack(NULL, body.left, body.at);
	uint64_t size = 0;

	for (size_t i = 0; request && i < request->n_series; i++)
		for (size_t j = 0; j < request->series[i]->n_upload; j++)
			size += gzip_stated_size(request->series[i]->upload[j]->pprof.data,
						 request->series[i]->upload[j]->pprof.len);
	pyroscope__request__free_unpacked(request, NULL);
	return size;
}

/* A successful push gets an empty message. A login page also returns 200, but with a body. */
static enum verdict classify(struct answer *answer)
{
	if (answer->status / 100 != 2)
		return classify_failure(answer);
	if (answer->is_web_page || (answer->size && !answer->is_protobuf))
		return VERDICT_RETRY;
	answer->body[0] = '\0';
	return VERDICT_ACCEPTED;
}

const struct protocol pyroscope_protocol = {
	.endpoint = { "/push.v1.PusherService/Push",
		      { "Content-Type: application/proto", "Connect-Protocol-Version: 1" } },
	.labels = { .convert_key = convert_key },
	.max_parts = max_parts,
	.encode = encode,
	.take_part = take_series,
	.unpacked_size = unpacked_size,
	.classify = classify,
};
