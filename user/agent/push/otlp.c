// SPDX-License-Identifier: BSD-2-Clause
/* OTLP profiles over HTTP: the names of attributes, and what an answer means. */
#include "user/agent/push/otlp.pb-c.h"
#include "user/agent/push/otlp_write.h"
#include "user/agent/push/protocol.h"

/* Those of our labels that OpenTelemetry's conventions have a name for. */
static const char *const conventions[][2] = {
	{ "pid", "process.pid" },
	{ "tid", "thread.id" },
	{ "cpu", "cpu.logical_number" },
	{ "process", "process.executable.name" },
	{ "thread", "thread.name" },
	{ "exe", "process.executable.path" },
	{ "cgroup", "process.linux.cgroup" },
	{ "container_id", "container.id" },
	{ "pod_uid", "k8s.pod.uid" },
	{ "pod", "k8s.pod.name" },
	{ "namespace", "k8s.namespace.name" },

	/* The resource has these two, so they are the same labels under another name. */
	{ "service.name", SERVICE_LABEL },
	{ "host.name", HOST_LABEL },
};

static const char *spell_key(char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(conventions); i++)
		if (!strcmp(key, conventions[i][0]))
			return conventions[i][1];
	return key;
}

static void set_message(struct answer *answer, const char *text)
{
	snprintf(answer->body, sizeof(answer->body), "%s", text);
}

/* A request holds one profile, so a success that rejects any has rejected all. */
static enum verdict judge_success(struct answer *answer)
{
	Otlp__Response *response =
		otlp__response__unpack(NULL, answer->size, (uint8_t *)answer->body);
	const Otlp__PartialSuccess *partial = response ? response->partial_success : NULL;
	enum verdict verdict = partial && partial->rejected ? VERDICT_REJECTED : VERDICT_ACCEPTED;

	/* A login page says 200 as well, and its text can pass for fields that we do not know. */
	bool is_known = response && !response->base.n_unknown_fields;

	if (answer->is_web_page || !(is_known || answer->is_protobuf))
		verdict = VERDICT_RETRY;
	set_message(answer, partial ? partial->text : "");
	otlp__response__free_unpacked(response, NULL);
	return verdict;
}

static enum verdict judge(struct answer *answer)
{
	if (answer->status / 100 == 2)
		return judge_success(answer);

	/* Pyroscope and proxies answer in plain text instead, which stays as it is. */
	Otlp__Status *status = otlp__status__unpack(NULL, answer->size, (uint8_t *)answer->body);

	if (status && status->text[0])
		set_message(answer, status->text);
	otlp__status__free_unpacked(status, NULL);
	return judge_failure(answer);
}

const struct protocol otlp_protocol = {
	.endpoint = { "/v1development/profiles",
		      { "Content-Type: application/x-protobuf", "Content-Encoding: gzip" } },
	.labels = { .spell_key = spell_key, .has_numbers = true },
	.encode = otlp_write,
	.judge = judge,
};
