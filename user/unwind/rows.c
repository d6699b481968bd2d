// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/rows.h"

#include "base/util.h"

int rows_add(struct rows *rows, uint64_t address, const struct unwind_rule *rule)
{
	if (address >= rows->end)
		return 0;
	address = MAX(address, rows->start);
	while (rows->list.count && rows->list.items[rows->list.count - 1].address >= address)
		rows->list.count--;
	if (rows->list.count && rules_equal(&rows->list.items[rows->list.count - 1].rule, rule))
		return 0;
	return vector_push(&rows->list, (struct row){ address, *rule });
}

int rows_overlay(struct rows *rows, uint64_t start, uint64_t end, struct unwind_rule rule)
{
	AUTO_VECTOR VECTOR(struct row) old = {};
	int err = vector_assign(&old, rows->list.items, rows->list.count);

	/* That drops the later rows. Of those put back at one address, the last one holds. */
	err = err ?: rows_add(rows, start, &rule);
	vector_for_each(row, &old)
		err = err ?: rows_add(rows, MAX(row->address, end), &row->rule);
	return err;
}
