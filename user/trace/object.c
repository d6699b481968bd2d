// SPDX-License-Identifier: BSD-2-Clause
#include "user/trace/object.h"

#include <fcntl.h>

#include "base/elf/go_module.h"
#include "base/util.h"

/* The largest functions that compilers make are interpreter loops, of a few hundred KiB. */
#define MAX_FUNCTION_SIZE (16 * MIB)

#define MAX_GUESSED_SIZE     (16 * KIB)
#define MAX_INSTRUCTION_SIZE 15

/* A table is read within this many instructions of the one that takes its address. */
#define MAX_LOOKAHEAD 32

bool object_is_native(const struct elf_file *elf)
{
	return elf->header.e_machine == instruction_machine &&
	       elf->header.e_ident[EI_CLASS] == ELFCLASS64;
}

static bool is_go(const struct elf_file *elf)
{
	return elf_file_section(elf, ".go.buildinfo") || elf_file_section(elf, ".gopclntab") ||
	       !go_module_find(elf, &(struct go_module){});
}

static int read_object(struct object *object, int fd)
{
	struct symbolizer_options options = { .detail = SYMBOLS_NAMES,
					      .search = { .path = object->path, .root = -1 } };
	int err = elf_file_open(fd, &object->elf);

	if (err)
		return err;
	if (fstat(fd, &object->status))
		return -errno;
	if (!object_is_native(object->elf))
		return -ENOEXEC;
	if (is_go(object->elf))
		return -ENOTSUP;
	object->plt = (struct plt){ .elf = object->elf, .symbols = object->elf };
	err = fde_index_create(object->elf, &object->fdes);
	err = err ?: symbolizer_open(object->elf, &options, &object->symbolizer);
	return err ?: symbolizer_list(object->symbolizer, &object->symbols);
}

int object_open(int path_fd, int fd, const char *path, struct object **object)
{
	struct object *new = calloc(1, sizeof(*new));

	if (!new)
		return -ENOMEM;
	snprintf(new->path, sizeof(new->path), "%s", path);
	new->path_fd = fcntl(path_fd, F_DUPFD_CLOEXEC, 0);

	int err = new->path_fd < 0 ? -errno : read_object(new, fd);

	if (err)
		object_close(new);
	else
		*object = new;
	return err;
}

void object_close(struct object *object)
{
	if (!object)
		return;
	hashmap_deinit(&object->probe_at);
	vector_deinit(&object->probes);
	hashmap_deinit(&object->open);
	hashmap_deinit(&object->traced);
	vector_deinit(&object->symbols);
	plt_deinit(&object->plt);
	symbolizer_close(object->symbolizer);
	fde_index_destroy(object->fdes);
	elf_file_close(object->elf);
	cleanup_close(&object->path_fd);
	free(object);
}

bool object_function_at(struct object *object, uint64_t address, struct code_range *range)
{
	const struct code_symbol *symbols = object->symbols.items;
	size_t after = bisect(i, object->symbols.count, symbols[i].address > address);
	struct fde fde;

	for (size_t i = after; i-- && symbols[i].address == symbols[after - 1].address;) {
		*range = (struct code_range){ symbols[i].address,
					      symbols[i].address + symbols[i].size };
		if (address < range->end)
			return true;
	}
	if (!fde_index_count(object->fdes) ||
	    !fde_index_read(object->fdes, fde_index_search(object->fdes, address), &fde))
		return false;

	/* A signal trampoline's unwind data starts a byte early. */
	*range = (struct code_range){ fde.start, fde.end };
	return fde.start <= address && address < fde.end && !fde.cie->is_signal_frame;
}

bool object_guess_end(const struct object *object, uint64_t address, struct code_range *range)
{
	uint8_t bytes[MAX_INSTRUCTION_SIZE];
	uint64_t furthest = address;
	struct instruction one;

	for (*range = (struct code_range){ address, address };
	     range->end - address < MAX_GUESSED_SIZE;) {
		if (elf_file_read(object->elf, range->end, bytes, sizeof(bytes)) ||
		    !instruction_decode(bytes, sizeof(bytes), range->end, &one))
			return false;
		range->end += one.size;
		if (one.kind == INSTRUCTION_BRANCH && one.target - address < MAX_GUESSED_SIZE)
			furthest = MAX(furthest, one.target);
		if (range->end > furthest &&
		    (one.kind == INSTRUCTION_JUMP || one.kind == INSTRUCTION_INDIRECT ||
		     one.kind == INSTRUCTION_RETURN))
			return true;
	}
	return false;
}

static bool leads_astray(const struct code *code, const struct instruction *jump)
{
	const struct instruction *all = code->instructions.items;
	size_t found = bisect(i, code->instructions.count, all[i].address >= jump->target);

	if (jump->target <= code->range.start || jump->target >= code->range.end)
		return false;
	return found == code->instructions.count || all[found].address != jump->target;
}

/*
 * Whether code reads from the address that @first computes. If so, it is a table and not a label.
 */
static bool is_read_from(const struct code *code, const struct instruction *first)
{
	size_t left = code->instructions.items + code->instructions.count - first;

	for (const struct instruction *next = first + 1; next < first + MIN(left, MAX_LOOKAHEAD);
	     next++) {
		if (next->pointers & first->results)
			return true;
		if (next->results & first->results ||
		    (next->kind != INSTRUCTION_PLAIN && next->kind != INSTRUCTION_OTHER &&
		     next->kind != INSTRUCTION_BRANCH))
			break;
	}
	return false;
}

/*
 * Whether there is data among the instructions, as hand-written assembly can have. In a function
 * with an indirect jump, an address within it may only be a label.
 */
static bool holds_data(const struct code *code)
{
	bool is_referred_to = false, has_labels = false;

	vector_for_each(instruction, &code->instructions) {
		has_labels |= instruction->kind == INSTRUCTION_INDIRECT;
		if (instruction->data <= code->range.start || instruction->data >= code->range.end)
			continue;
		if (instruction->reads_data || is_read_from(code, instruction))
			return true;

		/*
		 * An instruction that computes its own address, or the next one's, points at no
		 * data.
		 */
		is_referred_to |= instruction->data - instruction->address > instruction->size;
	}
	return is_referred_to && !has_labels;
}

int object_decode(const struct object *object, struct code_range range, struct code *code)
{
	const GElf_Phdr *segment = elf_file_segment_at(object->elf, range.start);
	uint64_t size = range.end - range.start;

	if (!segment || !(segment->p_flags & PF_X) || !size || size > MAX_FUNCTION_SIZE)
		return -EILSEQ;

	AUTO_FREE uint8_t *bytes = malloc(size);
	struct instruction one;

	if (!bytes)
		return -ENOMEM;
	if (elf_file_read(object->elf, range.start, bytes, size))
		return -EILSEQ;
	code->range = range;
	code->instructions.count = 0;
	for (size_t at = 0; at < size; at += one.size) {
		if (!instruction_decode(bytes + at, size - at, range.start + at, &one))
			return -EILSEQ;
		if (vector_push(&code->instructions, one))
			return -ENOMEM;
	}
	vector_for_each(instruction, &code->instructions)
		if (instruction->target && leads_astray(code, instruction))
			return -EILSEQ;
	return holds_data(code) ? -EILSEQ : 0;
}

const struct instruction *code_place_for_probe(const struct code *code, size_t index)
{
	for (; index < code->instructions.count; index++) {
		const struct instruction *instruction = &code->instructions.items[index];

		if (instruction->takes_probe)
			return instruction;
		if (instruction->kind != INSTRUCTION_PLAIN)
			break;
	}
	return NULL;
}

struct trace_probe *object_add_probe(struct object *object, uint64_t address, enum probe_role role)
{
	const struct hashmap_entry *known = hashmap_find(&object->probe_at, address);
	size_t index = known ? known->number : object->probes.count;

	if (!known && (vector_push(&object->probes, (struct object_probe){ .address = address }) ||
		       hashmap_put(&object->probe_at, address, index)))
		return NULL;
	object->probes.items[index].probe.roles |= role;
	return &object->probes.items[index].probe;
}
