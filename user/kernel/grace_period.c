// SPDX-License-Identifier: BSD-2-Clause
/* The kernel waits like this after each update of a map of maps, so we keep one to update. */
#include "user/kernel/grace_period.h"

#include <bpf/bpf.h>

#include "base/log.h"
#include "base/util.h"

static int create_array(enum bpf_map_type type, int inner)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = inner);

	return bpf_map_create(type, "grace_period", sizeof(uint32_t), sizeof(uint32_t), 1,
			      &options);
}

int grace_period_init(struct grace_period *grace)
{
	grace->inner = create_array(BPF_MAP_TYPE_ARRAY, 0);
	grace->outer = grace->inner < 0 ? grace->inner :
					  create_array(BPF_MAP_TYPE_ARRAY_OF_MAPS, grace->inner);
	return grace->outer < 0 ? log_error(grace->outer, "cannot create a BPF map: %m") : 0;
}

void grace_period_deinit(struct grace_period *grace)
{
	if (!grace->inner)
		return;
	cleanup_close(&grace->outer);
	cleanup_close(&grace->inner);
}

void grace_period_wait(const struct grace_period *grace)
{
	if (grace->outer > 0)
		bpf_map_update_elem(grace->outer, &(uint32_t){ 0 }, &grace->inner, BPF_ANY);
}
