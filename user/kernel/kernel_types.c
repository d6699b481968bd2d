// SPDX-License-Identifier: BSD-2-Clause
#include "user/kernel/kernel_types.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/interner.h"
#include "base/util.h"
#include "user/kernel/host.h"

/* CO-RE ignores this separator and the rest of a name, so task_struct___old matches task_struct. */
#define FLAVOUR "___"

struct excerpt {
	const struct btf *kernel;
	struct btf *types;
	struct hashmap ids;	  /* kernel id -> excerpt id */
	VECTOR(uint32_t) pending; /* copies whose references still hold kernel ids */
};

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

/*
 * Copies the kernel's type @id into the excerpt, once. Returns its id there, or a negative errno.
 */
static int take(struct excerpt *excerpt, uint32_t id)
{
	const struct hashmap_entry *known = hashmap_find(&excerpt->ids, id);

	if (!id || known)
		return known ? (int)known->number : 0;

	int own = btf__add_type(excerpt->types, excerpt->kernel,
				btf__type_by_id(excerpt->kernel, id));

	if (own >= 0 &&
	    (hashmap_put(&excerpt->ids, id, own) || vector_push(&excerpt->pending, own)))
		return -ENOMEM;
	return own;
}

/*
 * Returns the @nth field in which @type refers to another type, or NULL. Adding a type to the BTF
 * invalidates the pointer.
 */
static uint32_t *reference(struct btf_type *type, uint32_t nth)
{
	if (btf_is_composite(type))
		return nth < btf_vlen(type) ? &btf_members(type)[nth].type : NULL;
	if (btf_is_array(type))
		return (uint32_t *[]){ &btf_array(type)->type, &btf_array(type)->index_type,
				       NULL }[MIN(nth, 2)];
	return !nth && (btf_is_ptr(type) || btf_is_mod(type) || btf_is_typedef(type)) ?
		       &type->type :
		       NULL;
}

static struct btf_type *own_type(struct excerpt *excerpt, uint32_t id)
{
	return (struct btf_type *)btf__type_by_id(excerpt->types, id);
}

static int take_parts(struct excerpt *excerpt, uint32_t id)
{
	for (uint32_t nth = 0, *place; (place = reference(own_type(excerpt, id), nth)); nth++) {
		int part = btf_is_ptr(own_type(excerpt, id)) ? 0 : take(excerpt, *place);

		if (part < 0)
			return part;
		place = reference(own_type(excerpt, id), nth);
		if (place)
			*place = part;
	}
	return 0;
}

struct btf *kernel_types_excerpt(const struct btf *kernel, const struct btf *program)
{
	CLEANUP(interner_deinit) struct interner names = {};
	struct excerpt excerpt = { .kernel = kernel, .types = btf__new_empty() };
	int result = excerpt.types ? list_names(program, &names) : -ENOMEM;

	for (uint32_t id = 1; result >= 0 && id < btf__type_cnt(kernel); id++) {
		const struct btf_type *type = btf__type_by_id(kernel, id);
		const char *name =
			can_be_relocated(type) ? btf__name_by_offset(kernel, type->name_off) : NULL;

		if (name && interner_find(&names, name, strlen(name)) >= 0)
			result = take(&excerpt, id);
	}
	while (result >= 0 && excerpt.pending.count)
		result = take_parts(&excerpt, excerpt.pending.items[--excerpt.pending.count]);
	hashmap_deinit(&excerpt.ids);
	vector_deinit(&excerpt.pending);
	if (result < 0)
		btf__free(TAKE(excerpt.types));
	return excerpt.types;
}

/*
 * Maps the kernel's BTF where Linux allows that (6.16 and later). libbpf would read it into one
 * buffer and then copy it to another.
 */
static struct btf *load_kernel_types(void)
{
	AUTO_CLOSE int fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return btf__load_vmlinux_btf();

	void *mapped = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (mapped == MAP_FAILED)
		return btf__load_vmlinux_btf();

	struct btf *types = btf__new(mapped, status.st_size);

	munmap(mapped, status.st_size);
	return types;
}

int kernel_types_write(const struct btf *program, int fd)
{
	struct btf *kernel = load_kernel_types();

	if (!kernel)
		return -errno;

	struct btf *excerpt = kernel_types_excerpt(kernel, program);
	uint32_t size = 0;
	const void *data = excerpt ? btf__raw_data(excerpt, &size) : NULL;
	int err = data && write(fd, data, size) == size ? 0 : -ENOMEM;

	btf__free(excerpt);
	btf__free(kernel);
	return err;
}
