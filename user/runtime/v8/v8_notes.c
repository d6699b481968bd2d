// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/v8/v8_notes.h"

#include "base/util.h"

struct v8_notes v8_notes;

void v8_notes_forget_lines(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(v8_notes.scripts); i++)
		vector_deinit(&v8_notes.scripts[i].breaks);
}

void v8_notes_forget_all(void)
{
	v8_notes_forget_lines();
	hashmap_deinit(&v8_notes.builtin_pages);
	hashmap_deinit(&v8_notes.owners);
	hashmap_deinit(&v8_notes.wasm_starts);
	hashmap_deinit(&v8_notes.wasm_names);
	v8_notes = (struct v8_notes){};
}
