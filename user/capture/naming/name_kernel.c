// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/naming/name_kernel.h"

#include <fcntl.h>

#include "base/log.h"
#include "base/memory_stream.h"
#include "base/util.h"
#include "symbolize/kallsyms.h"

/* pprof takes the kernel's mapping to start at the symbol that ends its name. */
#define KERNEL_FILE "[kernel.kallsyms]_stext"

/* Where x86-64 links _stext. pprof only asks that it be in the upper half, so arm64 uses it too. */
#define KERNEL_BASE UINT64_C(0xffffffff81000000)

struct kernel {
	struct name_batch batch;
	struct hashmap mappings; /* by the string of their file */
	const char *build_id;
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
	const char *name = symbol->name ?: PROFILE_KERNEL;
	struct profile_source source = { .name = name, .system_name = name };
	const char *file = symbol->module ?: PROFILE_KERNEL;
	int mapping = find_mapping(kernel, is_core ? KERNEL_FILE : file, start,
				   symbol->code_size ?: 1, is_core ? kernel->build_id : "");

	if (mapping < 0)
		return mapping;
	name_batch_place(&kernel->batch, index, mapping, start + symbol->offset);
	return name_batch_name(&kernel->batch, index, &source);
}

static void read_build_id(char id[BUILD_ID_TEXT_SIZE])
{
	AUTO_CLOSE int fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
	uint8_t notes[4 * KIB];
	ssize_t size = fd < 0 ? 0 : read(fd, notes, sizeof(notes));

	build_id_from_notes(notes, MAX(size, 0), id);
}

void kernel_namer_deinit(struct kernel_namer *namer)
{
	kernel_symbols_close(TAKE(namer->symbols));
}

/* A failure may be temporary, so each slice tries again. */
static void open_symbols(struct kernel_namer *namer)
{
	int err = kernel_symbols_open(&namer->symbols);

	read_build_id(namer->build_id);
	if (err == -EACCES)
		log_warning_once(
			"kernel frames have no names; they need CAP_SYSLOG, and kernel.kptr_restrict below 2");
	else if (err)
		log_warning_once("some kernel frames have no names: cannot ask for them: %s",
				 strerror(-err));
}

static bool is_all_core(const struct kernel_namer *namer, const struct name_batch *batch)
{
	for (size_t i = 0; namer->symbols && i < batch->count; i++)
		if (!kernel_symbols_in_core(namer->symbols, batch->frames[i].key))
			return false;
	return true;
}

/* Sets *@text to the lines of kallsyms that @addresses need. */
static int write_excerpt(struct kernel_symbols *symbols, const uint64_t *addresses, size_t count,
			 char **text)
{
	size_t size;
	FILE *excerpt = memory_stream_open(text, &size);

	if (!excerpt)
		return -ENOMEM;
	fputc('\n', excerpt);
	if (symbols)
		kernel_symbols_excerpt(symbols, addresses, count, excerpt);
	return fclose(excerpt) ? -ENOMEM : 0;
}

int kernel_namer_apply(struct kernel_namer *namer, const struct name_batch *batch)
{
	if (!batch->count)
		return 0;
	if (!namer->symbols)
		open_symbols(namer);

	AUTO_FREE uint64_t *addresses = calloc(batch->count, sizeof(*addresses));
	AUTO_VECTOR kernel_code_list generated = {};
	AUTO_FREE char *excerpt = NULL;
	bool core_only = is_all_core(namer, batch);

	if (!addresses || (!core_only && bpf_code_list(namer->programs, &generated)))
		return -ENOMEM;
	for (size_t i = 0; i < batch->count; i++)
		addresses[i] = batch->frames[i].key;
	if (write_excerpt(namer->symbols, addresses, batch->count, &excerpt))
		return -ENOMEM;

	AUTO_FCLOSE FILE *kallsyms = fmemopen(excerpt, strlen(excerpt), "r");
	AUTO_FCLOSE FILE *modules = core_only ? NULL : fopen("/proc/modules", "re");
	struct kernel_sources sources = { kallsyms, modules, &generated };
	struct kernel kernel = { .batch = *batch, .build_id = namer->build_id };

	if (!kallsyms)
		return -ENOMEM;

	int err = kallsyms_resolve(&sources, addresses, batch->count, on_symbol, &kernel);

	hashmap_deinit(&kernel.mappings);
	return err;
}
