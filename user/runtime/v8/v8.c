// SPDX-License-Identifier: BSD-2-Clause
/*
 * V8, the engine of Node.js. It walks its own stacks by frame pointer, so all the code that it
 * generates keeps one. That is the JIT's code, and the builtins, which lie in V8's file without
 * unwind data. JavaScript is always entered through a builtin.
 */
#include "base/elf/elf_symbols.h"
#include "base/util.h"
#include "user/runtime/runtime.h"

/* One of the constants that V8 exports for debuggers. */
#define MARK "v8dbg_off_fp_function"

struct v8 {
	struct hashmap files; /* by id */
};

static int create(const struct runtime_tools *tools, void **self)
{
	(void)tools;
	*self = calloc(1, sizeof(struct v8));
	return *self ? 0 : -ENOMEM;
}

static void destroy(void *self)
{
	hashmap_deinit(&((struct v8 *)self)->files);
	free(self);
}

static void inspect(const struct elf_file *elf, struct unwind_data *functions,
		    struct finding *finding)
{
	struct elf_symbol mark = { .name = MARK };

	(void)functions;
	if (elf_may_export(elf, MARK))
		elf_symbols_find(elf, SHT_DYNSYM, &mark, 1);
	finding->words[0] = mark.is_found;
}

static int learn(void *self, uint32_t file, const char *path, const struct finding *finding)
{
	(void)path;
	(void)finding;
	return hashmap_put(&((struct v8 *)self)->files, file, true);
}

/* A builtin that has called another function has a frame. One that is the leaf may have none. */
static void vouch(void *self, struct woven_stack *stack)
{
	const struct v8 *v8 = self;
	bool is_in_javascript = false;

	for (size_t i = stack->depth; v8->files.count && i--;) {
		struct woven_frame *frame = &stack->frames[i];

		if (frame->frame & FRAME_ANONYMOUS) {
			frame->is_guessed &= !is_in_javascript;
		} else if (frame->is_guessed &&
			   hashmap_find(&v8->files, frame_file(frame->frame))) {
			frame->is_guessed = !i;
			is_in_javascript = true;
		}
	}
}

const struct runtime v8_runtime = {
	.language = LANGUAGE_NATIVE,
	.create = create,
	.destroy = destroy,
	.inspect = inspect,
	.learn = learn,
	.vouch = vouch,
};
