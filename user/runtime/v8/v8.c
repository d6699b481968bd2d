// SPDX-License-Identifier: BSD-2-Clause
/*
 * V8, the engine of Node.js, which runs JavaScript and WebAssembly. Its frames lie on the native
 * stack, and bpf/runtime/v8/ steps them. This folder finds V8's tables, and names the frames.
 *
 * A V8 that cannot be read is walked by frame pointer like any other JIT, and named from its perf
 * map. All of its code keeps that pointer, and JavaScript is always entered through a builtin.
 */
#include "base/text.h"
#include "user/runtime/runtime_files.h"
#include "user/runtime/v8/v8_names.h"
#include "user/runtime/v8/v8_probe.h"
#include "user/runtime/v8/v8_snapshot.h"

#include "bpf/runtime/v8/v8.skel.h"

#define PROGRAM "node"
#define LIBRARY "libnode.so"

extern const struct runtime v8_runtime;

static void probe_file(const struct elf_file *elf, struct unwind_data *functions,
		       struct file_probe *probe)
{
	(void)functions;
	probe->verdict = v8_is_in_file(elf) ? PROBE_READABLE : PROBE_UNRELATED;
}

static bool matches(const char *path)
{
	return !strcmp(base_name(path), PROGRAM) || starts_with(base_name(path), LIBRARY);
}

static bool is_wasm(struct runtime_frame frame)
{
	return v8_frame_kind(frame) == V8_WASM;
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
	.language = "javascript",
	.known_versions = "the V8 of Node.js 18, 20, 22, 24 or 26",
	.other_builds = "a V8 with pointer compression, or without the tables that Node.js has",
	.hint = &(const struct unnamed_hint){ PROGRAM, LIBRARY, "Node.js code",
					      "Run node with --perf-basic-prof." },
	.bpf_object = v8_bpf__elf_bytes,
	.programs = PROGRAM "*",
	.probe_file = probe_file,
	.vouch = vouch,
	.matches = matches,
	.probe_process = v8_probe,
	.stepper = &(const struct stepper_ops){ v8_step_snapshot, v8_name, .is_guest = is_wasm },
};

const struct runtime wasm_runtime = { .title = "WebAssembly", .language = "wasm" };
