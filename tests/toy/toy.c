// SPDX-License-Identifier: BSD-2-Clause
/* The user-space side of the Toy runtime. */
#include "base/elf/elf_symbols.h"
#include "base/text.h"
#include "user/runtime/native_step.h"
#include "user/runtime/runtime.h"

#include "tests/toy/toy.skel.h"
#include "tests/toy/toy_step.h"

static bool matches(const char *path)
{
	return starts_with(base_name(path), "toy_vm");
}

static enum probe_verdict probe_process(const struct elf_file *elf, uint64_t bias,
					const struct process_memory *memory,
					struct runtime_facts *facts)
{
	struct elf_symbol symbol = { .name = "toy_vm" };
	struct toy_vm vm;

	elf_symbols_find(elf, SHT_DYNSYM, &symbol, 1);
	if (!symbol.is_found ||
	    !process_memory_read(memory, &vm, sizeof(vm), bias + symbol.address))
		return PROBE_UNRELATED;
	facts->words[TOY_CODE] = vm.code;
	facts->words[TOY_METHOD_TABLE] = bias + symbol.address + offsetof(struct toy_vm, methods);
	return vm.version == TOY_VERSION ? PROBE_READABLE : PROBE_OTHER_VERSION;
}

static bool read_function(const struct process_memory *memory, uint64_t name, int64_t line,
			  struct language_frame *function)
{
	*function = (struct language_frame){ .line = line, .file = "main.toy" };
	process_memory_string(memory, function->name, sizeof(function->name), name);
	return function->name[0];
}

static size_t name(const struct runtime_facts *facts, const struct process_memory *memory,
		   struct runtime_frame frame,
		   struct language_frame functions[MAX_INLINED_FUNCTIONS])
{
	struct toy_method method;
	size_t count = 0;

	(void)facts;
	process_memory_read(memory, &method, sizeof(method), frame.id);
	if (method.inlined)
		read_function(memory, method.inlined, method.line + 1, &functions[count++]);
	return read_function(memory, method.name, method.line, &functions[count]) ? count + 1 : 0;
}

const struct runtime toy_runtime = {
	.title = "Toy",
	.language = "toy",
	.known_versions = "Toy 1",
	.bpf_object = toy_bpf__elf_bytes,
	.matches = matches,
	.probe_process = probe_process,
	.stepper = &(const struct stepper_ops){ .step = runtime_step, .name = name },
};
