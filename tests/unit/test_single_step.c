// SPDX-License-Identifier: BSD-2-Clause
/*
 * Steps a real program through its whole life, and unwinds it at every instruction. The right
 * answer comes from watching its calls and returns. The programs are in the environment, one to a
 * line.
 */
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/hashmap.h"
#include "tests/unit/unwind_fixture.h"
#include "user/capture/unwinding/snapshot.h"
#include "user/unwind/unwinder.h"

/* On arm64 without atomic instructions, a lock can never be taken one step at a time. */
#define MAX_STEPS 200000

/* Most of the steps are the loader's, in the same few loops. */
#define CHECKS_PER_ADDRESS 3

#define STACK_SIZE (SNAPSHOT_MAX_BLOCKS * SNAPSHOT_BLOCK_SIZE)

struct call {
	uint64_t to, sp; /* where it will return to, and sp as its callee found it */
};

struct tracee {
	pid_t pid;
	struct snapshot_tools tools;
	struct runtimes runtimes; /* which find nothing in these programs */
	struct test_arena tables;
	struct snapshot_record *snapshot;
	VECTOR(struct call) returns; /* outermost first */
	struct hashmap checks;	     /* by address */
	uint64_t time, checked, mistakes;
	uint64_t admitted; /* stacks that say that they are not whole */
};

static void read_registers(pid_t pid, struct unwind_state *state)
{
	struct user_regs_struct r;

	require(!ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &(struct iovec){ &r, sizeof(r) }));
#ifdef __x86_64__
	const uint64_t dwarf[] = { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp,
				   r.r8,  r.r9,	 r.r10, r.r11, r.r12, r.r13, r.r14, r.r15 };

	memcpy(state->regs, dwarf, sizeof(dwarf));
	state->pc = r.rip;
#else
	memcpy(state->regs, r.regs, sizeof(r.regs));
	state->regs[ABI_SP] = r.sp;
	state->pc = r.pc;
#endif
}

/* Where a function that has just been entered will return to. */
static uint64_t return_address(pid_t pid, const struct unwind_state *state)
{
#ifdef __x86_64__
	return ptrace(PTRACE_PEEKDATA, pid, state->regs[ABI_SP], 0);
#else
	(void)pid;
	return state->regs[30];
#endif
}

static bool was_call(pid_t pid, const struct unwind_state *before, const struct unwind_state *after)
{
#ifdef __x86_64__
	if (after->regs[ABI_SP] != before->regs[ABI_SP] - 8)
		return false;

	uint64_t to = return_address(pid, after);

	return to - before->pc - 2 <= 6 && to != after->pc;
#else
	return return_address(pid, after) == before->pc + 4 && after->pc != before->pc + 4;
#endif
}

static uint64_t frame_at(struct tracee *tracee, uint64_t address)
{
	const struct mapping *mapping;

	require(!processes_find(tracee->tools.processes, tracee->pid, tracee->pid, address,
				&mapping));
	require(mapping);
	return frame_in_file(mapping->backing->inode ? mapping->backing->file : FILE_VDSO,
			     address - mapping->start + mapping->offset);
}

static int ignore_probes(void *context, uint32_t file, const char *path,
			 const struct file_probes *probes)
{
	(void)context;
	(void)file;
	(void)path;
	(void)probes;
	return 0;
}

static int keep_stack(void *context, const struct raw_sample *sample)
{
	struct user_stack *stack = context;

	stack->depth = sample->user_depth;
	stack->status = sample->status;
	memcpy(stack->frames, sample->user_frames, stack->depth * sizeof(*stack->frames));
	return 0;
}

static void check_stack(struct tracee *tracee)
{
	struct snapshot_record *snapshot = tracee->snapshot;
	static const struct task_record task;
	struct user_stack stack = {};
	uint32_t file;

	snapshot->address = snapshot->state.regs[ABI_SP] - 128;
	snapshot->size = snapshot->state.stack_top - snapshot->address;
	require(snapshot->size <= STACK_SIZE);
	require(process_vm_readv(tracee->pid, &(struct iovec){ snapshot->stack, snapshot->size }, 1,
				 &(struct iovec){ (void *)snapshot->address, snapshot->size }, 1,
				 0) == (ssize_t)snapshot->size);

	/* Nothing tells us of new mappings here, so have them read again. */
	snapshot->time = tracee->time += UINT32_MAX;
	processes_doubt(tracee->tools.processes, tracee->pid);
	tracee->tools.context = &stack;
	require(!snapshots_add(&tracee->tools, snapshot, &(struct raw_sample){ .task = &task },
			       &file));
	require(!snapshots_flush(&tracee->tools, UINT64_MAX));
	tracee->tools.context = NULL;

	bool is_whole = stack.status == STACK_WHOLE;

	for (size_t i = 0; i + 1 < stack.depth; i++)
		is_whole &= !(stack.frames[i] & FRAME_GUESSED);
	tracee->checked++;
	tracee->admitted += !is_whole;

	bool right = stack.depth == tracee->returns.count + 1;

	/* A frame is in the call, unless it was interrupted or is a trampoline. */
	for (size_t i = 1; right && i < stack.depth; i++)
		right = frame_at(tracee, tracee->returns.items[tracee->returns.count - i].to) -
				(stack.frames[i] & ~FRAME_GUESSED) <=
			1;
	if (right || !is_whole)
		return;

	struct file_ref leaf;

	files_get(tracee->tools.files, frame_file(stack.frames[0]), &leaf);
	tracee->mistakes++;
	print_error("at %s+%#lx: status %d with %u frames, for %zu\n", leaf.path,
		    frame_offset(stack.frames[0]), stack.status, stack.depth,
		    tracee->returns.count + 1);
}

/* Returns false when the program has ended. */
static bool step(struct tracee *tracee)
{
	struct unwind_state *state = &tracee->snapshot->state, before = *state;
	int status;

	require(!ptrace(PTRACE_SINGLESTEP, tracee->pid, 0, 0) &&
		waitpid(tracee->pid, &status, 0) > 0);
	if (!WIFSTOPPED(status))
		return false;
	read_registers(tracee->pid, state);

	bool entered = WSTOPSIG(status) == SIGUSR1;

	if (entered) {
		require(!vector_push(&tracee->returns,
				     (struct call){ state->pc, state->regs[ABI_SP] }));
		require(!ptrace(PTRACE_SINGLESTEP, tracee->pid, 0, SIGUSR1) &&
			waitpid(tracee->pid, &status, 0) > 0);
		read_registers(tracee->pid, state);
	}
	if (entered || was_call(tracee->pid, &before, state))
		require(!vector_push(
			&tracee->returns,
			(struct call){ return_address(tracee->pid, state), state->regs[ABI_SP] }));
	else if (tracee->returns.count &&
		 state->pc == tracee->returns.items[tracee->returns.count - 1].to)
		tracee->returns.count--;

	/* musl's loader does not return, but resets sp and jumps to the program. */
	if (state->regs[ABI_SP] == state->stack_top && tracee->returns.count &&
	    tracee->returns.items[tracee->returns.count - 1].sp + 8 < state->stack_top)
		tracee->returns.count = 0;
	return true;
}

static int no_events(void *context)
{
	(void)context;
	return 0;
}

static void start(struct tracee *tracee, const char *program)
{
	*tracee = (struct tracee){ .pid = fork() };
	if (!tracee->pid) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		_exit(execle(program, program, NULL, (char *[]){ NULL }));
	}
	require(waitpid(tracee->pid, NULL, 0) > 0);
	require(!ptrace(PTRACE_SETOPTIONS, tracee->pid, 0, PTRACE_O_EXITKILL));

	test_arena_init(&tracee->tables);
	tracee->tools = (struct snapshot_tools){
		.processes = processes_create(no_events, NULL),
		.files = files_create(16),
		.arena = tracee->tables.arena,
		.on_sample = keep_stack,
	};
	tracee->tools.reader = table_builder_create(tracee->tools.files, ignore_probes, NULL);
	tracee->tools.runtimes = &tracee->runtimes;
	tracee->snapshot = calloc(1, sizeof(*tracee->snapshot) + STACK_SIZE);
	require(tracee->snapshot);
	tracee->snapshot->pid = tracee->snapshot->tid = tracee->pid;
	tracee->snapshot->state = (struct unwind_state){ .known = UINT32_MAX, .pc_is_exact = true };
	read_registers(tracee->pid, &tracee->snapshot->state);
	tracee->snapshot->state.stack_top = tracee->snapshot->state.regs[ABI_SP];
}

/* Returns the percentage of its stacks that were not whole. All the others must be right. */
static double follow(const char *program)
{
	struct tracee tracee;
	int steps = 0;

	start(&tracee, program);
	do {
		uint64_t pc = tracee.snapshot->state.pc;
		const struct hashmap_entry *entry = hashmap_find(&tracee.checks, pc);
		uint64_t checks = entry ? entry->number : 0;

		if (checks < CHECKS_PER_ADDRESS) {
			check_stack(&tracee);
			require(!hashmap_put(&tracee.checks, pc, checks + 1));
		}
	} while (++steps < MAX_STEPS && step(&tracee));
	print_message("%s: %d steps, %zu addresses, %lu of %lu stacks not whole\n", program, steps,
		      tracee.checks.count, tracee.admitted, tracee.checked);
	assert_true(tracee.checks.count > 1000);
	assert_int_equal(tracee.mistakes, 0);

	hashmap_deinit(&tracee.checks);
	vector_deinit(&tracee.returns);
	free(tracee.snapshot);
	snapshots_deinit(&tracee.tools);
	table_builder_destroy(tracee.tools.reader);
	files_destroy(tracee.tools.files);
	processes_destroy(tracee.tools.processes);
	test_arena_deinit(&tracee.tables);
	return percent(tracee.admitted, tracee.checked);
}

TEST(every_instruction_unwinds_to_the_calls_that_led_there)
{
	char *programs = getenv("PROGRAMS");

	require(programs);
	for (const char *program; (program = strsep(&programs, "\n"));)
		assert_true(follow(program) == 0);
}

TEST(libraries_without_unwind_data_give_right_stacks_and_nearly_all_are_whole)
{
	char *programs = getenv("PROGRAMS_WITH_BARE_LIBRARIES");

	require(programs);
	for (const char *program; (program = strsep(&programs, "\n"));)
		assert_true(follow(program) < 1);
}

RUN_TESTS(T(every_instruction_unwinds_to_the_calls_that_led_there),
	  T(libraries_without_unwind_data_give_right_stacks_and_nearly_all_are_whole))
