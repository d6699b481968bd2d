/* SPDX-License-Identifier: BSD-2-Clause */
/* Gives the locations of a collected profile their addresses, mappings and names. */
#pragma once

#include "user/capture/bpf_code.h"
#include "user/capture/collector.h"
#include "user/process/files.h"

struct unnamed_file {
	uint32_t path;	  /* a string of the profile */
	uint64_t samples; /* with at least one frame in it that has no symbol */
	bool is_stripped; /* so that a debug package would help */
};

typedef VECTOR(struct unnamed_file) unnamed_list;

/* Also fills @unnamed, most samples first. Returns 0 or -ENOMEM. */
int name_locations(struct collector *collector, struct files *files,
		   const struct bpf_code *programs, unnamed_list *unnamed);
