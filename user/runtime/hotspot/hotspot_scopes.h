/* SPDX-License-Identifier: BSD-2-Clause */
/* The compilers' records of which method, and which bytecode, a place in compiled code is for. */
#pragma once

#include "user/runtime/hotspot/hotspot_stream.h"
#include "user/runtime/runtime.h"

/* The addresses of the parts of an nmethod. */
struct nmethod {
	struct hotspot_reader reader;
	uint64_t method, code, code_end, metadata, scopes, pc_descs;
	size_t pc_desc_count;

	/* It has PcDescs for all its code, and not only for its calls and safepoint polls. */
	bool is_fully_described;
};

/* The methods that are under way at one place. All but the outermost are inlined. */
struct scope_chain {
	size_t depth;
	struct scope {
		uint64_t method;
		int32_t index;		 /* in its bytecode, or -1 for its entry */
	} scopes[MAX_INLINED_FUNCTIONS]; /* outermost first */
};

struct nmethod nmethod_at(struct hotspot_reader reader, uint64_t blob);

/* One PcDesc. Its scope is 0 if it has none. */
struct pc_desc {
	uint64_t pc;
	uint32_t scope;
};

/* The index of the first PcDesc at or after @pc. Past the last one, they are zeroed. */
size_t nmethod_find_pc_desc(const struct nmethod *nmethod, uint64_t pc);
struct pc_desc nmethod_pc_desc(const struct nmethod *nmethod, size_t index);

/* Returns false if @scope is 0, too deep, or not that nmethod's. */
bool nmethod_read_scopes(const struct nmethod *nmethod, uint32_t scope, struct scope_chain *chain);
