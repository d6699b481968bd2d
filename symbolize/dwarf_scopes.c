// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/dwarf_scopes.h"

#include <dwarf.h>
#include <errno.h>

#include "base/util.h"

/*
 * A name is reached through an abstract origin and a declaration. Forged links could form a cycle.
 */
#define MAX_ORIGIN_STEPS 16

struct walk {
	const struct dwarf_file *file;
	dwarf_queries *queries;
	scope_list *scopes;

	/* For each DIE that we are inside, the nearest scope; NO_SCOPE outside our functions. */
	VECTOR(uint32_t) levels;
};

/* Returns the value of @die's attribute @name, or 0 if it has none. */
static uint32_t number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

/* Leaves @string alone if it is set, or if @die has none. Returns false if it is unreadable. */
static bool take_string(const struct dwarf_file *file, Dwarf_Die *die, unsigned int name,
			const char **string)
{
	Dwarf_Attribute attribute;

	if (*string || !dwarf_attr(die, name, &attribute))
		return true;
	*string = dwarf_file_string(file, attribute);
	return *string;
}

/* Returns false if something is unreadable. */
static bool name_scope(const struct dwarf_file *file, struct scope *scope)
{
	Dwarf_Die die = scope->die;
	const char *plain_name = NULL;
	Dwarf_Attribute origin;

	for (int step = 0; step < MAX_ORIGIN_STEPS; step++) {
		if (dwarf_tag(&die) == DW_TAG_invalid ||
		    !take_string(file, &die, DW_AT_linkage_name, &scope->name) ||
		    !take_string(file, &die, DW_AT_MIPS_linkage_name, &scope->name) ||
		    (!scope->name && !take_string(file, &die, DW_AT_name, &plain_name)))
			return false;
		scope->start_line = scope->start_line ?: number_of(&die, DW_AT_decl_line);
		if (scope->name && scope->start_line)
			return true;
		if (!dwarf_attr(&die, DW_AT_abstract_origin, &origin) &&
		    !dwarf_attr(&die, DW_AT_specification, &origin)) {
			scope->name = scope->name ?: plain_name;
			return true;
		}
		if (!dwarf_file_reference(origin, &die))
			return false;
	}
	return false;
}

/* Points the queries that @die holds at @scope. Returns whether there are any, or -EBADMSG. */
static int claim(struct walk *walk, Dwarf_Die *die, uint32_t scope)
{
	dwarf_queries *queries = walk->queries;
	struct die_range range = {};
	bool any = false;
	int more;

	while ((more = dwarf_file_next_range(walk->file, die, &range)) > 0) {
		for (size_t i = first_query_from(queries, range.start);
		     i < queries->count && queries->items[i].address < range.end; i++) {
			queries->items[i].scope = scope;
			any = true;
		}
	}
	return more ?: any;
}

static int add_scope(struct walk *walk, Dwarf_Die *die, uint32_t caller)
{
	return vector_push(walk->scopes, (struct scope){ .die = *die, .caller = caller });
}

/* On entry, *@scope is the scope that encloses @die. On return, it is the one for its children. */
static int visit(struct walk *walk, Dwarf_Die *die, uint32_t *scope)
{
	int tag = dwarf_tag(die);
	bool is_call = tag == DW_TAG_inlined_subroutine && *scope != NO_SCOPE;

	if (tag == DW_TAG_invalid)
		return -EBADMSG;
	if (tag != DW_TAG_subprogram && !is_call)
		return 0;

	uint32_t caller = is_call ? *scope : NO_SCOPE;
	int claimed = claim(walk, die, walk->scopes->count);

	if (claimed < 0)
		return claimed;

	/*
	 * gcc lets an inlined call extend beyond its caller, so a caller is kept even if it is
	 * empty.
	 */
	if (!claimed && !is_call) {
		*scope = NO_SCOPE;
		return 0;
	}
	*scope = walk->scopes->count;
	return add_scope(walk, die, caller);
}

/* Classes and functions can hold the code of other functions, so few kinds can be ruled out. */
static bool may_hold_code(Dwarf_Die *die, uint32_t scope)
{
	switch (dwarf_tag(die)) {
	case DW_TAG_array_type:
	case DW_TAG_call_site:
	case DW_TAG_GNU_call_site:
	case DW_TAG_subroutine_type:
		return false;
	case DW_TAG_inlined_subroutine:
		return scope != NO_SCOPE;
	default:
		return true;
	}
}

/*
 * Moves @die past its children, and out of each parent that ends there.
 *
 * Asking libdw for a parent's sibling would read the children again, once for each level above
 * them. But when asked for the sibling of a last child, libdw says where the list ends, and the
 * next DIE starts there.
 */
static int step_over(struct walk *walk, Dwarf_Die *die)
{
	Dwarf_Die next = {};
	int last = dwarf_siblingof(die, &next);

	if (last <= 0) {
		*die = next;
		return last ? -EBADMSG : 0;
	}
	if (!next.addr)
		return -EBADMSG;

	Dwarf *dwarf = dwarf_cu_getdwarf(die->cu);
	Dwarf_Off offset = dwarf_dieoffset(die) + ((char *)next.addr - (char *)die->addr);

	while (--walk->levels.count) {
		if (!dwarf_offdie(dwarf, ++offset, &next) || next.cu != die->cu)
			return -EBADMSG;
		if (*(const uint8_t *)next.addr)
			break;
	}
	*die = next;
	return 0;
}

static int walk_unit(struct walk *walk, Dwarf_Die die)
{
	uint32_t scope = NO_SCOPE;

	for (;;) {
		Dwarf_Die child;
		int err = visit(walk, &die, &scope);

		if (err)
			return err;

		int childless = may_hold_code(&die, scope) ? dwarf_child(&die, &child) : 1;

		if (childless < 0)
			return -EBADMSG;
		if (!childless) {
			err = vector_push(&walk->levels, scope);
			die = child;
		} else if (walk->levels.count) {
			err = step_over(walk, &die);
		}
		if (err || !walk->levels.count)
			return err;
		scope = walk->levels.items[walk->levels.count - 1];
	}
}

/* Names cost more than the walk does, so only the scopes that some query leads to get one. */
static int describe_scopes(const struct walk *walk)
{
	int err = 0;

	vector_for_each(query, walk->queries) {
		for (uint32_t i = query->scope; i != NO_SCOPE; i = walk->scopes->items[i].caller) {
			struct scope *scope = &walk->scopes->items[i];

			if (scope->is_described)
				break;
			scope->is_described = true;
			scope->call_file = number_of(&scope->die, DW_AT_call_file);
			scope->call_line = number_of(&scope->die, DW_AT_call_line);
			if (!name_scope(walk->file, scope))
				err = -EBADMSG;
		}
	}
	return err;
}

int scopes_search(const struct dwarf_file *file, Dwarf_Die *unit, dwarf_queries *queries,
		  scope_list *scopes)
{
	struct walk walk = { .file = file, .queries = queries, .scopes = scopes };
	int err = walk_unit(&walk, *unit);

	vector_deinit(&walk.levels);
	if (!err)
		return describe_scopes(&walk);
	vector_for_each(query, queries)
		query->scope = NO_SCOPE;
	return err;
}
