// SPDX-License-Identifier: BSD-2-Clause
/*
 * cpython FILE: prints what stacktap makes of an interpreter, as lines of "NAME VALUE".
 * cpython -l MINOR: for each "FIRST_LINE POSITION TABLE_IN_HEX" on stdin, prints the line.
 */
#include <inttypes.h>

#include "base/fs.h"
#include "base/util.h"
#include "user/runtime/cpython/cpython_code.h"
#include "user/runtime/cpython/cpython_file.h"

#define SHOW(object, field) printf(#field " %" PRIu64 "\n", (uint64_t)(object)->field)

static void show_layout(const struct cpython_layout *layout)
{
	SHOW(layout, runtime_interpreters);
	SHOW(layout, interpreter_next);
	SHOW(layout, interpreter_threads);
	SHOW(layout, thread_next);
	SHOW(layout, thread_id);
	SHOW(layout, thread_frame);
	SHOW(layout, cframe_frame);
	SHOW(layout, frame_previous);
	SHOW(layout, frame_code);
	SHOW(layout, frame_position);
	SHOW(layout, frame_is_entry);
	SHOW(layout, frame_owner);
	SHOW(layout, code_name);
	SHOW(layout, code_file);
	SHOW(layout, code_first_line);
	SHOW(layout, code_table);
	SHOW(layout, code_bytecode);
	SHOW(layout, ascii_data);
	SHOW(layout, compact_data);
	SHOW(layout, thread_base);
	SHOW(layout, frame_copy);
	SHOW(layout, code_copies);
	SHOW(layout, object_type);
	SHOW(layout, string_kind_bit);
	printf("object_size %d\n", layout->object_type + CPYTHON_OBJECT_SIZE);
	printf("string_length %d\n", layout->object_type + CPYTHON_OBJECT_SIZE);
	printf("string_state %d\n", layout->object_type + CPYTHON_STRING_STATE);
	printf("bytes_data %d\n", layout->object_type + CPYTHON_BYTES_DATA);
}

static int inspect(const char *path)
{
	AUTO_CLOSE int fd = open_regular(path);
	struct cpython_file file = {};
	struct unwind_data *functions;
	struct elf_file *elf;

	if (elf_file_open(fd, &elf) || unwind_data_open(elf, &functions))
		return EXIT_FAILURE;
	cpython_file_inspect(elf, functions, &file);
	SHOW(&file.build, minor);
	SHOW(&file, loop[0].size);
	SHOW(&file, loop[1].size);
	show_layout(&file.build.layout);
	unwind_data_close(functions);
	elf_file_close(elf);
	return file.verdict == PROBE_READABLE ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int find_lines(uint32_t minor)
{
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	while (getline(&line, &capacity, stdin) > 0) {
		char *at = line;
		int32_t first = (int32_t)strtol(at, &at, 10);
		int32_t position = (int32_t)strtol(at, &at, 10);
		size_t size = strlen(++at) / 2;
		AUTO_FREE uint8_t *table = malloc(size ?: 1);

		for (size_t i = 0; table && i < size; i++)
			table[i] = strtoul((char[]){ at[2 * i], at[2 * i + 1], 0 }, NULL, 16);
		printf("%" PRId64 "\n",
		       cpython_line(minor, cursor_over(table, size), first, position));
	}
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	if (argc == 3)
		return find_lines(strtoul(argv[2], NULL, 10));
	return argc == 2 ? inspect(argv[1]) : EXIT_FAILURE;
}
