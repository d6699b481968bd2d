/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The hash behind all ids. */
#pragma once

#include <stdint.h>

/* For a given @hash, no two words give the same result. */
static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}
