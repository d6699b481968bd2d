// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/name_kernel.h"

#include <fcntl.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"
#include "symbolize/kallsyms.h"
#include "user/capture/kernel_symbols.h"
#include "user/capture/result.h"

/* pprof takes the kernel's mapping to start at the symbol that ends its name. */
#define KERNEL_FILE "[kernel.kallsyms]_stext"

/* Where x86-64 links _stext. pprof only asks that it be in the upper half, so arm64 uses it too. */
#define KERNEL_BASE UINT64_C(0xffffffff81000000)

/* Reading kallsyms takes a tenth of a second, and 20 MiB. */
#define PATIENCE   (10 * NSEC_PER_SEC)
#define MAX_TIME   (60 * NSEC_PER_SEC)
#define MAX_MEMORY (512 * MIB)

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
	const char *name = symbol->name ?: UNNAMED_KERNEL_FRAME;
	struct profile_source source = { .name = name, .system_name = name };
	const char *file = symbol->module ?: "[kernel]";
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
	vector_deinit(&namer->symbols);
}

static int copy_symbols(void *context, int socket)
{
	AUTO_FCLOSE FILE *kallsyms = fopen("/proc/kallsyms", "re");
	AUTO_VECTOR char_vector copy = {};

	(void)context;
	return kernel_symbols_condense(kallsyms, &copy) || errand_reply(socket, &copy);
}

/* Of each "name size users used-by state 0xaddress", all but what changes while it is loaded. */
static uint64_t loaded_state(const struct kernel_namer *namer)
{
	AUTO_FCLOSE FILE *modules = fopen("/proc/modules", "re");
	AUTO_FREE char *line = NULL;
	uint64_t hash = namer->programs->notes;
	size_t size = 0;

	while (modules && getline(&line, &size, modules) > 0) {
		const char *address = strstr(line, " 0x") ?: "";
		size_t name = strcspn(line, " ");

		hash = XXH3_64bits_withSeed(line, name, hash + strtoull(line + name, NULL, 10));
		hash = XXH3_64bits_withSeed(address, strlen(address), hash);
	}
	return hash;
}

static bool is_all_core(const struct kernel_namer *namer, const struct name_batch *batch)
{
	return kernel_symbols_in_core(&namer->symbols, batch->frames[0].key) &&
	       kernel_symbols_in_core(&namer->symbols, batch->frames[batch->count - 1].key);
}

bool kernel_namer_ask(struct kernel_namer *namer, const struct name_batch *batch,
		      struct errand *errand)
{
	if (!batch->count || is_all_core(namer, batch))
		return false;
	namer->asked_state = loaded_state(namer);
	if (namer->symbols.count && namer->asked_state == namer->state)
		return false;
	errand->worker.deadline = clock_ns(CLOCK_MONOTONIC) + MAX_TIME;
	errand->worker.patience = PATIENCE;
	errand_start(errand, &(struct worker_job){ .main = copy_symbols,
						   .keep = { -1, -1 },
						   .max_memory = MAX_MEMORY });
	return true;
}

void kernel_namer_conclude(struct kernel_namer *namer, struct errand *errand)
{
	/* The old copy could give a new module the names of the one that it replaced. */
	vector_deinit(&namer->symbols);
	namer->symbols = errand->reply;
	errand->reply = (char_vector){};
	namer->state = namer->asked_state;
	read_build_id(namer->build_id);
	if (namer->symbols.count > 1 || namer->warned)
		return;
	namer->warned = true;
	if (namer->symbols.count)
		log_warning(
			"kernel frames have no names; they need CAP_SYSLOG, and kernel.kptr_restrict below 2");
	else
		log_warning("some kernel frames have no names: reading /proc/kallsyms failed");
}

int kernel_namer_apply(struct kernel_namer *namer, const struct name_batch *batch, bool is_current)
{
	if (!batch->count)
		return 0;

	AUTO_FREE uint64_t *addresses = calloc(batch->count, sizeof(*addresses));
	AUTO_VECTOR kernel_code_list generated = {};
	AUTO_VECTOR char_vector excerpt = {};
	bool core_only = !is_current || is_all_core(namer, batch);

	if (!addresses || (!core_only && bpf_code_list(namer->programs, &generated)))
		return -ENOMEM;
	for (size_t i = 0; i < batch->count; i++)
		addresses[i] = batch->frames[i].key;
	if (kernel_symbols_excerpt(&namer->symbols, addresses, batch->count, &excerpt))
		return -ENOMEM;

	AUTO_FCLOSE FILE *kallsyms =
		excerpt.count ? fmemopen(excerpt.items, excerpt.count, "r") : NULL;
	AUTO_FCLOSE FILE *modules = core_only ? NULL : fopen("/proc/modules", "re");
	struct kernel_sources sources = { kallsyms, modules, &generated };
	struct kernel kernel = { .batch = *batch, .build_id = namer->build_id };
	int err = kallsyms_resolve(&sources, addresses, batch->count, on_symbol, &kernel);

	hashmap_deinit(&kernel.mappings);
	return err;
}
