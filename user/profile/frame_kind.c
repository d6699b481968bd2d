// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/frame_kind.h"

#include "base/text.h"
#include "base/util.h"

/* A language is known by the start or the ending of a source file's name. */
static const struct {
	const char *name, *start, *endings[10];
} kinds[CODE_KINDS] = {
	[CODE_NATIVE] = { .name = "native" },
	[CODE_KERNEL] = { .name = "kernel" },
	[CODE_JAVA] = { "java", "Unknown Source", { ".java", ".kt", ".scala", ".groovy", ".clj" } },
	[CODE_JAVASCRIPT] = { "javascript",
			      "node:",
			      { ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx",
				"<anonymous>" } },
	[CODE_WASM] = { "wasm", "wasm://", {} },
	[CODE_PYTHON] = { "python", "<frozen ", { ".py", ".pyw", "<string>", "<stdin>" } },
	[CODE_PHP] = { "php", "phar://", { ".php", ".phtml", ".phar", ".inc" } },
	[CODE_RUBY] = { "ruby", "<internal:", { ".rb", ".ru", ".rake", ".erb" } },
	[CODE_PERL] = { "perl", "(eval ", { ".pl", ".pm", ".psgi" } },
	[CODE_DOTNET] = { "dotnet", NULL, { ".cs", ".fs", ".vb", ".dll", ".cshtml", ".razor" } },
	[CODE_ERLANG] = { "erlang", NULL, { ".erl", ".hrl", ".ex", ".exs" } },
	[CODE_INTERPRETED] = { .name = "other" },
	[CODE_MARKER] = { .name = "marker" },
	[CODE_LABEL] = { .name = "label" },
};

const char *code_kind_name(enum code_kind kind)
{
	return kinds[kind].name;
}

static bool is_marker(const char *name)
{
	return !strcmp(name, PROFILE_TRUNCATED) || !strcmp(name, PROFILE_INCOMPLETE) ||
	       !strcmp(name, PROFILE_LOST) || !strcmp(name, PROFILE_GAP) ||
	       !strcmp(name, PROFILE_RARE_STACKS) || !strcmp(name, PROFILE_WOKEN_BY);
}

/* The kernel and its modules are named in brackets, but so are a few parts of a process. */
static bool is_kernel_module(const char *file)
{
	static const char *const of_processes[] = {
		"[vdso", "[vsyscall]", "[heap]",    "[stack",
		"[anon", "[jit]",      "[unknown]", "[uprobes]"
	};

	if (file[0] != '[')
		return ends_with(file, ".ko") || starts_with(base_name(file), "vmlinux");
	for (size_t i = 0; i < ARRAY_SIZE(of_processes); i++)
		if (starts_with(file, of_processes[i]))
			return false;
	return true;
}

static enum code_kind language_of(const char *file)
{
	for (enum code_kind kind = 0; kind < CODE_KINDS; kind++)
		if (kinds[kind].start && starts_with(file, kinds[kind].start))
			return kind;
	for (enum code_kind kind = 0; kind < CODE_KINDS; kind++)
		for (const char *const *ending = kinds[kind].endings; *ending; ending++)
			if (ends_with(file, *ending))
				return kind;
	return CODE_INTERPRETED;
}

const char *frame_module(const struct profile *profile, const struct profile_location *location)
{
	return location->mapping == PROFILE_NO_MAPPING ?
		       "" :
		       profile_string(profile, profile->mappings.items[location->mapping].file);
}

enum code_kind frame_kind(const struct profile *profile, const struct profile_location *location,
			  size_t nth)
{
	const struct profile_function *function =
		profile_function(profile, profile_line(profile, location, nth)->function);
	const char *name = profile_string(profile, function->name);
	const char *module = frame_module(profile, location);
	bool is_native = location->mapping != PROFILE_NO_MAPPING || location->address;

	if (location->is_label)
		return CODE_LABEL;
	if (is_marker(name))
		return CODE_MARKER;
	if (!strcmp(name, PROFILE_JIT) || !strcmp(module, PROFILE_JIT) ||
	    (function->file && !is_native))
		return language_of(profile_string(profile, function->file));
	if (is_kernel_module(module) || !strcmp(name, PROFILE_KERNEL) || ends_with(name, "_[k]"))
		return CODE_KERNEL;
	return CODE_NATIVE;
}
