// SPDX-License-Identifier: BSD-2-Clause
/* OTLP profiles over HTTP: the names of attributes, and what an answer means. */
#include "user/agent/push/otlp.pb-c.h"
#include "user/agent/push/otlp_write.h"
#include "user/agent/push/protocol.h"
#include "user/profile/format/gzip.h"
#include "user/profile/label_budget.h"

/*
 * Before 2.2, Pyroscope stores a request's profiles one after the other, and waits half a second
 * for each. This many stay within the time limit of a request.
 */
#define MAX_REQUEST_PROFILES 40

/* Those of our labels that OpenTelemetry's conventions have a name for. */
static const char *const conventions[][2] = {
	{ "pid", "process.pid" },
	{ "tid", "thread.id" },
	{ "cpu", "cpu.logical_number" },
	{ "process", "process.title" },
	{ "cmdline", "process.command_line" },
	{ "thread", "thread.name" },
	{ "exe", "process.executable.path" },
	{ "cgroup", "process.linux.cgroup" },
	{ "container_id", "container.id" },
	{ "pod_uid", "k8s.pod.uid" },
	{ "pod", "k8s.pod.name" },
	{ "namespace", "k8s.namespace.name" },

	/* These are renamed last. A label with either key must not be sent a second time. */
	{ "service.name", SERVICE_LABEL },
	{ "host.name", HOST_LABEL },
};

static const char *convert_key(char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(conventions); i++)
		if (!strcmp(key, conventions[i][0]))
			return conventions[i][1];
	return key;
}

/* What differs within a process stays on the samples. The user's own labels hold for all of it. */
static bool names_resource(const char *key)
{
	static const char *const of_samples[] = {
		"thread.id",	"thread.name", "cpu.logical_number",
		"state",	"class",       "heap_source",
		TRACE_ID_LABEL, SPAN_ID_LABEL, PROFILE_TIME_LABEL,
	};

	for (size_t i = 0; i < ARRAY_SIZE(of_samples); i++)
		if (!strcmp(key, of_samples[i]))
			return false;
	return true;
}

static size_t max_parts(const struct profile *window)
{
	return MAX_REQUEST_PROFILES / otlp_profile_count(window);
}

static uint64_t unpacked_size(struct cursor request)
{
	return gzip_stated_size(request.at, request.left);
}

static void set_message(struct answer *answer, const char *text)
{
	snprintf(answer->body, sizeof(answer->body), "%s", text);
}

/* The answer does not say which profiles were rejected, so all of the request counts as that. */
static enum verdict classify_success(struct answer *answer)
{
	Otlp__Response *response =
		otlp__response__unpack(NULL, answer->size, (uint8_t *)answer->body);
	const Otlp__PartialSuccess *partial = response ? response->partial_success : NULL;
	enum verdict verdict = partial && partial->rejected ? VERDICT_REJECTED : VERDICT_ACCEPTED;

	/* A login page also returns 200, and its text can parse as unknown fields. */
	bool is_known = response && !response->base.n_unknown_fields;

	if (answer->is_web_page || !(is_known || answer->is_protobuf))
		verdict = VERDICT_RETRY;
	set_message(answer, partial ? partial->text : "");
	otlp__response__free_unpacked(response, NULL);
	return verdict;
}

static enum verdict classify(struct answer *answer)
{
	if (answer->status / 100 == 2)
		return classify_success(answer);

	/* Pyroscope and proxies answer in plain text instead, which stays as it is. */
	Otlp__Status *status = otlp__status__unpack(NULL, answer->size, (uint8_t *)answer->body);

	if (status && status->text[0])
		set_message(answer, status->text);
	otlp__status__free_unpacked(status, NULL);
	return classify_failure(answer);
}

const struct protocol otlp_protocol = {
	.endpoint = { "/v1development/profiles",
		      { "Content-Type: application/x-protobuf", "Content-Encoding: gzip" } },
	.labels = { .convert_key = convert_key,
		    .names_resource = names_resource,
		    .program_key = "process.executable.name",
		    .has_numbers = true },
	.max_parts = max_parts,
	.encode = otlp_write,
	.unpacked_size = unpacked_size,
	.classify = classify,
};
