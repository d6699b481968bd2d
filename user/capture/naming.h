/* SPDX-License-Identifier: BSD-2-Clause */
/* Gives the locations of a collected profile their addresses, mappings and names. */
#pragma once

#include "user/capture/bpf_code.h"
#include "user/capture/collector.h"
#include "user/capture/result.h"
#include "user/process/files.h"

/* Also fills @unnamed, most samples first. Returns 0 or -ENOMEM. */
int name_locations(struct collector *collector, struct files *files,
		   const struct bpf_code *programs, unnamed_list *unnamed);
