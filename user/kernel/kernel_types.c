// SPDX-License-Identifier: BSD-2-Clause
/*
 * The kernel's BTF is read in place. libbpf would first copy and check all 6 MB of it, which is a
 * tenth of the time that stacktap takes to start.
 */
#include "user/kernel/kernel_types.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "base/interner.h"
#include "base/util.h"
#include "user/kernel/host.h"

/* CO-RE ignores this separator and the rest of a name, so task_struct___old matches task_struct. */
#define FLAVOUR "___"

struct excerpt {
	struct cursor kernel_types, kernel_names;
	VECTOR(uint32_t) offsets; /* of the kernel's types, by id less 1 */

	struct hashmap ids;	/* kernel id -> excerpt id */
	VECTOR(uint32_t) taken; /* kernel ids, by excerpt id less 1 */
	char_vector types, names;
};

/* What follows a type: some bytes of its own, or so many for each member. */
static const struct {
	uint8_t own, member;
} tails[] = {
	[BTF_KIND_INT] = { .own = sizeof(uint32_t) },
	[BTF_KIND_ARRAY] = { .own = sizeof(struct btf_array) },
	[BTF_KIND_STRUCT] = { .member = sizeof(struct btf_member) },
	[BTF_KIND_UNION] = { .member = sizeof(struct btf_member) },
	[BTF_KIND_ENUM] = { .member = sizeof(struct btf_enum) },
	[BTF_KIND_FUNC_PROTO] = { .member = sizeof(struct btf_param) },
	[BTF_KIND_VAR] = { .own = sizeof(struct btf_var) },
	[BTF_KIND_DATASEC] = { .member = sizeof(struct btf_var_secinfo) },
	[BTF_KIND_DECL_TAG] = { .own = sizeof(struct btf_decl_tag) },
	[BTF_KIND_ENUM64] = { .member = sizeof(struct btf_enum64) },
};

static size_t tail_size(const struct btf_type *type)
{
	return tails[btf_kind(type)].own + (size_t)tails[btf_kind(type)].member * btf_vlen(type);
}

static bool can_be_relocated(const struct btf_type *type)
{
	return type->name_off &&
	       (btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type));
}

static int list_names(const struct btf *program, struct interner *names)
{
	for (uint32_t id = 1; id < btf__type_cnt(program); id++) {
		const struct btf_type *type = btf__type_by_id(program, id);
		const char *name = btf__name_by_offset(program, type->name_off);
		const char *end = strstr(name, FLAVOUR) ?: name + strlen(name);

		if (can_be_relocated(type) && interner_add(names, name, end - name) < 0)
			return -ENOMEM;
	}
	return 0;
}

static const char *kernel_name(const struct excerpt *excerpt, uint32_t offset)
{
	struct cursor names = excerpt->kernel_names;

	cursor_skip(&names, offset);
	return cursor_string(&names);
}

/* Turns the kernel's *@id into the excerpt's. The type is copied later. */
static int take(struct excerpt *excerpt, uint32_t *id)
{
	const struct hashmap_entry *known = hashmap_find(&excerpt->ids, *id);

	if (!*id || *id > excerpt->offsets.count)
		return *id ? -EINVAL : 0;
	if (!known && (vector_push(&excerpt->taken, *id) ||
		       hashmap_put(&excerpt->ids, *id, excerpt->taken.count)))
		return -ENOMEM;
	*id = known ? known->number : excerpt->taken.count;
	return 0;
}

static int take_name(struct excerpt *excerpt, uint32_t *offset)
{
	const char *name = kernel_name(excerpt, *offset);

	*offset = *name ? excerpt->names.count : 0;
	return *name ? vector_splice(&excerpt->names, *offset, 0, name, strlen(name) + 1) : 0;
}

static int take_named(struct excerpt *excerpt, const struct interner *names)
{
	struct cursor types = excerpt->kernel_types;
	int err = 0;

	while (!err && types.left) {
		uint32_t id = excerpt->offsets.count + 1,
			 offset = excerpt->kernel_types.left - types.left;
		const struct btf_type *type = cursor_skip(&types, sizeof(*type));

		if (!type || btf_kind(type) >= ARRAY_SIZE(tails) ||
		    !cursor_skip(&types, tail_size(type)))
			return -EINVAL;

		const char *name =
			can_be_relocated(type) ? kernel_name(excerpt, type->name_off) : NULL;

		err = vector_push(&excerpt->offsets, offset);
		if (!err && name && interner_find(names, name, strlen(name)) >= 0)
			err = take(excerpt, &id);
	}
	return err;
}

static int copy(struct excerpt *excerpt, uint32_t id)
{
	const char *from = (const char *)excerpt->kernel_types.at + excerpt->offsets.items[id - 1];
	size_t at = excerpt->types.count;

	if (vector_splice(&excerpt->types, at, 0, from,
			  sizeof(struct btf_type) + tail_size((const void *)from)))
		return -ENOMEM;

	struct btf_type *type = (void *)(excerpt->types.items + at);
	size_t member_size = tails[btf_kind(type)].member;
	int err = take_name(excerpt, &type->name_off);

	if (btf_is_ptr(type))
		type->type = 0;
	if (btf_is_mod(type) || btf_is_typedef(type) || btf_is_func_proto(type))
		err = err ?: take(excerpt, &type->type);
	if (btf_is_array(type)) {
		err = err ?: take(excerpt, &btf_array(type)->type);
		err = err ?: take(excerpt, &btf_array(type)->index_type);
	}

	/* Each kind of member begins with its name, and has any type next. */
	for (size_t i = 0; !err && member_size && i < btf_vlen(type); i++) {
		uint32_t *member = (void *)((char *)(type + 1) + i * member_size);

		err = take_name(excerpt, &member[0]);
		if (!err && !btf_is_any_enum(type))
			err = take(excerpt, &member[1]);
	}
	return err;
}

static struct cursor part_of(struct cursor file, uint64_t offset, uint32_t size)
{
	cursor_skip(&file, offset);
	return cursor_split(&file, size);
}

int kernel_types_excerpt(struct cursor kernel, const struct btf *program, char_vector *file)
{
	const struct btf_header *from = (const void *)part_of(kernel, 0, sizeof(*from)).at;

	if (!from || from->magic != BTF_MAGIC ||
	    (from->hdr_len | from->type_off) % sizeof(uint32_t))
		return -EINVAL;

	CLEANUP(interner_deinit) struct interner names = {};
	struct excerpt excerpt = {
		.kernel_types =
			part_of(kernel, (uint64_t)from->hdr_len + from->type_off, from->type_len),
		.kernel_names =
			part_of(kernel, (uint64_t)from->hdr_len + from->str_off, from->str_len),
	};
	int err = excerpt.kernel_types.failed || excerpt.kernel_names.failed ? -EINVAL : 0;

	err = err ?: list_names(program, &names) ?: take_named(&excerpt, &names);
	err = err ?: vector_push(&excerpt.names, '\0');
	for (size_t i = 0; !err && i < excerpt.taken.count; i++)
		err = copy(&excerpt, excerpt.taken.items[i]);

	struct btf_header header = { BTF_MAGIC,
				     BTF_VERSION,
				     .hdr_len = sizeof(header),
				     .type_len = excerpt.types.count,
				     .str_off = excerpt.types.count,
				     .str_len = excerpt.names.count };

	err = err ?: vector_assign(file, (char *)&header, sizeof(header));
	err = err ?: vector_splice(file, file->count, 0, excerpt.types.items, excerpt.types.count);
	err = err ?: vector_splice(file, file->count, 0, excerpt.names.items, excerpt.names.count);
	vector_deinit(&excerpt.offsets);
	hashmap_deinit(&excerpt.ids);
	vector_deinit(&excerpt.taken);
	vector_deinit(&excerpt.types);
	vector_deinit(&excerpt.names);
	return err;
}

int kernel_types_write(const struct btf *program, int fd)
{
	AUTO_CLOSE int kernel = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
	AUTO_VECTOR char_vector excerpt = {};
	struct stat status;

	if (kernel < 0 || fstat(kernel, &status))
		return -errno;

	/* Linux lets the file be mapped from 6.16 on. */
	void *mapped = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, kernel, 0);
	AUTO_FREE void *copied = mapped == MAP_FAILED ? malloc(status.st_size) : NULL;
	int err = mapped != MAP_FAILED ? 0 :
		  copied	       ? read_at(kernel, copied, status.st_size, 0) :
					 -ENOMEM;

	if (!err)
		err = kernel_types_excerpt(cursor_over(copied ?: mapped, status.st_size), program,
					   &excerpt);
	if (mapped != MAP_FAILED)
		munmap(mapped, status.st_size);
	if (!err && write(fd, excerpt.items, excerpt.count) != (ssize_t)excerpt.count)
		return -ENOMEM;
	return err;
}
