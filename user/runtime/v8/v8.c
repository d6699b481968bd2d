// SPDX-License-Identifier: BSD-2-Clause
/*
 * V8, the engine of Node.js. It walks its own stacks by frame pointer, so all the code that it
 * generates keeps one. That is the JIT's code, and the builtins, which lie in V8's file without
 * unwind data. JavaScript is always entered through a builtin.
 */
#include "base/elf/elf_symbols.h"
#include "user/runtime/runtime_files.h"

/* One of the constants that V8 exports for debuggers. */
#define MARK "v8dbg_off_fp_function"

extern const struct runtime v8_runtime;

static void probe_file(const struct elf_file *elf, struct unwind_data *functions,
		       struct file_probe *probe)
{
	struct elf_symbol mark = { .name = MARK };

	(void)functions;
	elf_symbols_find(elf, SHT_DYNSYM, &mark, 1);
	probe->verdict = mark.is_found ? PROBE_READABLE : PROBE_UNRELATED;
}

static bool is_builtin(const struct frame *frame)
{
	return frame->kind == FRAME_KIND_FILE && frame->is_guessed && frame->file &&
	       registry[frame->file->runtime] == &v8_runtime;
}

/* A builtin that has called another function has a frame. One that is the leaf may have none. */
static void vouch(struct frame_stack *stack)
{
	bool is_in_javascript = false;

	for (size_t i = stack->depth; i--;) {
		struct frame *frame = &stack->frames[i];

		if (frame->kind == FRAME_KIND_GENERATED) {
			frame->is_guessed &= !is_in_javascript || frame->is_unbuilt;
		} else if (is_builtin(frame)) {
			frame->is_guessed = !i;
			is_in_javascript = true;
		}
	}
}

const struct runtime v8_runtime = {
	.title = "JavaScript",
	.hint = &(const struct unnamed_hint){ "node", "libnode.so", "Node.js code",
					      "Run node with --perf-basic-prof." },
	.probe_file = probe_file,
	.vouch = vouch,
};
