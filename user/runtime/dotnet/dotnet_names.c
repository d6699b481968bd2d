// SPDX-License-Identifier: BSD-2-Clause
/*
 * A frame's code leads to a method, which is a row in the tables of an assembly. The assembly is
 * read in the process's memory, so the name is right even if the file has been replaced, or never
 * was one.
 */
#include "user/runtime/dotnet/dotnet_names.h"

#include "base/text.h"
#include "base/util.h"
#include "user/runtime/dotnet/dotnet_objects.h"
#include "user/runtime/dotnet/il_offset.h"
#include "user/runtime/dotnet/method_name.h"
#include "user/runtime/dotnet/portable_pdb.h"
#include "user/runtime/memory_worker.h"

static int open_pdb(const struct dotnet *clr, const struct process_memory *memory, uint64_t module)
{
	char path[PATH_MAX + sizeof(PDB_ENDING)];

	dotnet_path_of(clr, memory, module, path);

	char *ending = strrchr(base_name(path), '.');

	if (!ending)
		return -ENOENT;
	stpcpy(ending, PDB_ENDING);
	return memory_worker_open(path);
}

static uint32_t il_offset_of(const struct dotnet_code *code, const struct process_memory *memory,
			     uint64_t address)
{
	const struct pe_image image = { memory, code->section.start, .is_mapped = true };
	uint32_t offset = address - code->section.start - code->start;

	if (code->header)
		return il_offset_in_jit_code(memory, code->clr.version, code->header, offset);
	return il_offset_in_image(&image, code->clr.version, code->index, offset);
}

static bool name_in_assembly(const struct dotnet_code *code, const struct process_memory *memory,
			     uint64_t method, uint64_t address, struct language_frame *function)
{
	/* The ids of PDBs that were not there. The framework's own never are. */
	static uint8_t missing[UINT8_MAX + 1][PDB_ID_SIZE];
	uint32_t row;
	uint64_t module = dotnet_module_of(&code->clr, memory, method, &row);
	uint8_t id[PDB_ID_SIZE];
	struct metadata assembly;
	struct pe_image image;

	if (!dotnet_image_of(&code->clr, memory, module, &image) ||
	    !metadata_open(&assembly, memory, pe_image_metadata(&image)) ||
	    !method_name_read(&assembly, row, function))
		return false;
	if (!pe_image_pdb_id(&image, id) || !memcmp(missing[id[0]], id, sizeof(id)))
		return true;

	AUTO_CLOSE int pdb = open_pdb(&code->clr, memory, module);

	if (pdb < 0 ||
	    !portable_pdb_find(pdb, id, row, il_offset_of(code, memory, address), function))
		memcpy(missing[id[0]], id, sizeof(id));
	return true;
}

static bool find_code(struct dotnet_code *code, const struct process_memory *memory,
		      struct runtime_frame frame)
{
	code->reader = runtime_reader(memory);
	return dotnet_find_code(code, frame.id) && dotnet_stamp(code) == frame.position;
}

size_t dotnet_name(const struct runtime_facts *facts, const struct process_memory *memory,
		   struct runtime_frame frame,
		   struct language_frame functions[MAX_INLINED_FUNCTIONS])
{
	struct dotnet_code code = { .clr = *dotnet_of(facts) };
	struct language_frame *function = functions;
	struct dotnet_method head;

	function->line = function->first_line = 0;
	*function->file = '\0';

	/* The cache may be from before this code was made. */
	if (frame.position)
		process_memory_forget(memory);

	uint64_t method = find_code(&code, memory, frame) ? dotnet_method_of(&code, memory) : 0;

	if (!method || !process_memory_read(memory, &head, sizeof(head), method))
		return 0;
	if (dotnet_is_dynamic(head)) {
		process_memory_string(
			memory, function->name, sizeof(function->name),
			process_memory_word(memory, dotnet_dynamic_name(&code.clr, method)));
		stpcpy(function->file, "[dynamic]");
	} else if (!name_in_assembly(&code, memory, method, frame.id, function)) {
		return 0;
	}

	/* If the process has ended meanwhile, some of the reads have given nothing. */
	return *function->name && (frame.position ? find_code(&code, UNCACHED(memory), frame) :
						    process_memory_has(memory, method));
}
