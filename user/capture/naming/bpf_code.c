// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/naming/bpf_code.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/cursor.h"
#include "base/util.h"

/* Past this many addresses we no longer know what was where, and name no program. */
#define MAX_CHANGES 65536

/* The kernel's limit on the functions of one program. */
#define MAX_FUNCTIONS 256

struct change {
	uint64_t size, last_note;
	char name[]; /* "" once two programs have had this address */
};

void bpf_code_deinit(struct bpf_code *code)
{
	hashmap_for_each(entry, &code->changes)
		free(entry->pointer);
	hashmap_deinit(&code->changes);
}

int bpf_code_note(struct bpf_code *code, const struct perf_event_header *record)
{
	if (record->type != PERF_RECORD_KSYMBOL)
		return 0;
	code->notes++;

	struct cursor cursor = cursor_over(record + 1, record->size - sizeof(*record));
	uint64_t address = cursor_u64(&cursor), size = cursor_u32(&cursor);
	bool is_bpf = cursor_unsigned(&cursor, 2) == PERF_RECORD_KSYMBOL_TYPE_BPF;

	cursor_skip(&cursor, 2); /* whether it came or went */

	const char *name = cursor_string(&cursor);
	struct change *change = hashmap_get_pointer(&code->changes, address);

	if (cursor.failed || !is_bpf)
		return 0;
	if (change) {
		if (strcmp(change->name, name) != 0)
			change->name[0] = '\0';
		change->size = MAX(change->size, size);
		change->last_note = code->notes;
		return 0;
	}
	if (code->changes.count == MAX_CHANGES) {
		code->overflowed = code->notes;
		return 0;
	}

	change = malloc(sizeof(*change) + strlen(name) + 1);
	if (!change || hashmap_put_pointer(&code->changes, address, change)) {
		free(change);
		return -ENOMEM;
	}
	*change = (struct change){ size, code->notes };
	memcpy(change->name, name, strlen(name) + 1);
	return 0;
}

void bpf_code_forget(struct bpf_code *code, uint64_t notes)
{
	struct hashmap kept = {};

	if (code->overflowed <= notes)
		code->overflowed = 0;
	hashmap_for_each(entry, &code->changes) {
		struct change *change = entry->pointer;

		if (change->last_note <= notes) {
			free(change);
		} else if (hashmap_put_pointer(&kept, entry->key, change)) {
			code->overflowed = code->notes;
			free(change);
		}
	}
	hashmap_deinit(&code->changes);
	code->changes = kept;
}

static int list_functions(const struct bpf_code *code, uint32_t id, kernel_code_list *list)
{
	uint64_t addresses[MAX_FUNCTIONS];
	uint32_t sizes[MAX_FUNCTIONS];
	struct bpf_prog_info info = {
		.nr_jited_ksyms = MAX_FUNCTIONS,
		.nr_jited_func_lens = MAX_FUNCTIONS,
		.jited_ksyms = (uintptr_t)addresses,
		.jited_func_lens = (uintptr_t)sizes,
	};
	AUTO_CLOSE int fd = bpf_prog_get_fd_by_id(id);

	/* The kernel clears the pointers if we may not see addresses. */
	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) }) ||
	    !info.jited_ksyms || !info.jited_func_lens)
		return 0;
	for (uint32_t i = 0; i < MIN(info.nr_jited_ksyms, MAX_FUNCTIONS); i++)
		if (!hashmap_find(&code->changes, addresses[i]) &&
		    vector_push(list, (struct kernel_code){ addresses[i], sizes[i], NULL }))
			return -ENOMEM;
	return 0;
}

int bpf_code_list(const struct bpf_code *code, kernel_code_list *list)
{
	int err = 0;

	if (code->overflowed)
		return 0;
	hashmap_for_each(entry, &code->changes) {
		const struct change *change = entry->pointer;

		if (vector_push(list,
				(struct kernel_code){ entry->key, change->size, change->name }))
			return -ENOMEM;
	}
	for (uint32_t id = 0; !err && !bpf_prog_get_next_id(id, &id);)
		err = list_functions(code, id, list);
	return err;
}
