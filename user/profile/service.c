// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/service.h"

#include "base/text.h"

/* Kubernetes ends a generated name with five of these, and cuts its start to stay within 63. */
#define RANDOM_LETTERS "bcdfghjklmnpqrstvwxz2456789"
#define RANDOM_LENGTH  5
#define LONGEST_NAME   63

/* A ReplicaSet's name ends in a decimal hash of its template, with these in place of the digits. */
#define HASH_LETTERS  "456789bcdf"
#define SHORTEST_HASH 6

#define DIGITS "0123456789"

/* A CronJob's Job ends in the minutes since 1970. */
#define MINUTES_LENGTH 8

struct service_keys service_keys_of(const struct profile *profile)
{
	return (struct service_keys){ .service = profile_find_string(profile, SERVICE_LABEL),
				      .namespace = profile_find_string(profile, "namespace"),
				      .pod = profile_find_string(profile, "pod"),
				      .host = profile_find_string(profile, HOST_LABEL),
				      .unit = profile_find_string(profile, "systemd_unit"),
				      .process = profile_find_string(profile, PROFILE_ROOT_LABEL) };
}

static const char *text_of(const struct profile *profile, const struct profile_sample *sample,
			   int key)
{
	const struct profile_label *label = sample_label(sample, key);

	return label && !label->is_published ? profile_string(profile, label->text) : "";
}

/* Cuts off the last dash and what follows, if that is @least to @most of @letters. */
static bool cut_part(char *name, const char *letters, size_t least, size_t most)
{
	char *dash = strrchr(name, '-');
	size_t length = dash ? strlen(dash + 1) : 0;

	if (!dash || length < least || length > most || strspn(dash + 1, letters) != length)
		return false;
	*dash = '\0';
	return true;
}

/* Takes off what a pod's controller has added to tell its replicas apart. */
static void cut_replica(char *pod, const char *node)
{
	size_t length = strlen(pod), tail = strlen(node) + 1;

	/* A static pod, such as the API server. */
	if (*node && length > tail && pod[length - tail] == '-' && ends_with(pod, node)) {
		pod[length - tail] = '\0';
	} else if (cut_part(pod, RANDOM_LETTERS, RANDOM_LENGTH, RANDOM_LENGTH)) {
		if (!cut_part(pod, HASH_LETTERS, SHORTEST_HASH, length))
			cut_part(pod, DIGITS, MINUTES_LENGTH, MINUTES_LENGTH);
	} else if (length == LONGEST_NAME &&
		   strspn(pod + length - RANDOM_LENGTH, RANDOM_LETTERS) == RANDOM_LENGTH) {
		pod[length - RANDOM_LENGTH] = '\0';
		cut_part(pod, HASH_LETTERS, 1, length);
	} else {
		/* A StatefulSet numbers its pods. */
		cut_part(pod, DIGITS, 1, length);
	}
}

const char *service_of(const struct profile *profile, struct service_keys keys,
		       const struct profile_sample *sample, char workload[WORKLOAD_SIZE])
{
	const char *service = text_of(profile, sample, keys.service);
	const char *namespace = text_of(profile, sample, keys.namespace);
	const char *pod = text_of(profile, sample, keys.pod);
	const char *unit = text_of(profile, sample, keys.unit);

	if (*service)
		return service;
	if (*pod) {
		int start = snprintf(workload, WORKLOAD_SIZE, "%.*s%s", LONGEST_NAME, namespace,
				     *namespace ? "/" : "");

		snprintf(workload + start, WORKLOAD_SIZE - start, "%s", pod);
		cut_replica(workload + start, text_of(profile, sample, keys.host));
		return workload;
	}

	/* A scope stands for one login or one run, not for a program. */
	return ends_with(unit, ".service") ? unit : text_of(profile, sample, keys.process);
}
