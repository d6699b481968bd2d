/* SPDX-License-Identifier: BSD-2-Clause */
/* The rows of one table while it is being built, by ELF address. */
#pragma once

#include "base/vector.h"
#include "bpf/shared/unwind_table.h"

struct row {
	uint64_t address;
	struct unwind_rule rule;
};

struct rows {
	uint64_t start, end; /* the addresses that are wanted */
	VECTOR(struct row) list;
};

/*
 * Says that @rule applies from @address on, in place of whatever was said before about that and
 * later addresses. Returns 0 or -ENOMEM.
 */
int rows_add(struct rows *rows, uint64_t address, const struct unwind_rule *rule);

static inline int rows_add_kind(struct rows *rows, uint64_t address, enum rule_kind kind)
{
	return rows_add(rows, address, &(struct unwind_rule){ .kind = kind });
}

/* Gives @rule to [@start, @end), and leaves the later rows. Returns 0 or -ENOMEM. */
int rows_overlay(struct rows *rows, uint64_t start, uint64_t end, struct unwind_rule rule);

static inline bool rules_equal(const struct unwind_rule *a, const struct unwind_rule *b)
{
	return !memcmp(a, b, sizeof(*a));
}
