// SPDX-License-Identifier: BSD-2-Clause
/*
 * The excerpt of the kernel's BTF. Only the kernel can write that, so an input
 * is a recipe for well-formed types that refer to each other in any way, also in circles.
 */
#include "user/kernel/kernel_types.h"

#include <bpf/btf.h>

#include "tests/fuzz/fuzz.h"

/* Each takes three bytes: a kind, a name, and the type that it refers to. */
#define RECIPE_SIZE 3
#define MAX_TYPES   64

static int add_struct(struct btf *types, const char *name, int other)
{
	int err = MIN(btf__add_struct(types, name, 16), 0);

	err = err ?: btf__add_field(types, "first", other, 0, 0);
	return err ?: btf__add_field(types, "second", 1, 64, 0);
}

static int add_type(struct btf *types, struct cursor *input, int count)
{
	static const char *const names[] = { "task", "task___old", "path", "___", "page" };
	uint8_t kind = cursor_u8(input);
	const char *name = names[cursor_u8(input) % ARRAY_SIZE(names)];
	int other = 1 + cursor_u8(input) % count;

	switch (kind) {
	case BTF_KIND_PTR:
		return btf__add_ptr(types, other);
	case BTF_KIND_ARRAY:
		return btf__add_array(types, 1, other, 2);
	case BTF_KIND_STRUCT:
		return add_struct(types, name, other);
	case BTF_KIND_UNION:
		return add_struct(types, NULL, other);
	case BTF_KIND_ENUM:
		return btf__add_enum(types, name, 4);
	case BTF_KIND_TYPEDEF:
		return btf__add_typedef(types, name, other);
	case BTF_KIND_CONST:
		return btf__add_const(types, other);
	default:
		return btf__add_int(types, name, 4, 0);
	}
}

static struct btf *make_types(struct cursor input)
{
	struct btf *types = btf__new_empty();
	int count = (int)MIN(input.left / RECIPE_SIZE, MAX_TYPES);

	check(types);
	for (int i = 0; i < count; i++)
		check(add_type(types, &input, count) >= 0);
	return types;
}

/* Nothing may still refer to a type by the kernel's number for it. */
static void check_references(const struct btf *excerpt, const struct btf_type *type)
{
	uint32_t count = btf__type_cnt(excerpt);

	check(!btf_is_ptr(type) || !type->type);
	check(!(btf_is_typedef(type) || btf_is_mod(type)) || type->type < count);
	check(!btf_is_array(type) ||
	      MAX(btf_array(type)->type, btf_array(type)->index_type) < count);
	for (int i = 0; btf_is_composite(type) && i < btf_vlen(type); i++)
		check(btf_members(type)[i].type < count);
}

FUZZ(btf)
{
	struct btf *program = make_types(take_sized(&input)), *kernel = make_types(input);
	AUTO_VECTOR char_vector file = {};
	uint32_t size;
	const void *bytes = btf__raw_data(kernel, &size);

	/* A file that is cut short must not be read past its end. */
	kernel_types_excerpt(cursor_over(bytes, size - MIN(size, input.left % 64)), program, &file);
	check(!kernel_types_excerpt(cursor_over(bytes, size), program, &file));

	struct btf *excerpt = btf__new(file.items, file.count);

	check(excerpt && btf__type_cnt(excerpt) <= btf__type_cnt(kernel));
	for (uint32_t id = 1; id < btf__type_cnt(excerpt); id++)
		check_references(excerpt, btf__type_by_id(excerpt, id));
	btf__free(excerpt);
	btf__free(kernel);
	btf__free(program);
}
