// SPDX-License-Identifier: BSD-2-Clause
/* Go's table of functions outlasts stripping, so a variable is found by a function that reads it.
 */
#include "user/capture/heap/go_heap.h"

#include "base/elf/go_release.h"
#include "base/elf/go_table.h"
#include "bpf/shared/usdt_layout.h"
#include "user/runtime/machine_code.h"

#define OLDEST_RELEASE 19

/* Until then, the rate of sampling was set as the program started. */
#define LAST_RELEASE_WITH_ZEROED_RATE 19

/* From this release on, a set of counts has no sums of bytes. */
#define RELEASE_WITHOUT_BYTES 27

static bool is_zeroed_variable(const struct elf_file *elf, uint64_t address)
{
	return machine_code_is_in(elf, ".bss", address) ||
	       machine_code_is_in(elf, ".noptrbss", address);
}

static bool has_default_rate(const struct elf_file *elf, uint64_t address)
{
	uint64_t value;

	return machine_code_is_in(elf, ".noptrdata", address) &&
	       !elf_file_read(elf, address, &value, sizeof(value)) && value == HEAP_PERIOD;
}

/* Its size is 0 if there is none. */
static struct elf_symbol function_named(const struct go_table *table, const char *name)
{
	struct go_function function;

	if (!go_table_find(table, name, &function))
		return (struct elf_symbol){};
	return (struct elf_symbol){ .address = function.start,
				    .size = function.end - function.start };
}

static uint64_t find_rate(const struct elf_file *elf, const struct go_table *table,
			  unsigned long release)
{
	struct elf_symbol next = function_named(table, "runtime.nextSample");
	struct elf_symbol caller = function_named(table, "runtime.profilealloc");
	uint64_t rate = machine_code_data(elf, &next, has_default_rate) ?:
				machine_code_data(elf, &caller, has_default_rate);

	if (rate || release > LAST_RELEASE_WITH_ZEROED_RATE)
		return rate;

	/* The first variable that it reads is mcache0. */
	return machine_code_other_data(elf, &caller, is_zeroed_variable,
				       machine_code_data(elf, &caller, is_zeroed_variable));
}

/* As the kernel sets it for the process. */
static uint64_t start_of_code(const struct elf_file *elf)
{
	vector_for_each(segment, &elf->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			return segment->p_vaddr;
	return 0;
}

struct go_heap go_heap_find(const struct elf_file *elf)
{
	unsigned long release = go_release(elf);
	struct go_table *table;
	struct go_function root;

	if (release < OLDEST_RELEASE || go_table_open(elf, &table) || !table)
		return (struct go_heap){};

	struct elf_symbol flush = function_named(table, "runtime.mProf_FlushLocked");
	uint64_t buckets = machine_code_data(elf, &flush, is_zeroed_variable);
	uint64_t rate = find_rate(elf, table, release);
	bool has_root = go_table_find(table, "runtime.goexit", &root);
	uint64_t start = start_of_code(elf);

	go_table_close(table);
	if (!buckets || !rate || !has_root)
		return (struct go_heap){};

	/* A goroutine's first function returns to just after the nop with which goexit begins. */
	root.start += elf->header.e_machine == EM_AARCH64 ? 4 : 1;
	return (struct go_heap){ buckets - start, rate - start, root.start - start,
				 release < RELEASE_WITHOUT_BYTES ? GO_MAX_CYCLE_WORDS : 2 };
}
