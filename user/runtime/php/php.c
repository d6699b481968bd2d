// SPDX-License-Identifier: BSD-2-Clause
/* PHP, an interpreter with a stack of its own. bpf/runtime/php/ walks that stack. */
#include "base/util.h"
#include "user/runtime/machine_code.h"
#include "user/runtime/native_step.h"

#include "bpf/runtime/php/php.skel.h"
#include "bpf/runtime/php/php_step.h"

#include "user/runtime/native_interpreter.h"

/* By the name of the ABI, which PHP compares with that of each extension that it loads. */
static const struct {
	char abi[sizeof("API20210902,NTS")];
	struct php_layout layout;
} versions[] = {
	{ "API20210902,NTS", { 488, 68, 72, 144 } },  /* 8.1 */
	{ "API20220829,NTS", { 488, 80, 88, 152 } },  /* 8.2 */
	{ "API20230831,NTS", { 488, 76, 80, 144 } },  /* 8.3 */
	{ "API20240924,NTS", { 488, 96, 104, 168 } }, /* 8.4 */
	{ "API20250925,NTS", { 512, 96, 104, 168 } }, /* 8.5 */
};

static const struct php_layout *layout_at(const struct elf_file *elf, uint64_t address)
{
	char text[sizeof(versions->abi) - 1] = {};

	elf_file_read(elf, address, text, sizeof(text));
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (!memcmp(text, versions[i].abi, sizeof(text)))
			return &versions[i].layout;
	return NULL;
}

static bool is_known_abi(const struct elf_file *elf, uint64_t address)
{
	return layout_at(elf, address);
}

static void probe_file(const struct elf_file *elf, struct unwind_data *functions,
		       struct file_probe *probe)
{
	struct elf_symbol symbols[] = { { .name = "execute_ex" },
					{ .name = "executor_globals" },
					{ .name = "php_load_extension" } };
	const struct elf_symbol *loop = &symbols[0], *globals = &symbols[1], *loader = &symbols[2];

	if (elf_may_export(elf, loop->name))
		elf_symbols_find(elf, SHT_DYNSYM, symbols, ARRAY_SIZE(symbols));
	if (!loop->is_found || !loader->is_found)
		return;

	probe->verdict = PROBE_OTHER_BUILD;
	if (!machine_code_is_ours(elf) || !globals->is_found ||
	    !machine_code_loop(elf, functions, loop, probe->loop))
		return;

	const struct php_layout *layout =
		layout_at(elf, machine_code_data(elf, loader, is_known_abi));

	probe->has_handlers = true;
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
	source->line = position ?: code->first_line;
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
	.programs = PHP_PROGRAMS,
	.probe_file = probe_file,
	.interpreter = &(const struct interpreter_ops){ describe, read_interpreted,
							.pushes_before_loop = true },
};
