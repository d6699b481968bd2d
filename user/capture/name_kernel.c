// SPDX-License-Identifier: BSD-2-Clause
#include <fcntl.h>

#include "base/elf_file.h"
#include "base/log.h"
#include "base/util.h"
#include "symbolize/kallsyms.h"
#include "user/capture/name_batch.h"

/* pprof takes the kernel's mapping to start at the symbol that ends its name. */
#define KERNEL_FILE "[kernel.kallsyms]_stext"

/* Where x86-64 links _stext. pprof only asks that it be in the upper half, so arm64 uses it too. */
#define KERNEL_BASE UINT64_C(0xffffffff81000000)

struct kernel {
	struct name_batch batch;
	struct hashmap mappings; /* by the string of their file */
	char build_id[BUILD_ID_TEXT_SIZE];
	bool any_named;
};

static int find_mapping(struct kernel *kernel, const char *file, uint64_t start, uint64_t size,
			const char *build_id)
{
	int key = profile_add_string(kernel->batch.profile, file);

	if (key < 0)
		return key;

	const struct hashmap_entry *known = hashmap_find(&kernel->mappings, key);

	if (known)
		return (int)known->number;

	int mapping = profile_add_mapping(
		kernel->batch.profile,
		(struct profile_mapping){ .start = start, .limit = start + size }, file, build_id);

	return mapping < 0 ? mapping : hashmap_put(&kernel->mappings, key, mapping) ?: mapping;
}

/* An unknown address would give away where the kernel is loaded, so it is stored as 0. */
static int on_symbol(void *context, size_t index, const struct kernel_symbol *symbol)
{
	struct kernel *kernel = context;
	bool is_core = symbol->name && !symbol->module;
	uint64_t start = is_core ? KERNEL_BASE : 0;
	const char *name = symbol->name ?: "[kernel]";
	struct profile_source source = { .name = name, .system_name = name };
	const char *file = symbol->module ?: "[kernel]";
	int mapping = find_mapping(kernel, is_core ? KERNEL_FILE : file, start,
				   symbol->code_size ?: 1, is_core ? kernel->build_id : "");

	if (mapping < 0)
		return mapping;
	kernel->any_named |= is_core;
	name_batch_place(&kernel->batch, index, mapping, start + symbol->offset);
	if (!symbol->name)
		return name_batch_give_up(&kernel->batch, index, &source, UNNAMED);
	return name_batch_name(&kernel->batch, index, &source);
}

static void read_build_id(char id[BUILD_ID_TEXT_SIZE])
{
	AUTO_CLOSE int fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
	uint8_t notes[4 * KIB];
	ssize_t size = fd < 0 ? 0 : read(fd, notes, sizeof(notes));

	build_id_from_notes(notes, MAX(size, 0), id);
}

int name_kernel_frames(struct name_batch batch, const struct bpf_code *programs)
{
	if (!batch.count)
		return 0;

	AUTO_FREE uint64_t *addresses = calloc(batch.count, sizeof(*addresses));
	AUTO_FCLOSE FILE *kallsyms = fopen("/proc/kallsyms", "re");
	AUTO_FCLOSE FILE *modules = fopen("/proc/modules", "re");
	AUTO_VECTOR kernel_code_list generated = {};
	struct kernel kernel = { .batch = batch };

	if (!addresses || bpf_code_list(programs, &generated))
		return -ENOMEM;
	for (size_t i = 0; i < batch.count; i++)
		addresses[i] = batch.frames[i].key;
	read_build_id(kernel.build_id);

	struct kernel_sources sources = { kallsyms, modules, &generated };
	int err = kallsyms_resolve(&sources, addresses, batch.count, on_symbol, &kernel);

	if (!err && !kernel.any_named)
		log_warning(
			"kernel frames have no names; they need CAP_SYSLOG, and kernel.kptr_restrict below 2");
	hashmap_deinit(&kernel.mappings);
	return err;
}
