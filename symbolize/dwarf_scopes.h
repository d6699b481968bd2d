/* SPDX-License-Identifier: BSD-2-Clause */
/* The functions and inlined calls that hold a unit's addresses, found in one pass over its DIEs. */
#pragma once

#include "symbolize/dwarf_file.h"
#include "symbolize/dwarf_query.h"

struct scope {
	Dwarf_Die die;
	uint32_t caller; /* the scope that this was inlined into, or NO_SCOPE */

	/*
	 * The other fields are set only if some query is in this scope, or in one inlined into it.
	 */
	bool is_described;
	const char *name; /* belongs to the file; NULL if unknown */
	uint32_t start_line, call_file, call_line;
};

typedef VECTOR(struct scope) scope_list;

/*
 * Appends to @scopes, each scope after its caller, and points @queries at them. Returns 0, -ENOMEM
 * or -EBADMSG. After -EBADMSG, names may be missing, or no query may have a scope, but no chain of
 * inlined calls is cut short.
 */
int scopes_search(const struct dwarf_file *file, Dwarf_Die *unit, dwarf_queries *queries,
		  scope_list *scopes);
