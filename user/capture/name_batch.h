/* SPDX-License-Identifier: BSD-2-Clause */
/* The two halves of naming.c's work. Each returns 0 or -ENOMEM. */
#pragma once

#include "user/capture/bpf_code.h"
#include "user/capture/options.h"
#include "user/process/files.h"
#include "user/profile/profile.h"

enum naming {
	NAMED,
	UNNAMED,
	UNNAMED_IN_STRIPPED_FILE,
};

struct name_batch {
	struct profile *profile;
	const struct hashmap_entry *frames; /* sorted by key, with the location as the number */
	size_t count;
	uint8_t *naming; /* an enum naming for each location */
};

int name_user_frames(struct name_batch batch, struct files *files,
		     const struct capture_options *options);
int name_kernel_frames(struct name_batch batch, const struct bpf_code *programs);

static inline void name_batch_place(const struct name_batch *batch, size_t index, uint32_t mapping,
				    uint64_t address)
{
	struct profile_location *location =
		&batch->profile->locations.items[batch->frames[index].number];

	location->mapping = mapping;
	location->address = address;
}

static inline int name_batch_name(const struct name_batch *batch, size_t index,
				  const struct profile_source *source)
{
	return profile_add_line(batch->profile, batch->frames[index].number, source);
}

static inline int name_batch_give_up(const struct name_batch *batch, size_t index,
				     const struct profile_source *placeholder, enum naming why)
{
	batch->naming[batch->frames[index].number] = why;
	return name_batch_name(batch, index, placeholder);
}
