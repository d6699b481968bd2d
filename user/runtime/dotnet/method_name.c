// SPDX-License-Identifier: BSD-2-Clause
/*
 * C# turns parts of a method into methods and types of their own, with names that no
 * source can have. Those get the name of the method that they were written in:
 *
 *	Cart.<>c.<Total>b__0_0		a lambda
 *	Cart.<Total>d__1.MoveNext	the body of an async method or of an iterator
 *	Cart.<<Total>b__0_0>d.MoveNext	that of an async lambda
 *	Cart.<Total>g__Add|2_0		a local function, which becomes Cart.Total.Add
 */
#include "user/runtime/dotnet/method_name.h"

#include "base/util.h"

/* Columns. */
#define MODULE_NAME    1
#define TYPE_NAME      1
#define TYPE_NAMESPACE 2
#define TYPE_METHODS   5
#define METHOD_NAME    3
#define NESTED_INNER   0
#define NESTED_OUTER   1

#define MAX_NESTING 16
#define MAX_NAME    512

static uint32_t outer_type(const struct metadata *assembly, uint32_t type)
{
	uint32_t row = metadata_search(assembly, TABLE_NESTED_TYPE, NESTED_INNER, type);

	return metadata_cell(assembly, TABLE_NESTED_TYPE, row, NESTED_INNER) == type ?
		       metadata_cell(assembly, TABLE_NESTED_TYPE, row, NESTED_OUTER) :
		       0;
}

/* For <NAME>X..., returns the X if it is one of @kinds. */
static char *made_up_kind(char *name, const char *kinds)
{
	int depth = 0;

	for (char *at = name; *name == '<' && *at; at++) {
		depth += (*at == '<') - (*at == '>');
		if (!depth)
			return at > name + 1 && at[1] && strchr(kinds, at[1]) ? at + 1 : NULL;
	}
	return NULL;
}

static void unwrap(char name[MAX_NAME])
{
	char local[MAX_NAME] = "";
	char *start = name;

	for (char *kind; (kind = made_up_kind(start, "bdg")); start++) {
		if (*kind == 'g' && kind[1] == '_' && kind[2] == '_')
			snprintf(local, sizeof(local), ".%.*s", (int)strcspn(kind + 3, "|"),
				 kind + 3);
		kind[-1] = '\0';
	}

	/* A type's name has dashes where an interface's method has dots. */
	for (char *dash = start; start > name && (dash = strchr(dash, '-'));)
		*dash = '.';

	/* Both were parts of the name, so they fit. */
	memmove(name, start, strlen(start) + 1);
	stpcpy(name + strlen(name), local);
}

static void append(struct language_frame *function, const char *part)
{
	size_t length = strlen(function->name);

	snprintf(function->name + length, sizeof(function->name) - length, "%s%s",
		 length && *part ? "." : "", part);
}

static void read_name(const struct metadata *assembly, enum metadata_table table, uint32_t row,
		      size_t column, char name[MAX_NAME])
{
	metadata_string(assembly, metadata_cell(assembly, table, row, column), name, MAX_NAME);
}

bool method_name_read(const struct metadata *assembly, uint32_t row,
		      struct language_frame *function)
{
	uint32_t types[MAX_NESTING] = { metadata_search(assembly, TABLE_TYPE, TYPE_METHODS, row) };
	char method[MAX_NAME], name[MAX_NAME];
	size_t count = 1;

	read_name(assembly, TABLE_METHOD, row, METHOD_NAME, method);
	if (!*method || !types[0])
		return false;
	while (count < MAX_NESTING && (types[count] = outer_type(assembly, types[count - 1])))
		count++;
	*function->name = '\0';
	read_name(assembly, TABLE_TYPE, types[count - 1], TYPE_NAMESPACE, name);
	append(function, name);
	for (size_t i = count; i--;) {
		read_name(assembly, TABLE_TYPE, types[i], TYPE_NAME, name);
		if (made_up_kind(name, "d"))
			stpcpy(method, name);
		else if (i == count - 1 || strncmp(name, "<>c", 3) != 0)
			append(function, name);
	}
	unwrap(method);
	append(function, method);
	read_name(assembly, TABLE_MODULE, 1, MODULE_NAME, function->file);
	return true;
}
