/* SPDX-License-Identifier: BSD-2-Clause */
/* A service is what a server files a sample under, and what a history's load is split by. */
#pragma once

#include "user/profile/profile.h"

#define SERVICE_LABEL "service_name"

/* What both Pyroscope and OpenTelemetry call it. */
#define NO_SERVICE "unknown_service"

/* Strings of one profile. Each is negative if the profile lacks it. */
struct service_keys {
	int service, pod, unit, process;
};

struct service_keys service_keys_of(const struct profile *profile);

/* Returns the string that names @sample's service, or 0. A program's own labels do not count. */
uint32_t service_of(const struct profile *profile, struct service_keys keys,
		    const struct profile_sample *sample);
