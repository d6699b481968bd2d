// SPDX-License-Identifier: BSD-2-Clause
#include "tests/unit/unit.h"
#include "user/kernel/kernel_types.h"

static const char *name_of(const struct btf *types, const struct btf_type *type)
{
	return btf__name_by_offset(types, type->name_off);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void compare(const struct btf *ours, uint32_t own_id, const struct btf *kernel, uint32_t id)
{
	const struct btf_type *own = btf__type_by_id(ours, own_id),
			      *type = btf__type_by_id(kernel, id);

	assert_int_equal(own->info, type->info);
	assert_string_equal(name_of(ours, own), name_of(kernel, type));
	assert_int_equal(btf__resolve_size(ours, own_id), btf__resolve_size(kernel, id));
	if (btf_is_typedef(type) || btf_is_mod(type))
		compare(ours, own->type, kernel, type->type);
	for (uint32_t i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		assert_int_equal(btf_members(own)[i].offset, btf_members(type)[i].offset);
		compare(ours, btf_members(own)[i].type, kernel, btf_members(type)[i].type);
	}
}

TEST(an_excerpt_is_small_and_has_the_layout_of_the_running_kernel)
{
	struct btf *kernel = btf__load_vmlinux_btf(), *program = btf__new_empty();

	require(kernel && program);
	btf__add_struct(program, "task_struct", 0);
	btf__add_struct(program, "inode___long_ago", 0);
	btf__add_struct(program, "in_no_kernel", 0);

	AUTO_VECTOR char_vector file = {};
	uint32_t size;
	const void *bytes = btf__raw_data(kernel, &size);

	require(bytes && !kernel_types_excerpt(cursor_over(bytes, size), program, &file));

	struct btf *ours = btf__new(file.items, file.count);

	require(ours);
	for (size_t i = 0; i < 2; i++) {
		const char *name = i ? "inode" : "task_struct";
		int id = btf__find_by_name_kind(ours, name, BTF_KIND_STRUCT);

		require(id > 0);
		compare(ours, id, kernel, btf__find_by_name_kind(kernel, name, BTF_KIND_STRUCT));
	}
	assert_true(btf__type_cnt(ours) < btf__type_cnt(kernel) / 20);
	btf__free(ours);
	btf__free(program);
	btf__free(kernel);
}

RUN_TESTS(T(an_excerpt_is_small_and_has_the_layout_of_the_running_kernel))
