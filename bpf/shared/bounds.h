/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* BOUNDED(index, limit) is the lesser of the two. The limit must be a constant. */
#pragma once

#include <stdint.h>

#ifdef __bpf__
/*
 * The verifier has to see the bound, so the compiler must not drop it as redundant. RHEL 9.0 does
 * not carry a 64-bit bound of that kind over to the register's low half, which is what a helper's
 * size gets. So that half is tested again, and newer verifiers remove the test as dead code.
 */
#define BOUNDED(index, limit)                                                           \
	({                                                                              \
		uint64_t whole_ = (index);                                              \
		asm volatile("" : "+r"(whole_));                                        \
		uint32_t low_ = whole_ < (limit) ? whole_ : (limit);                    \
		asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+w"(low_) : "i"(limit)); \
		(uint64_t) low_;                                                        \
	})
#else
#define BOUNDED(index, limit)                        \
	({                                           \
		uint64_t whole_ = (index);           \
		whole_ < (limit) ? whole_ : (limit); \
	})
#endif
