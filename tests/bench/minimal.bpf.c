// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* The simplest sampler there is, as a peer: two stack ids and a count. */
#include "bpf/lib/common.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#define MAX_STACKS 16384
#define MAX_DEPTH  127

struct key {
	uint32_t pid;
	int32_t user_stack, kernel_stack;
};

struct {
	__uint(type, BPF_MAP_TYPE_STACK_TRACE);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, MAX_DEPTH * sizeof(uint64_t));
	__uint(max_entries, MAX_STACKS);
} stacks SEC(".maps");

DEFINE_MAP(counts, HASH, struct key, uint64_t, MAX_STACKS, 0);

SEC("perf_event")
int minimal_tick(void *context)
{
	struct key key = {
		.pid = bpf_get_current_pid_tgid() >> 32,
		.user_stack = (int32_t)bpf_get_stackid(context, &stacks, BPF_F_USER_STACK),
		.kernel_stack = (int32_t)bpf_get_stackid(context, &stacks, 0),
	};
	uint64_t *count = bpf_map_lookup_elem(&counts, &key), one = 1;

	if (count)
		++*count;
	else
		bpf_map_update_elem(&counts, &key, &one, BPF_NOEXIST);
	return 0;
}
