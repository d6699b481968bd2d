// SPDX-License-Identifier: BSD-2-Clause
/* All that reads the memory of Erlang's virtual machine. That memory begins with its variables. */
#include <sys/mman.h>

#include "tests/fuzz/steppers.h"
#include "user/runtime/beam/beam_probe.h"

/* Above the numbers that the probe takes for counts. */
#define BASE	  0x100000
#define VARIABLES 32

extern const struct runtime beam_runtime;

/* A process can change after its probe, so any verdict will do. */
FUZZ_IN_PLACE(beam_frames)
{
	AUTO_CLOSE int fd = memfd_create("memory", 0);
	const struct process_memory memory = { fd, .cache = &(struct memory_cache){} };
	struct runtime_facts facts = {};
	struct beam *beam = (void *)&facts;
	uint64_t variables[VARIABLES];

	beam->version = cursor_u8(&input);

	struct unwind_state state = take_state(&input, BASE);

	check(pwrite(fd, input.at, input.left, BASE) == (ssize_t)input.left);
	process_memory_read(&memory, variables, sizeof(variables), BASE);
	if (beam_probe(beam, &memory, variables, VARIABLES, BASE) == PROBE_READABLE)
		check(beam->loop_size && beam->loop >= beam->fragments);
	step_and_name(&beam_runtime, &facts, state, memory, input, BASE);
}
