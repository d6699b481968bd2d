// SPDX-License-Identifier: BSD-2-Clause
/* All that reads a .NET process's memory, its assemblies and their PDBs. */
#include <sys/mman.h>

#include "base/text.h"
#include "tests/fuzz/steppers.h"
#include "user/runtime/dotnet/dotnet_objects.h"
#include "user/runtime/dotnet/il_offset.h"
#include "user/runtime/dotnet/method_name.h"
#include "user/runtime/dotnet/portable_pdb.h"

/* Where dotnet_seeds.py puts these. */
#define RANGE_MAP   0x10
#define CODE_HEADER 0x120
#define CORE_MODULE 0x300

#define IMAGE 0x1000

extern const struct runtime dotnet_runtime;

int fuzz_open_side_file(const char *path);

int fuzz_open_side_file(const char *path)
{
	check(ends_with(path, ".pdb"));
	return -ENOENT;
}

/* A method's row, a place in its code, a PDB, and the assembly. */
FUZZ_IN_PLACE(assembly)
{
	AUTO_CLOSE int fd = memfd_create("memory", 0);
	const struct process_memory memory = { fd, .cache = &(struct memory_cache){} };
	const uint8_t version = cursor_u8(&input);
	const struct pe_image image = { &memory, IMAGE, .is_mapped = version >> 7 };
	const uint32_t row = cursor_unsigned(&input, 2), offset = cursor_unsigned(&input, 2);
	const struct cursor pdb = take_sized(&input);
	struct language_frame function = {};
	struct metadata assembly;
	uint8_t id[PDB_ID_SIZE];

	check(pwrite(fd, input.at, input.left, IMAGE) == (ssize_t)input.left);
	il_offset_in_image(&image, version, row, offset);
	if (metadata_open(&assembly, &memory, pe_image_metadata(&image)) &&
	    method_name_read(&assembly, row, &function) && pe_image_pdb_id(&image, id))
		portable_pdb_find(input_fd(pdb), id, row, offset, &function);
	check(memchr(function.name, 0, MAX_SOURCE_TEXT) &&
	      memchr(function.file, 0, MAX_SOURCE_TEXT));
}

/* The rest of the input is the memory, at address 0. A process can change after its probe. */
FUZZ_IN_PLACE(dotnet_frames)
{
	struct process_memory memory = { .cache = &(struct memory_cache){} };
	struct runtime_facts facts = {};
	struct dotnet *clr = (void *)&facts;

	*clr = (struct dotnet){ RANGE_MAP, .version = cursor_u8(&input) };

	struct unwind_state state = take_state(&input, 0);

	memory.fd = input_fd(input);
	il_offset_in_jit_code(&memory, clr->version, CODE_HEADER, state.pc % 64);
	dotnet_find_offsets(clr, &memory, CORE_MODULE);
	step_and_name(&dotnet_runtime, &facts, state, memory, input, 0);
}
