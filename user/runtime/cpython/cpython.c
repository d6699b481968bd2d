// SPDX-License-Identifier: BSD-2-Clause
/* CPython, an interpreter with a stack of its own. bpf/runtime/cpython/ walks that stack. */
#include "base/util.h"
#include "user/runtime/cpython/cpython_code.h"
#include "user/runtime/cpython/cpython_file.h"
#include "user/runtime/native_step.h"

#include "bpf/runtime/cpython/cpython.skel.h"
#include "bpf/runtime/cpython/cpython_step.h"

#include "user/runtime/native_interpreter.h"

_Static_assert(sizeof(struct cpython_build) <= sizeof(struct runtime_facts), "it travels in them");

/* The loop of a tail-calling build only calls the first handler. Any other has 28 KiB or more. */
#define MAX_TAIL_CALLING_LOOP 4096

static void probe_file(const struct elf_file *elf, struct unwind_data *functions,
		       struct file_probe *probe)
{
	struct cpython_file file = {};

	cpython_file_inspect(elf, functions, &file);
	probe->verdict = file.verdict;
	probe->has_handlers = file.loop[0].size < MAX_TAIL_CALLING_LOOP;
	memcpy(probe->loop, file.loop, sizeof(file.loop));
	memcpy(&probe->facts, &file.build, sizeof(file.build));
}

static bool describe(const struct runtime_facts *facts, const struct code_record *code,
		     int32_t position, struct language_frame *source)
{
	struct code_parts parts = code_parts_of(code);
	struct cpython_build build;

	memcpy(&build, facts, sizeof(build));
	cpython_text(source->name, sizeof(source->name), parts.name.at, code->name);
	cpython_text(source->file, sizeof(source->file), parts.file.at, code->file);
	source->first_line = code->first_line;
	source->line = cpython_line(build.minor, parts.table, code->first_line, position);

	/* Since 3.13, a stand-in checks what __init__() returns. No traceback shows it. */
	return code->first_line || strcmp(source->name, "__init__") != 0 ||
	       strcmp(source->file, "__init__") != 0;
}

const struct runtime cpython_runtime = {
	.title = "Python",
	.language = "python",
	.known_versions = "CPython 3.9 to 3.15",
	.other_builds = "a 32-bit, preview or otherwise unusual build",
	.bpf_object = cpython_bpf__elf_bytes,
	.programs = "@(python|uwsgi)*",
	.probe_file = probe_file,
	.find_fiber_entry = cpython_find_greenlet_entry,
	.interpreter =
		&(const struct interpreter_ops){ .describe = describe, .read = read_interpreted },
};
