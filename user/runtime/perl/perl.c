// SPDX-License-Identifier: BSD-2-Clause
/* Perl, an interpreter with a stack of its own. bpf/runtime/perl/ walks that stack. */
#include "base/text.h"
#include "base/util.h"
#include "user/decode/thread_local.h"
#include "user/runtime/machine_code.h"
#include "user/runtime/native_step.h"

#include "bpf/runtime/perl/perl.skel.h"
#include "bpf/runtime/perl/perl_step.h"

#include "user/runtime/native_interpreter.h"

#define OLDEST 32
#define NEWEST 44

/* In an interpreter. The last two are 16 bytes further on in 5.32. */
#define OP_OFFSET	 8
#define STATEMENT_OFFSET 208
#define STACK_OFFSET	 224

enum symbol {
	LOOP,
	VERSION,
	DEBUGGING_LOOP,
	THREAD_KEY,
	FIRST_INTERPRETER,

	/* Only a build that has no interpreter objects has these. */
	OP,
	STATEMENT,
	STACK,
	SYMBOLS,
};

static const char *const symbol_names[SYMBOLS] = {
	[LOOP] = "Perl_runops_standard",
	[VERSION] = "PL_version",
	[DEBUGGING_LOOP] = "Perl_runops_debug",
	[THREAD_KEY] = "PL_thr_key",
	[FIRST_INTERPRETER] = "PL_curinterp",
	[OP] = "PL_op",
	[STATEMENT] = "PL_curcop",
	[STACK] = "PL_curstackinfo",
};

static int64_t distance(const struct elf_symbol *symbols, enum symbol to)
{
	return symbols[to].is_found ? (int64_t)(symbols[to].address - symbols[LOOP].address) : 0;
}

static struct perl_build find_build(const struct elf_file *elf, const struct elf_symbol *symbols,
				    uint32_t minor)
{
	int64_t shift = minor == 32 ? 16 : 0;
	struct tls_access context = thread_local_find(elf, "PL_current_context", NULL);

	if (symbols[STACK].is_found)
		return (struct perl_build){ .op = distance(symbols, OP),
					    .statement = distance(symbols, STATEMENT),
					    .stack = distance(symbols, STACK),
					    .minor = minor };
	if (context.model > TLS_LOCAL_EXEC)
		context.value = (int64_t)(context.value - symbols[LOOP].address);
	return (struct perl_build){
		context,   distance(symbols, THREAD_KEY), distance(symbols, FIRST_INTERPRETER),
		OP_OFFSET, STATEMENT_OFFSET + shift,	  STACK_OFFSET + shift,
		minor
	};
}

static void probe_file(const struct elf_file *elf, struct unwind_data *functions,
		       struct file_probe *probe)
{
	struct elf_symbol symbols[SYMBOLS];
	uint8_t minor = 0;

	(void)functions;
	for (int i = 0; i < SYMBOLS; i++)
		symbols[i] = (struct elf_symbol){ .name = symbol_names[i] };
	if (elf_may_export(elf, symbol_names[LOOP]))
		elf_symbols_find(elf, SHT_DYNSYM, symbols, SYMBOLS);
	if (!symbols[LOOP].is_found)
		return;

	/* A version with an odd number is one of development, whose layout can be anything. */
	elf_file_read(elf, symbols[VERSION].address, &minor, sizeof(minor));
	probe->verdict = PROBE_OTHER_VERSION;
	if (minor < OLDEST || minor > NEWEST || minor % 2)
		return;

	struct perl_build build = find_build(elf, symbols, minor);

	probe->has_handlers = true;
	probe->loop[0] = machine_code_range(elf, symbols[LOOP].address, symbols[LOOP].size);
	probe->loop[1] = machine_code_range(elf, symbols[DEBUGGING_LOOP].address,
					    symbols[DEBUGGING_LOOP].size);
	probe->verdict = machine_code_is_ours(elf) && probe->loop[0].size ? PROBE_READABLE :
									    PROBE_OTHER_BUILD;
	memcpy(&probe->facts, &build, sizeof(build));
}

/* Writes a name as UTF-8, and returns its end. There must be room for twice its bytes. */
static char *write_name(char *out, struct cursor name)
{
	bool is_utf8 = name.left && name.at[name.left - 1] & PERL_NAME_IS_UTF8;

	for (size_t i = 0; i + PERL_NAME_END < name.left && name.at[i]; i++)
		if (is_utf8)
			*out++ = (char)name.at[i];
		else
			out += text_encode(name.at[i], out);
	*out = '\0';
	return out;
}

static bool describe(const struct runtime_facts *facts, const struct code_record *code,
		     int32_t position, struct language_frame *source)
{
	struct code_parts parts = code_parts_of(code);
	char *end = source->name;

	(void)facts;
	source->line = position;
	source->first_line = 0;
	snprintf(source->file, sizeof(source->file), "%.*s", CODE_TEXT(parts.file));
	if (code->kind == PERL_EVAL || code->kind == PERL_MAIN) {
		stpcpy(end, code->kind == PERL_EVAL ? "(eval)" : "(main)");
		return parts.file.left; /* which Perl lacks as it starts and ends */
	}
	if (parts.scope.left && parts.name.left)
		end = stpcpy(write_name(end, parts.scope), "::");
	write_name(end, parts.name);
	return true;
}

const struct runtime perl_runtime = {
	.title = "Perl",
	.language = "perl",
	.known_versions = "a stable Perl from 5.32 to 5.44",
	.other_builds = "a 32-bit or otherwise unusual build",
	.bpf_object = perl_bpf__elf_bytes,
	.programs = "perl*",
	.probe_file = probe_file,
	.interpreter = &(const struct interpreter_ops){ describe, read_interpreted,
							.has_spare_loops = true },
};
