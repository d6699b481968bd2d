// SPDX-License-Identifier: BSD-2-Clause
/*
 * .NET. Its frames lie on the native stack, and bpf/runtime/dotnet/ steps them. This folder finds
 * the runtime's layout in its live objects, and names the frames.
 */
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "user/runtime/dotnet/dotnet_names.h"
#include "user/runtime/dotnet/dotnet_objects.h"
#include "user/runtime/machine_code.h"

#include "bpf/runtime/dotnet/dotnet.skel.h"
#include "bpf/runtime/dotnet/dotnet_step.h"

#define LIBRARY "libcoreclr.so"

#define FIRST_VERSION 8
#define LAST_VERSION  10

#define MAX_GLOBALS 512

/*
 * A worker serves one process, and remembers when it first saw so many methods that can be freed.
 */
#define KEPT_STAMPS 1024

/* A snapshot is stepped some time after its sample, when another method may have the address. */
static bool was_there(uint32_t stamp, const struct process_memory *memory, uint64_t sp)
{
	static struct {
		uint64_t stamp, since;
	} seen[KEPT_STAMPS];
	__auto_type kept = &seen[(stamp >> 2) % KEPT_STAMPS];

	if (kept->stamp != stamp) {
		kept->stamp = stamp;
		kept->since = kernel_clock_ns();
	}
	return kept->since < memory->snapshot->time ||
	       process_memory_has_stayed(memory, sp, UINT64_MAX);
}

static inline struct dotnet_search *dotnet_search_of(const void *memory)
{
	static struct dotnet_search search;

	(void)memory;
	return &search;
}

static inline void dotnet_recall_site(struct dotnet_search *search,
				      const struct unwind_state *state, const void *memory)
{
	dotnet_find_site(search, state->pc, state->pc_is_exact);
	if (search->site.stamp && !was_there(search->site.stamp, memory, state->regs[ABI_SP]))
		search->site.stamp = DOTNET_DOUBT;
}

static bool matches(const char *path)
{
	return starts_with(base_name(path), LIBRARY);
}

static unsigned long read_version(const struct elf_file *elf)
{
	char text[8];

	machine_code_text_after(elf, ".data", "@(#)Version ", text, sizeof(text));
	return strtoul(text, NULL, 10);
}

/* The MethodTable of System.Object: it has no parent, no fields, and four virtual methods. */
static bool is_object_type(const struct process_memory *memory, uint64_t address)
{
	struct {
		uint32_t flags, size, more_flags;
		uint16_t virtuals, interfaces;
		uint64_t parent;
	} type;

	return process_memory_read(memory, &type, sizeof(type), address) && type.size == 24 &&
	       type.virtuals == 4 && !type.interfaces && !type.parent;
}

/* For debuggers, the runtime exports a table with the addresses of its global variables. */
static enum probe_verdict probe_process(const struct elf_file *elf, uint64_t bias,
					const struct process_memory *memory,
					struct runtime_facts *facts)
{
	struct elf_symbol globals = { .name = "g_dacTable" };
	struct dotnet *clr = (void *)facts;

	elf_symbols_find(elf, SHT_DYNSYM, &globals, 1);
	clr->version = MIN(read_version(elf), UINT16_MAX);
	if (!globals.is_found || !machine_code_is_ours(elf) || clr->version < FIRST_VERSION ||
	    clr->version > LAST_VERSION)
		return PROBE_OTHER_VERSION;
	clr->range_map = process_memory_word(memory, bias + globals.address);
	for (uint64_t i = 0; clr->range_map && i < MIN(globals.size / 8, MAX_GLOBALS); i++) {
		uint64_t type = process_memory_word(
			memory, process_memory_word(memory, bias + globals.address + 8 * i));

		if (is_object_type(memory, type) &&
		    dotnet_find_offsets(clr, memory,
					process_memory_word(memory, type + DOTNET_TYPE_MODULE)))
			return PROBE_READABLE;
	}
	return PROBE_STARTING;
}

/* This matters only where a perf map has to name the frames. */
static bool keeps_frame_pointers(const struct runtime_facts *facts)
{
	(void)facts;
	return !ABI_FRAME_RECORD_IS_TOP;
}

const struct runtime dotnet_runtime = {
	.title = ".NET",
	.language = "dotnet",
	.known_versions = ".NET 8 to 10",
	.other_builds = "a build whose structures are not those of its version",
	.hint = &(const struct unnamed_hint){ "dotnet", LIBRARY, ".NET code",
					      "Run it with DOTNET_PerfMapEnabled=1." },
	.bpf_object = dotnet_bpf__elf_bytes,
	.programs = "dotnet",
	.matches = matches,
	.probe_process = probe_process,
	.keeps_frame_pointers = keeps_frame_pointers,
	.stepper = &(const struct stepper_ops){ runtime_step, dotnet_name,
						.side_file_ending = PDB_ENDING },
};
