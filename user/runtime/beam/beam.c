// SPDX-License-Identifier: BSD-2-Clause
/*
 * BEAM, the virtual machine of Erlang and Elixir. bpf/runtime/beam/ steps its JIT's frames. This
 * folder finds its tables, and names the frames.
 */
#include "base/text.h"
#include "base/util.h"
#include "user/runtime/beam/beam_probe.h"
#include "user/runtime/machine_code.h"

#include "bpf/runtime/beam/beam.skel.h"
#include "bpf/runtime/beam/beam_step.h"

#define PROGRAM "beam.smp"

#define FIRST_VERSION 25
#define LAST_VERSION  29

#define MAX_VARIABLES_SIZE (16 * MIB)

/* The code that follows the call of the scheduler's loop would print this. */
#define AFTER_LOOP	 "Scheduler thread number %beu terminated"
#define AFTER_DIRTY_LOOP "Dirty CPU scheduler thread number %beu terminated"

/* What a dirty scheduler's loop calls for its own upkeep is smaller. */
#define MIN_DIRTY_WORK_SIZE 512

/*
 * A snapshot has only the stack that sp was in. If its thread sleeps on in a C function, the Erlang
 * stack is still as it was.
 */
static inline bool beam_read_stack(const struct unwind_state *state, const void *memory,
				   uint64_t address, uint64_t *word)
{
	return unwind_read(state, memory, address, word) ||
	       (((const struct process_memory *)memory)->has_slept_on &&
		process_memory_read(memory, word, sizeof(*word), address));
}

/* The part of the file's data that starts as zeros. */
static struct file_range find_variables(const struct elf_file *elf)
{
	struct file_range found = {};

	vector_for_each(segment, &elf->segments)
		if (segment->p_type == PT_LOAD && segment->p_memsz > segment->p_filesz + found.size)
			found = (struct file_range){ (segment->p_vaddr + segment->p_filesz) &
							     -sizeof(uint64_t),
						     segment->p_memsz - segment->p_filesz };
	return found;
}

static bool matches(const char *path)
{
	return starts_with(base_name(path), "beam.");
}

static enum probe_verdict probe_process(const struct elf_file *elf, uint64_t bias,
					const struct process_memory *memory,
					struct runtime_facts *facts)
{
	const struct file_range data = find_variables(elf);
	struct beam *beam = (void *)facts;
	char version[8];

	machine_code_text_after(elf, ".rodata", "current (Erlang/OTP ", version, sizeof(version));
	beam->version = strtoul(version, NULL, 10);
	if (beam->version < FIRST_VERSION || beam->version > LAST_VERSION)
		return PROBE_OTHER_VERSION;
	if (!machine_code_is_ours(elf) || !data.size || data.size > MAX_VARIABLES_SIZE)
		return PROBE_OTHER_BUILD;

	const uint64_t address = bias + data.offset, size = data.size;
	AUTO_FREE uint64_t *variables = malloc(size);

	if (!variables || !process_memory_read(memory, variables, size, address))
		return PROBE_UNRELATED;

	enum probe_verdict verdict =
		beam_probe(beam, memory, variables, size / sizeof(*variables), address);

	if (verdict != PROBE_READABLE)
		return verdict;
	beam->after_loop = bias + machine_code_user_of(elf, AFTER_LOOP);
	return beam->after_loop == bias ? PROBE_OTHER_BUILD : PROBE_READABLE;
}

/*
 * A dirty scheduler runs the NIFs and built-in functions that take long, from a loop in C. The
 * largest function that the loop calls waits for a process. The other large ones work for it.
 */
static void find_junctions(const struct elf_file *elf, struct unwind_data *functions,
			   struct junctions *junctions)
{
	if (!elf_may_export(elf, "enif_schedule_nif") || !machine_code_is_ours(elf))
		return;

	const uint64_t after_loop = machine_code_user_of(elf, AFTER_DIRTY_LOOP);
	const struct elf_symbol caller = { .address = after_loop - MAX_DISTANCE_AFTER_LOOP,
					   .size = MAX_DISTANCE_AFTER_LOOP };
	const struct elf_symbol loop = machine_code_main_callee(elf, functions, &caller);
	const struct elf_symbol wait = machine_code_main_callee(elf, functions, &loop);
	struct machine_call calls[64];
	size_t count = machine_code_calls(elf, functions, &loop, calls, ARRAY_SIZE(calls));

	for (size_t i = 0; i < count && junctions->count < ARRAY_SIZE(junctions->offsets); i++)
		if (calls[i].callee.size >= MIN_DIRTY_WORK_SIZE &&
		    calls[i].callee.address != wait.address)
			junctions->offsets[junctions->count++] =
				machine_code_range(elf, calls[i].return_address - 1, 1).offset;
}

const struct runtime beam_runtime = {
	.title = "Erlang",
	.language = "erlang",
	.known_versions = "Erlang/OTP 25 to 29",
	.other_builds = "a build whose code is not that of its version",
	.hint = &(const struct unnamed_hint){ PROGRAM, PROGRAM, "Erlang code",
					      "Run erl with +JPperf true." },
	.bpf_object = beam_bpf__elf_bytes,
	.programs = "@(beam.*|erl|erlc|escript|elixir|iex|mix|rebar3)",
	.find_junctions = find_junctions,
	.matches = matches,
	.probe_process = probe_process,
	.stepper = &(const struct stepper_ops){ runtime_step, beam_name, .has_own_stacks = true },
};
