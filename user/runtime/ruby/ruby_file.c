// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/ruby/ruby_file.h"

#include "base/util.h"
#include "bpf/runtime/ruby/ruby.h"
#include "user/decode/thread_local.h"
#include "user/runtime/machine_code.h"

_Static_assert(sizeof(struct ruby_build) <= sizeof(struct runtime_facts), "it travels in them");

/* Ruby has two or three thread-local words, and YJIT some fifteen. */
#define MAX_LOCAL_WORDS 128

static const struct ruby_layout layouts[] = {
	{ 301, 64, 40, 120, 168, 0x1000, 0, 0 },     { 302, 64, 48, 112, 160, 0x1000, 0, 0 },
	{ 303, 56, 48, 112, 160, 0x1000, 152, 128 }, { 304, 56, 48, 112, 160, 0x2000, 152, 128 },
	{ 400, 56, 48, 112, 168, 0x2000, 152, 136 },
};

/* All are exported. Each of these functions is short, and leads to something that is not. */
enum symbol {
	VERSION,
	LOOP, /* only before 3.3 */
	CALLS_LOOP,
	USES_SYMBOLS,
	USES_VM,
	USES_CLASS_NAME_ID,
	USES_SHAPES,
	SYMBOLS,
};

static const char *const symbol_names[SYMBOLS] = {
	[VERSION] = "ruby_api_version",
	[LOOP] = "rb_vm_exec",
	[CALLS_LOOP] = "rb_iseq_eval",
	[USES_SYMBOLS] = "rb_sym_immortal_count",
	[USES_VM] = "ruby_vm_at_exit",
	[USES_CLASS_NAME_ID] = "rb_mod_name",
	[USES_SHAPES] = "rb_shape_get_shape_by_id",
};

static const struct ruby_layout *find_layout(const struct elf_file *elf, uint64_t address)
{
	uint32_t version[2] = {};

	elf_file_read(elf, address, version, sizeof(version));
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].version / 100 == version[0] &&
		    layouts[i].version % 100 == version[1])
			return &layouts[i];
	return NULL;
}

/* In the file, the table has only the number of the ids that are built in. */
static bool is_symbol_table(const struct elf_file *elf, uint64_t address)
{
	uint64_t words[3];

	return machine_code_is_in(elf, ".data", address) &&
	       !elf_file_read(elf, address, words, sizeof(words)) && words[0] > 128 &&
	       words[0] < 1024 && !words[1] && !words[2];
}

static bool is_zeroed(const struct elf_file *elf, uint64_t address)
{
	return machine_code_is_in(elf, ".bss", address);
}

static bool is_zeroed_or_in_table(const struct elf_file *elf, uint64_t address)
{
	return is_zeroed(elf, address) || machine_code_is_in(elf, ".got", address);
}

static bool find_locals(const struct elf_file *elf, struct ruby_build *build)
{
	const GElf_Phdr *block = elf_file_segment(elf, PT_TLS);

	build->locals = thread_local_find(elf, "ruby_current_ec", NULL);
	build->local_words = 1;
	if (block && !build->locals.model) {
		build->locals = thread_local_block(elf);
		build->local_words = MIN(block->p_memsz / sizeof(uint64_t), MAX_LOCAL_WORDS);
	}
	return build->locals.model;
}

static bool find_variables(const struct elf_file *elf, const struct elf_symbol *symbols,
			   uint64_t loop, struct ruby_build *build)
{
	uint64_t table = machine_code_data(elf, &symbols[USES_SYMBOLS], is_symbol_table);
	uint64_t vm = machine_code_data(elf, &symbols[USES_VM], is_zeroed_or_in_table);
	uint64_t name_id = machine_code_data(elf, &symbols[USES_CLASS_NAME_ID], is_zeroed);

	if (!table || !vm || !(name_id || build->layout.class_name) || !find_locals(elf, build))
		return false;
	if (build->locals.model > TLS_LOCAL_EXEC)
		build->locals.value = (int64_t)(build->locals.value - loop);
	build->symbols = (int64_t)(table - loop);
	build->vm = (int64_t)(vm - loop);
	build->vm_is_in_table = !is_zeroed(elf, vm);
	build->class_name_id = (int64_t)(name_id - loop);
	build->vm_shapes = machine_code_far_field(elf, &symbols[USES_SHAPES]);
	return true;
}

void ruby_probe_file(const struct elf_file *elf, struct unwind_data *functions,
		     struct file_probe *probe)
{
	struct elf_symbol symbols[SYMBOLS];

	for (int i = 0; i < SYMBOLS; i++)
		symbols[i] = (struct elf_symbol){ .name = symbol_names[i] };
	if (elf_may_export(elf, symbol_names[VERSION]))
		elf_symbols_find(elf, SHT_DYNSYM, symbols, SYMBOLS);
	if (!symbols[VERSION].is_found || !symbols[CALLS_LOOP].is_found)
		return;

	const struct ruby_layout *layout = find_layout(elf, symbols[VERSION].address);

	probe->verdict = layout ? PROBE_OTHER_BUILD : PROBE_OTHER_VERSION;
	if (!layout || !machine_code_is_ours(elf))
		return;

	/* It calls the function that runs instructions, or the JIT's code. */
	struct elf_symbol loop =
		symbols[LOOP].is_found ?
			symbols[LOOP] :
			machine_code_main_callee(elf, functions, &symbols[CALLS_LOOP]);
	struct ruby_build build = { .layout = *layout };

	if (!machine_code_loop(elf, functions, &loop, probe->loop) ||
	    !find_variables(elf, symbols, loop.address, &build))
		return;
	probe->has_handlers = true;
	probe->verdict = PROBE_READABLE;
	memcpy(&probe->facts, &build, sizeof(build));
}
