/* SPDX-License-Identifier: BSD-2-Clause */
/* A service is what a server files a sample under, and what a history's load is split by. */
#pragma once

#include "user/profile/profile.h"

#define SERVICE_LABEL "service_name"
#define HOST_LABEL    "host"

/* What both Pyroscope and OpenTelemetry call it. */
#define NO_SERVICE "unknown_service"

/* Kubernetes allows 63 bytes for a namespace, and 253 for a pod. */
#define WORKLOAD_SIZE 320

/* Strings of one profile. Each is negative if the profile lacks it. */
struct service_keys {
	int service, namespace, pod, host, unit, process;
};

struct service_keys service_keys_of(const struct profile *profile);

/*
 * Returns the name of @sample's service, or "". That is one of the profile's strings, or @workload.
 * A program's own labels do not count.
 */
const char *service_of(const struct profile *profile, struct service_keys keys,
		       const struct profile_sample *sample, char workload[WORKLOAD_SIZE]);
