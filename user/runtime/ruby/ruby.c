// SPDX-License-Identifier: BSD-2-Clause
/*
 * Ruby, an interpreter with a stack of its own. bpf/runtime/ruby/ walks that stack. The frames of
 * every version are named as a backtrace of Ruby 3.4 names them.
 */
#include <ctype.h>

#include "base/text.h"
#include "user/runtime/native_step.h"
#include "user/runtime/ruby/ruby_file.h"

#include "bpf/runtime/ruby/ruby.skel.h"
#include "bpf/runtime/ruby/ruby_step.h"

#include "user/runtime/native_interpreter.h"

/* What a label such as "block (2 levels) in total" ends with. */
static const char *method_of(const char *label)
{
	for (const char *in; (in = strstr(label, " in "));)
		label = in + strlen(" in ");
	return label;
}

/* Other code has a label such as <main> or <class:Cart>. */
static bool is_method(const char *name)
{
	return *name && !(name[0] == '<' && isalpha((unsigned char)name[1])) &&
	       strcmp(name, "singleton class") != 0;
}

/* An anonymous class has a name such as #<Class:0x...> once that has been asked for. */
static bool is_constant(struct cursor name)
{
	return name.left && (isupper(name.at[0]) || !isascii(name.at[0]));
}

static bool describe(const struct runtime_facts *facts, const struct code_record *code,
		     int32_t position, struct language_frame *source)
{
	struct code_parts parts = code_parts_of(code);
	char label[MAX_CODE_NAME + 1];

	(void)facts;
	source->line = position ?: code->first_line;
	source->first_line = code->first_line;
	snprintf(source->file, sizeof(source->file), "%.*s%s", CODE_TEXT(parts.file),
		 parts.file.left ? "" : "<cfunc>");
	snprintf(label, sizeof(label), "%.*s", CODE_TEXT(parts.name));

	const char *method = method_of(label);

	if (is_method(method) && is_constant(parts.scope))
		snprintf(source->name, sizeof(source->name), "%.*s%.*s%c%s", (int)(method - label),
			 label, CODE_TEXT(parts.scope), code->kind == RUBY_OF_CLASS ? '.' : '#',
			 method);
	else
		stpcpy(source->name, label);
	return true;
}

const struct runtime ruby_runtime = {
	.title = "Ruby",
	.language = "ruby",
	.known_versions = "Ruby 3.1 to 4.0",
	.other_builds = "a 32-bit or otherwise unusual build",
	.bpf_object = ruby_bpf__elf_bytes,
	.programs = "ruby*",
	.probe_file = ruby_probe_file,
	.interpreter = &(const struct interpreter_ops){ describe, read_interpreted,
							.pushes_before_loop = true },
};
