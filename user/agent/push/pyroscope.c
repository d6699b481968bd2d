// SPDX-License-Identifier: BSD-2-Clause
/*
 * Pyroscope's push API. Its /ingest is simpler, but answers 422 to a bad profile and to an outage
 * alike. A request holds one profile, since a failure could otherwise follow a partial success.
 */
#include <ctype.h>

#include "base/memory_stream.h"
#include "user/agent/push/protocol.h"
#include "user/agent/push/pyroscope.pb-c.h"
#include "user/capture/config/event_names.h"
#include "user/profile/format/pprof_write.h"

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

static const char *name_of(const struct profile *profile, char text[EVENT_NAME_SIZE + 1])
{
	const char *measure = profile_string(profile, profile->period_type.type);

	if (!strcmp(measure, "cpu"))
		return "process_cpu";
	if (!strcmp(measure, "space"))
		return "memory";
	snprintf(text, EVENT_NAME_SIZE, "%s", measure);
	return convert_key(text);
}

/* Without the last label, the server takes allocations for totals since their process began. */
static int write_request(const struct part *part, ProtobufCBinaryData pprof, FILE *stream)
{
	char text[EVENT_NAME_SIZE + 1];
	const char *name = name_of(part->profile, text);
	Pyroscope__Label labels[] = {
		PROTO(pyroscope__label, .name = "__name__", .value = (char *)name),
		PROTO(pyroscope__label, .name = HOST_LABEL, .value = (char *)part->host),
		PROTO(pyroscope__label, .name = SERVICE_LABEL, .value = (char *)part->service),
		PROTO(pyroscope__label, .name = "__delta__", .value = "false"),
	};
	Pyroscope__Label *label_list[] = { &labels[0], &labels[1], &labels[2], &labels[3] };
	size_t label_count = ARRAY_SIZE(label_list) - (strcmp(name, "memory") != 0);
	Pyroscope__Upload *upload = &(Pyroscope__Upload)PROTO(pyroscope__upload, .pprof = pprof);
	Pyroscope__Series *series =
		&(Pyroscope__Series)PROTO(pyroscope__series, .n_label = label_count,
					  .label = label_list, .n_upload = 1, .upload = &upload);
	Pyroscope__Request request = PROTO(pyroscope__request, .n_series = 1, .series = &series);
	AUTO_FREE uint8_t *packed = malloc(pyroscope__request__get_packed_size(&request));

	if (!packed)
		return -ENOMEM;
	return fwrite(packed, pyroscope__request__pack(&request, packed), 1, stream) ? 0 : -ENOMEM;
}

static int encode(const struct part *part, FILE *stream)
{
	AUTO_FREE char *pprof = NULL;
	size_t size = 0;
	FILE *memory = memory_stream_open(&pprof, &size);

	if (!memory)
		return -ENOMEM;

	int err = pprof_write(memory, part->profile);

	if (fclose(memory) || err)
		return err ?: -ENOMEM;
	return write_request(part, (ProtobufCBinaryData){ size, (uint8_t *)pprof }, stream);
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
	.labels = { .convert_key = convert_key, .makes_series = true },
	.encode = encode,
	.classify = classify,
};
