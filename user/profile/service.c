// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/service.h"

#include "base/text.h"

struct service_keys service_keys_of(const struct profile *profile)
{
	return (struct service_keys){ profile_find_string(profile, SERVICE_LABEL),
				      profile_find_string(profile, "pod"),
				      profile_find_string(profile, "systemd_unit"),
				      profile_find_string(profile, PROFILE_ROOT_LABEL) };
}

static uint32_t text_of(const struct profile_sample *sample, int key)
{
	const struct profile_label *label = sample_label(sample, key);

	return label && !label->is_published ? label->text : 0;
}

uint32_t service_of(const struct profile *profile, struct service_keys keys,
		    const struct profile_sample *sample)
{
	uint32_t unit = text_of(sample, keys.unit);
	uint32_t service = text_of(sample, keys.service) ?: text_of(sample, keys.pod);

	/* A scope stands for one login or one run, not for a program. */
	if (!service && ends_with(profile_string(profile, unit), ".service"))
		service = unit;
	return service ?: text_of(sample, keys.process);
}
