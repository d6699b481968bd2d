/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What every BPF program here starts from. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/shared/bounds.h"
#include "bpf/shared/hash.h"

#ifdef __TARGET_ARCH_x86
#include "vmlinux/x86_64.h"
#else
#include "vmlinux/arm64.h"
#endif

/*
 * The verifier checks a global function once, on its own, however many paths lead to it. In
 * exchange the function must test its pointer arguments for NULL.
 */
#define GLOBAL __attribute__((noinline))

#define DEFINE_MAP(name, kind, key_type, value_type, entries, flags) \
	struct {                                                     \
		__uint(type, BPF_MAP_TYPE_##kind);                   \
		__type(key, key_type);                               \
		__type(value, value_type);                           \
		__uint(max_entries, entries);                        \
		__uint(map_flags, flags);                            \
	} name SEC(".maps")

#define SIZED_BY_LOADER 1

/* A global function takes a number, and the verifier remembers what was a pointer. */
static inline uint64_t address_of(const void *pointer)
{
	uint64_t address;

	bpf_probe_read_kernel(&address, sizeof(address), &pointer);
	return address;
}

/*
 * An address can be anything that the task has left in a register or on its stack. RHEL 9.4 logs a
 * kernel warning for a read at one that is not canonical, and a machine with panic_on_warn then
 * stops. So those become 0, which just fails.
 */
static __always_inline void *user_pointer(uint64_t address)
{
#ifdef __TARGET_ARCH_x86
	const uint64_t user_space_end = (UINT64_C(1) << 47) - 4096;

	address = address < user_space_end ? address : 0;
#endif
	return (void *)address;
}

/* These read the current task's memory. */
static __always_inline long read_user(void *to, uint32_t size, uint64_t address)
{
	return bpf_probe_read_user(to, size, user_pointer(address));
}

static __always_inline long read_user_string(char *to, uint32_t size, uint64_t address)
{
	return bpf_probe_read_user_str(to, size, user_pointer(address));
}

#pragma GCC poison bpf_probe_read_user bpf_probe_read_user_str
