// SPDX-License-Identifier: BSD-2-Clause
/* PHP, an interpreter with a stack of its own. bpf/runtime/php/ walks that stack. */
#include "base/util.h"
#include "user/runtime/machine_code.h"
#include "user/runtime/native_step.h"

#include "bpf/runtime/php/php.skel.h"
#include "bpf/runtime/php/php_step.h"

#include "user/runtime/native_interpreter.h"

/* With its tables of file types built in, PHP has some 15 MB. */
#define MAX_CONSTANTS (64 * MIB)

/* By minor version. The engine of PHP 8.1 calls itself 4.1. */
static const struct php_layout layouts[] = {
	[1] = { 488, 68, 72, 144 },  [2] = { 488, 80, 88, 152 },  [3] = { 488, 76, 80, 144 },
	[4] = { 488, 96, 104, 168 }, [5] = { 512, 96, 104, 168 },
};

/* The version is only in the banner that "php -v" prints. */
static const struct php_layout *find_layout(const struct elf_file *elf)
{
	static const char banner[] = "Zend Engine v4.";
	const Elf_Data *data =
		elf_file_section_data(elf_file_section(elf, ".rodata"), MAX_CONSTANTS);
	const char *found = data && data->d_size > sizeof(banner) ?
				    memmem(data->d_buf, data->d_size - 2, banner, strlen(banner)) :
				    NULL;
	size_t minor = found ? found[strlen(banner)] - '0' : 0;

	return minor && minor < ARRAY_SIZE(layouts) && found[sizeof(banner)] == '.' ?
		       &layouts[minor] :
		       NULL;
}

static void probe_file(const struct elf_file *elf, struct unwind_data *functions,
		       struct file_probe *probe)
{
	struct elf_symbol symbols[] = { { .name = "execute_ex" }, { .name = "executor_globals" } };
	const struct elf_symbol *loop = &symbols[0], *globals = &symbols[1];

	if (elf_may_export(elf, loop->name))
		elf_symbols_find(elf, SHT_DYNSYM, symbols, ARRAY_SIZE(symbols));
	if (!loop->is_found)
		return;

	probe->verdict = PROBE_OTHER_BUILD;
	if (!machine_code_is_ours(elf) || !globals->is_found ||
	    !machine_code_loop(elf, functions, loop, probe->loop))
		return;

	const struct php_layout *layout = find_layout(elf);

	probe->verdict = layout ? PROBE_READABLE : PROBE_OTHER_VERSION;
	if (layout)
		memcpy(&probe->facts,
		       &(struct php_build){ (int64_t)(globals->address - loop->address), *layout },
		       sizeof(struct php_build));
}

static const char *name_of_start(uint32_t start)
{
	static const char *const names[] = {
		[PHP_BY_EVAL] = "eval",
		[PHP_BY_INCLUDE] = "include",
		[PHP_BY_INCLUDE_ONCE] = "include_once",
		[PHP_BY_REQUIRE] = "require",
		[PHP_BY_REQUIRE_ONCE] = "require_once",
	};

	return start < ARRAY_SIZE(names) && names[start] ? names[start] : "{main}";
}

/* The name of an anonymous class has a NUL, and what follows that is not shown. */
static bool describe(const struct runtime_facts *facts, const struct code_record *code,
		     int32_t position, struct language_frame *source)
{
	struct code_parts parts = code_parts_of(code);

	(void)facts;
	source->line = position;
	source->first_line = code->first_line;
	snprintf(source->file, sizeof(source->file), "%.*s%s", CODE_TEXT(parts.file),
		 parts.file.left ? "" : "[internal function]");
	if (parts.name.left)
		snprintf(source->name, sizeof(source->name), "%.*s%s%.*s", CODE_TEXT(parts.scope),
			 parts.scope.left ? "::" : "", CODE_TEXT(parts.name));
	else
		stpcpy(source->name, code->kind ? name_of_start(code->kind) : "");
	return true;
}

const struct runtime php_runtime = {
	.title = "PHP",
	.language = "php",
	.known_versions = "PHP 8.1 to 8.5",
	.other_builds = "a thread-safe or 32-bit build",
	.bpf_object = php_bpf__elf_bytes,
	.program_prefix = "php",
	.probe_file = probe_file,
	.interpreter =
		&(const struct interpreter_ops){ describe, read_interpreted, .has_handlers = true,
						 .pushes_before_loop = true },
};
