// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * Follows each thread's calls of the traced functions on a stack of its own.
 *
 * There are no return probes. Those replace the return address, which ends a program that throws
 * an exception through it or switches stacks. Plain probes sit on the instructions by which a call
 * can end instead, and change nothing that the program depends on.
 *
 * No probe says which call it ends. The stack pointer does: a call is over once that is back where
 * it was on entry. So a longjmp or an exception, which pass no return, are made up for by the next
 * probe, and a return from a call whose start was never seen ends nothing.
 */
#include "bpf/lib/probe_site.bpf.h"
#include "bpf/lib/process_name.bpf.h"
#include "bpf/trace/call_stats.bpf.h"
#include "bpf/trace/trace_arch.bpf.h"
#include "vmlinux/signals.h"

/* This needs the config. */
#include "bpf/lib/lineage.bpf.h"

/* A position is a stack pointer, ordered so that a signal's own stack is below the usual one. */
#define ON_USUAL_STACK (1ULL << 63)

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* Too large for the BPF stack. */
struct trace_thread blank_thread;

/* One hit of a probe. */
struct hit {
	struct clock_reading now;
	uint64_t position;
};

static inline uint64_t position_of(uint64_t sp)
{
	struct task_struct___signals *task = (void *)bpf_get_current_task_btf();
	uint64_t size = task->sas_ss_size;

	return size && sp - task->sas_ss_sp <= size ? sp : sp | ON_USUAL_STACK;
}

static inline struct trace_frame *innermost(struct trace_thread *thread)
{
	uint64_t depth = thread->depth;

	return depth ? &thread->frames[BOUNDED(depth - 1, TRACE_MAX_DEPTH - 1)] : NULL;
}

/* The frame of the function that is running, if that has just been entered or is about to leave. */
static inline struct trace_frame *frame_at(struct trace_thread *thread, const struct hit *hit)
{
	struct trace_frame *frame = innermost(thread);

	return frame && frame->position == hit->position ? frame : NULL;
}

/* Time goes to whichever call is innermost, which makes it self time. */
static inline void book_time(struct trace_thread *thread, uint64_t now)
{
	struct trace_frame *frame = innermost(thread);
	uint64_t time = unbooked_time(thread, switches.cleared_at, now);

	if (!time)
		return;
	thread->booked = now;
	if (frame)
		book(&thread->task, frame->chain, frame->function, 0, time);
}

/* What a hit says about the calls on the stack. Those further down than it are over in any case. */
enum evidence {
	IT_GOES_ON,   /* a call at this position is the one that is running */
	IT_IS_OVER,   /* it has ended */
	ANOTHER_CALL, /* it has ended, unless it has jumped here */
};

static inline bool is_over(const struct trace_frame *frame, uint64_t position, uint32_t evidence)
{
	if (frame->position < position)
		return true;
	if (frame->position == position)
		return evidence == IT_IS_OVER || (evidence == ANOTHER_CALL && !frame->jump);
	return evidence == ANOTHER_CALL &&
	       arch_call_is_gone(frame->position & ~ON_USUAL_STACK, frame->return_address);
}

/* Returns whether it has ended one. */
GLOBAL int end_one_call(struct trace_thread *thread, struct hit *hit, uint32_t evidence)
{
	struct trace_frame *frame = thread ? innermost(thread) : NULL;

	if (!frame || !hit || !is_over(frame, hit->position, evidence))
		return false;
	thread->depth--;
	if (hit->now.clock_runs && frame->start >= switches.unbroken_since &&
	    frame->start > thread->forked && hit->now.time >= frame->start)
		book_length(frame->function, hit->now.time - frame->start);
	return true;
}

GLOBAL int end_calls(struct trace_thread *thread, struct hit *hit, uint32_t evidence)
{
	for (int i = 0; i < TRACE_MAX_DEPTH; i++)
		if (!end_one_call(thread, hit, evidence))
			break;
	return 0;
}

/* Notes a jump that is about to be made, or with 0 that it has not been. */
static inline void note_jump(struct trace_thread *thread, const struct hit *hit, uint32_t jump)
{
	struct trace_frame *frame = frame_at(thread, hit);

	if (frame)
		frame->jump = jump;
	else
		thread->stray_loop = jump == PROBE_LOOP ? hit->position : 0;
}

/* Whether this entry is only another round of a loop. Forgets the jump that led to it. */
static inline bool take_jump(struct trace_thread *thread, const struct hit *hit)
{
	struct trace_frame *frame = frame_at(thread, hit);
	bool is_loop = frame ? frame->jump == PROBE_LOOP : thread->stray_loop == hit->position;

	if (frame || is_loop)
		note_jump(thread, hit, 0);
	return is_loop;
}

static inline void name_thread(struct trace_task *names)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	read_comm(names->process, BPF_CORE_READ(task, group_leader));
	rename_main_thread(names->process, task);
	bpf_get_current_comm(names->thread, sizeof(names->thread));
}

GLOBAL int begin_call(struct trace_thread *thread, struct hit *hit, uint32_t function,
		      uint64_t return_address)
{
	if (!thread || !hit)
		return 0;
	end_calls(thread, hit, ANOTHER_CALL);
	if (take_jump(thread, hit))
		return 0;

	struct trace_frame *caller = innermost(thread);
	uint64_t depth = BOUNDED(thread->depth, TRACE_MAX_DEPTH);
	uint64_t above = caller ? caller->chain : CHAIN_TOP;
	uint64_t chain = extend_chain(depth < TRACE_MAX_DEPTH ? above : CHAIN_TRUNCATED, function);

	name_thread(&thread->task);
	book_paths(thread, bpf_get_current_task());
	if (switches.counting)
		book(&thread->task, chain, function, 1, 0);
	depth = BOUNDED(depth, TRACE_MAX_DEPTH);
	if (depth >= TRACE_MAX_DEPTH)
		return 0;
	thread->frames[depth] = (struct trace_frame){
		.position = hit->position,
		.return_address = return_address,
		.chain = chain,
		.start = hit->now.clock_runs ? hit->now.time : 0,
		.function = function,
	};
	thread->depth = depth + 1;
	return 0;
}

/*
 * A tail call to @target, which is 0 if it is not known. The caller lasts until the callee returns,
 * provided that some probe will see that.
 */
GLOBAL int leave_call(struct trace_thread *thread, struct hit *hit, uint64_t target)
{
	struct trace_frame *frame = thread && hit ? frame_at(thread, hit) : NULL;

	if (!frame)
		return 0;
	if (has_probe(frame->return_address) || (target && has_probe(target))) {
		frame->jump = PROBE_TAIL;
		return 0;
	}
	book_cut_short(frame->function);
	return end_calls(thread, hit, IT_IS_OVER);
}

static inline uint64_t register_value(const struct cpu_regs *regs, uint8_t slot)
{
	uint64_t value = 0;

	if (slot != NO_REGISTER)
		bpf_probe_read_kernel(&value, sizeof(value), (const uint64_t *)regs + slot);
	return value;
}

static inline uint64_t jump_target(const struct cpu_regs *regs, const struct jump_operand *operand)
{
	uint64_t value = register_value(regs, operand->base) +
			 register_value(regs, operand->index) * operand->scale +
			 (int64_t)operand->displacement;

	return operand->in_memory ? user_word(value) : value;
}

static inline bool span_has(const struct code_span *span, uint64_t distance)
{
	return distance - (int64_t)span->start < span->size;
}

static __always_inline void follow_jump(struct trace_thread *thread, struct hit *hit,
					const struct trace_probe *probe,
					const struct cpu_regs *regs)
{
	uint64_t target = jump_target(regs, &probe->operand);
	uint64_t distance = target - arch_pc(regs);

	/* A pointer can lead to a function's start, but no case of a switch does. */
	if (distance == (uint64_t)probe->hot.start ||
	    (!span_has(&probe->hot, distance) && !span_has(&probe->cold, distance)))
		leave_call(thread, hit, target);
}

DEFINE_MAP(chosen_pids, HASH, uint32_t, uint32_t, SIZED_BY_LOADER, 0);

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(uint32_t));
	__uint(max_entries, 1);
} chosen_cgroup SEC(".maps");

static inline bool is_target(struct task_struct *task)
{
	if (config.ancestor)
		return descends_from_command(bpf_get_current_task());
	if (config.by_cgroup)
		return bpf_current_task_under_cgroup(&chosen_cgroup, 0) == 1;

	uint32_t pid = task_pid(task);

	/* A process that started after we did has only inherited the number. */
	return bpf_map_lookup_elem(&chosen_pids, &pid) &&
	       task->group_leader->start_time <= config.started;
}

/* Gives @task a copy of @model. Returns NULL if there is no room. */
static inline struct trace_thread *add_thread(uint64_t task, const struct trace_thread *model)
{
	bpf_map_update_elem(&threads, &task, model, BPF_NOEXIST);

	struct trace_thread *thread = bpf_map_lookup_elem(&threads, &task);

	if (thread) {
		thread->task.pid = task_pid((void *)task);
		thread->task.tid = task_tid(task);
		book_paths(thread, task);
	}
	return thread;
}

static __always_inline struct trace_thread *current_thread(const struct trace_probe *probe)
{
	uint64_t task = bpf_get_current_task();
	struct trace_thread *thread = bpf_map_lookup_elem(&threads, &task);

	if (thread || !(probe->roles & (PROBE_ENTRY | PROBE_LOOP)) ||
	    !is_target(bpf_get_current_task_btf()))
		return thread;
	thread = add_thread(task, &blank_thread);
	if (!thread && probe->roles & PROBE_ENTRY && switches.counting)
		book_lost(probe->function, 1, 0);
	return thread;
}

SEC("uprobe")
int stacktap_probe(struct cpu_regs *regs)
{
	uint32_t index = probe_index(regs);
	const struct trace_probe *probe = bpf_map_lookup_elem(&probes, &index);
	struct trace_thread *thread = probe ? current_thread(probe) : NULL;

	if (!thread)
		return 0;

	struct hit hit = { read_clock(), position_of(arch_sp(regs)) };

	book_time(thread, hit.now.time);
	end_calls(thread, &hit, probe->roles & PROBE_RESUME ? IT_IS_OVER : IT_GOES_ON);
	if (probe->roles & PROBE_STAY)
		note_jump(thread, &hit, 0);
	if (probe->roles & PROBE_ENTRY)
		begin_call(thread, &hit, probe->function, arch_return_address(regs));
	if (probe->roles & (PROBE_LOOP | PROBE_TAIL))
		note_jump(thread, &hit, probe->roles & (PROBE_LOOP | PROBE_TAIL));
	if (probe->roles & PROBE_LEAVE)
		leave_call(thread, &hit, 0);
	if (probe->roles & PROBE_INDIRECT)
		follow_jump(thread, &hit, probe, regs);
	if (probe->roles & PROBE_RETURN)
		end_calls(thread, &hit, IT_IS_OVER);
	return 0;
}

/* A new process goes on inside its parent's calls. A new thread starts outside any. */
SEC("tp_btf/sched_process_fork")
int stacktap_fork(uint64_t *arguments)
{
	uint64_t parent = bpf_get_current_task(), child = 0;
	struct trace_thread *thread = bpf_map_lookup_elem(&threads, &parent);

	if (!thread || !thread->depth)
		return 0;

	/* Read this way, it is a number and no longer a pointer to the verifier. */
	bpf_probe_read_kernel(&child, sizeof(child), &arguments[1]);

	struct task_struct *task = (void *)child;

	thread = BPF_CORE_READ(task, group_leader) == task ? add_thread(child, thread) : NULL;
	if (thread)
		thread->booked = thread->forked = read_clock().time;
	return 0;
}

static inline int end_thread(void)
{
	uint64_t task = bpf_get_current_task();
	struct trace_thread *thread = bpf_map_lookup_elem(&threads, &task);

	if (!thread)
		return 0;

	struct hit hit = { read_clock(), UINT64_MAX };

	book_time(thread, hit.now.time);
	end_calls(thread, &hit, IT_IS_OVER);
	bpf_map_delete_elem(&threads, &task);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int stacktap_exec(void)
{
	return end_thread();
}

SEC("tp_btf/sched_process_exit")
int stacktap_exit(void)
{
	return end_thread();
}
