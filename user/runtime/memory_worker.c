// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/memory_worker.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/fs.h"
#include "base/os/capability.h"
#include "base/text.h"
#include "base/util.h"
#include "symbolize/side_file.h"
#include "user/unwind/unwinder.h"

enum {
	OPEN_MEMORY = BROKER_FIRST_FREE_KIND,
	OPEN_FILE,
	OPEN_SIDE_FILE,
};

/* For one snapshot, with the hidden ones. */
#define MAX_STEPS 65536

/* A request, as its worker has it. */
struct reading {
	const struct runtime *runtime;
	const struct memory_request *request;
	struct process_memory memory;
	const void *data; /* what follows the request */
	size_t size;
};

static int open_side_file(const struct memory_request *request, int root, const char *path)
{
	const struct stepper_ops *stepper = registry[request->runtime]->stepper;

	if (!stepper || !stepper->side_file_ending || !ends_with(path, stepper->side_file_ending))
		return -EPERM;
	return side_file_if_readable(open_regular_in(root, path),
				     &(struct stat){ .st_uid = request->uid, .st_gid = -1 });
}

static int serve(void *context, struct broker_message *message)
{
	const struct worker_request *request = context;

	if (!capabilities_confine(true))
		return -errno;
	if (message->kind == OPEN_MEMORY)
		return broker_copy(request->fds[0]);
	if (request->fds[1] <= 0)
		return -ENOENT;
	if (message->kind == OPEN_SIDE_FILE)
		return open_side_file(request->data, request->fds[1], message->text);
	return reopen_regular(request->fds[1]);
}

int memory_worker_open(const char *path)
{
	struct broker_message message = { .kind = OPEN_SIDE_FILE };

	snprintf(message.text, sizeof(message.text), "%s", path);
	return broker_ask(NULL, NULL, &message);
}

static int ask_broker(uint32_t kind)
{
	return broker_ask(NULL, NULL, &(struct broker_message){ .kind = kind });
}

static int append(char_vector *reply, const void *data, size_t size)
{
	return vector_splice(reply, reply->count, 0, (const char *)data, size);
}

static uint64_t count_frees(const struct reading *reading, const struct runtime_facts *facts)
{
	const struct stepper_ops *stepper = reading->runtime->stepper;

	return stepper && stepper->count_frees ?
		       stepper->count_frees(facts, UNCACHED(&reading->memory)) :
		       0;
}

static int begin_reply(char_vector *reply, uint64_t frees)
{
	return append(reply, &frees, sizeof(frees));
}

/* Sets *@bias to how far the file lies above its own addresses. */
static bool find_bias(const struct elf_file *elf, const struct probe_request *code, uint64_t *bias)
{
	vector_for_each(segment, &elf->segments) {
		*bias = code->start - code->offset + segment->p_offset - segment->p_vaddr;
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    segment->p_offset < code->offset + (code->end - code->start) &&
		    code->offset < segment->p_offset + segment->p_filesz)
			return true;
	}
	return false;
}

static int probe(const struct reading *reading, char_vector *reply)
{
	AUTO_CLOSE int fd = ask_broker(OPEN_FILE);
	struct probe_reply found = {};
	struct elf_file *elf;
	uint64_t bias;

	if (fd < 0 || elf_file_open(fd, &elf))
		return 0;
	if (find_bias(elf, reading->data, &bias))
		found.verdict =
			reading->runtime->probe_process(elf, bias, &reading->memory, &found.facts);
	elf_file_close(elf);

	/* A process that has just ended or called exec says nothing about its runtime's build. */
	if (!process_memory_has(&reading->memory,
				((const struct probe_request *)reading->data)->start))
		found.verdict = PROBE_UNRELATED;
	return begin_reply(reply, count_frees(reading, &found.facts)) ?:
		       append(reply, &found, sizeof(found));
}

static int step_snapshot(const struct reading *reading, const struct snapshot_record *snapshot,
			 char_vector *reply)
{
	struct step_reply end = { snapshot->state, .status = STACK_UNFINISHED };
	struct process_memory memory = { reading->memory.fd, snapshot,
					 .cache = reading->memory.cache };
	const struct stepper_ops *stepper = reading->runtime->stepper;
	uint64_t words[MAX_STACK_WORDS];
	size_t count = 0;

	memory.has_slept_on =
		stepper->has_own_stacks && snapshot->sleeper &&
		process_memory_has_stayed(&memory, snapshot->address, snapshot->state.regs[ABI_SP]);
	if (end.state.is_in_doubt &&
	    !abi_ends_with_call(process_memory_word(&memory, end.state.pc - sizeof(uint64_t)))) {
		end.status = STACK_INCOMPLETE;
		end.has_moved = true;
	}
	for (size_t steps = 0;
	     end.status == STACK_UNFINISHED && count < ARRAY_SIZE(words) && steps < MAX_STEPS;
	     steps++) {
		struct runtime_step step = {};

		end.state.is_guess = false;
		if (!stepper->step(&reading->request->facts, &end.state, &memory, &step))
			break;
		end.status = step.status;
		end.has_moved |= step.is_hidden;
		if (step.is_hidden && !stepper->has_own_stacks)
			break;
		if (step.is_hidden)
			continue;
		words[count++] = frame_of_runtime(reading->request->runtime, step.frame.position) |
				 FRAME_GUESSED * end.state.is_guess;
		words[count++] = step.frame.id;
	}

	const struct free_count before = reading->request->frees;
	bool may_have_freed = count_frees(reading, &reading->request->facts) != before.value ||
			      snapshot->time < before.since;

	/* The steps may then have read the wrong functions, so one [unknown] ends the stack. */
	if (count && may_have_freed &&
	    !process_memory_has_stayed(&memory, snapshot->state.regs[ABI_SP], UINT64_MAX)) {
		end.status = STACK_INCOMPLETE;
		words[0] = frame_of_runtime(reading->request->runtime, 0);
		words[1] = 0;
		count = 2;
	}

	uint64_t length = sizeof(end) / sizeof(*words) + count;

	return append(reply, &length, sizeof(length))	?:
		       append(reply, &end, sizeof(end)) ?:
		       append(reply, words, count * sizeof(*words));
}

static int step(const struct reading *reading, char_vector *reply)
{
	const char *at = reading->data, *end = at + reading->size;
	int err = begin_reply(reply, count_frees(reading, &reading->request->facts));

	while (!err && at < end) {
		const struct snapshot_record *snapshot = (const void *)at;

		err = step_snapshot(reading, snapshot, reply);
		at += padded_snapshot_size(snapshot);
	}
	return err;
}

static size_t name_frame(const struct reading *reading, struct runtime_frame frame,
			 struct language_frame *functions)
{
	if (frame.id || frame.position != STUB_FRAME.position)
		return reading->runtime->stepper->name(&reading->request->facts, &reading->memory,
						       frame, functions);
	*functions = (struct language_frame){ .name = "[stub]" };
	return 1;
}

static int name(const struct reading *reading, char_vector *reply)
{
	static struct language_frame functions[MAX_INLINED_FUNCTIONS];
	const struct runtime_frame *frames = reading->data;
	char packed[sizeof(*functions)];
	int err = begin_reply(reply, count_frees(reading, &reading->request->facts));

	for (size_t i = 0; !err && i < reading->size / sizeof(*frames); i++) {
		uint8_t count = name_frame(reading, frames[i], functions);

		err = append(reply, &count, sizeof(count));
		for (size_t j = 0; !err && j < count; j++)
			err = append(reply, packed, language_frame_pack(&functions[j], packed));
	}
	return err;
}

struct sleeper sleeper_of(const struct snapshot_record *snapshot, uint64_t loop)
{
	/* Above the outermost frame, other threads write to this one's data. */
	uint64_t size = MIN(snapshot->state.regs[ABI_SP] - snapshot->address,
			    MIN(snapshot->size, SNAPSHOT_INNER_SIZE));

	return (struct sleeper){ { loop, snapshot->sleeper, .may_use_globals = true,
				   .sp = snapshot->address },
				 snapshot->address,
				 size,
				 XXH3_64bits(snapshot->stack, size) };
}

static bool sleeps_on(const struct sleeper *sleeper, const struct process_memory *memory)
{
	static uint8_t stack[SNAPSHOT_INNER_SIZE];

	return sleeper->size && sleeper->size <= sizeof(stack) &&
	       process_memory_read(UNCACHED(memory), stack, sleeper->size, sleeper->address) &&
	       XXH3_64bits(stack, sleeper->size) == sleeper->hash;
}

static int copy_interpreted(const struct reading *reading, char_vector *reply)
{
	static struct interpreted_copy copy;
	const struct sleeper *sleepers = reading->data;
	int err = begin_reply(reply, reading->request->frees.value);

	for (size_t i = 0; !err && i < reading->size / sizeof(*sleepers); i++) {
		AUTO_VECTOR char_vector message = {};

		interpreted_copy_clear(&copy);
		reading->runtime->interpreter->read(&reading->request->facts, &reading->memory,
						    &sleepers[i].place, &copy);
		if (sleeps_on(&sleepers[i], &reading->memory))
			err = interpreted_copy_write(&copy, &message);

		uint64_t words = message.count / sizeof(words);

		err = err ?: append(reply, &words, sizeof(words));
		err = err ?: append(reply, message.items, message.count);
	}
	return err;
}

/* All of a worker's requests are about one process, so it keeps that one's memory open. */
static int open_memory(const struct worker_request *order)
{
	static int fd = -1;

	if (!order->skips_broker) {
		cleanup_close(&fd);
		fd = ask_broker(OPEN_MEMORY);
	}
	return fd;
}

/* An empty reply, or none, says that the process could not be read. */
static int work(struct worker_request *order, char_vector *reply)
{
	const struct memory_request *request = order->data;
	int fd = open_memory(order);
	struct reading reading = { registry[request->runtime],
				   request,
				   { fd, .cache = &(struct memory_cache){} },
				   request + 1,
				   order->size - sizeof(*request) };

	if (fd < 0)
		return fd;
	if (request->kind == MEMORY_PROBE)
		return probe(&reading, reply);
	if (request->kind == MEMORY_INTERPRETED)
		return copy_interpreted(&reading, reply);
	if (request->kind == MEMORY_STEP)
		return step(&reading, reply);
	return reading.runtime->stepper->name ? name(&reading, reply) : 0;
}

#define MAX_NAMES_SIZE \
	(MAX_FRAMES_PER_REQUEST * (1 + MAX_INLINED_FUNCTIONS * sizeof(struct language_frame)))
#define MAX_COPIES_SIZE              \
	(MAX_SNAPSHOTS_PER_REQUEST * \
	 (sizeof(uint64_t) + sizeof(struct interpreted_stack) + MAX_COPIED_CODE))

const struct worker_type memory_worker = {
	.work = work,
	.broker = serve,
	.max_reply = sizeof(uint64_t) + MAX(MAX_NAMES_SIZE, MAX_COPIES_SIZE),
	.max_idle = 8,
	.keeps_priority = true, /* a process can be read only while it lives */
};
