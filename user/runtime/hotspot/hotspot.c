// SPDX-License-Identifier: BSD-2-Clause
/*
 * HotSpot, the JVM of OpenJDK. Its compiled code keeps frame pointers only under
 * -XX:+PreserveFramePointer, and it writes a perf map either way. So a map vouches for nothing
 * unless that option is on, which the JVM's own table of options shows.
 */
#include "base/text.h"
#include "user/runtime/hotspot/hotspot_tables.h"
#include "user/runtime/runtime.h"

#define LIBRARY "libjvm.so"

enum fact {
	PRESERVES_FRAME_POINTER,
};

static bool matches(const char *path)
{
	return starts_with(base_name(path), LIBRARY);
}

static enum probe_verdict probe_process(const struct elf_file *elf, uint64_t bias,
					const struct process_memory *memory,
					struct runtime_facts *facts)
{
	struct hotspot_tables tables;

	if (!hotspot_tables_find(elf, bias, memory, &tables))
		return PROBE_UNRELATED;

	int value = hotspot_boolean_flag(&tables, "PreserveFramePointer");

	facts->words[PRESERVES_FRAME_POINTER] = value == 1;
	return value < 0 ? PROBE_OTHER_BUILD : PROBE_READABLE;
}

static bool keeps_frame_pointers(const struct runtime_facts *facts)
{
	return facts->words[PRESERVES_FRAME_POINTER];
}

const struct runtime hotspot_runtime = {
	.title = "Java",
	.hint =
		&(const struct unnamed_hint){
			"java", LIBRARY, "Java code",
			"Run java with -XX:+PreserveFramePointer, and `jcmd PID Compiler.perfmap` before the capture ends." },
	.matches = matches,
	.probe_process = probe_process,
	.keeps_frame_pointers = keeps_frame_pointers,
};
