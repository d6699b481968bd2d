// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/jit/jit_namer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"

/* For one process. The memory is for its frames, and has nothing to do with its files. */
#define STALL_TIMEOUT (2 * NSEC_PER_SEC)
#define MAX_TIME      (120 * NSEC_PER_SEC)
#define MAX_MEMORY    (1024 * MIB)

/* A worker blocked for longer than a disk takes is left to wait, and the next one begun. */
#define MAX_HOLD_UP (50 * NSEC_PER_MSEC)

void jit_namer_init(struct jit_namer *namer, int epoll)
{
	*namer = (struct jit_namer){};
	for (size_t i = 0; i < MAX_JIT_TASKS; i++)
		namer->tasks[i].worker_call.epoll = epoll;
}

static void end_task(struct jit_task *task)
{
	worker_call_stop(&task->worker_call);
	vector_deinit(&task->worker_call.reply);
	task->request = (struct jit_request){};
}

void jit_namer_end(struct jit_namer *namer)
{
	for (size_t i = 0; i < MAX_JIT_TASKS; i++)
		end_task(&namer->tasks[i]);
	vector_deinit(&namer->frames);
	namer->asked = 0;
}

void jit_namer_deinit(struct jit_namer *namer)
{
	jit_namer_end(namer);
	interner_deinit(&namer->warned);
}

int jit_namer_add(struct jit_namer *namer, const struct jit_frame *frame)
{
	const struct jit_files *files = &frame->process->files;
	bool has_files = files->is_in_our_root || files->root || files->has_dump;

	return has_files && !frame->process->is_given_up ? vector_push(&namer->frames, *frame) : 0;
}

static int compare_frames(const void *left, const void *right)
{
	const struct jit_frame *a = left, *b = right;
	int order = COMPARE(a->process->id, b->process->id);

	return order ?: COMPARE(a->query.address, b->query.address);
}

int jit_namer_begin(struct jit_namer *namer, struct profile *profile)
{
	namer->profile = profile;
	namer->mapping = -ENOENT;
	vector_sort(&namer->frames, compare_frames);
	return jit_namer_poll(namer);
}

/* For the next process that has not been asked about. */
static void start_task(struct jit_namer *namer, struct jit_task *task)
{
	const struct jit_frame *first = &namer->frames.items[namer->asked];
	const struct jit_files *files = &first->process->files;
	size_t left = namer->frames.count - namer->asked;
	int dump = files->has_dump ? files->dump : -1;

	task->request = (struct jit_request){ first->process, first,
					      bisect(i, left, first[i].process != first->process) };
	namer->asked += task->request.count;
	task->worker_call.worker.deadline = clock_ns(CLOCK_MONOTONIC) + MAX_TIME;
	task->worker_call.worker.stall_timeout = STALL_TIMEOUT;
	worker_call_start(&task->worker_call,
			  &(struct worker_spec){ .main = jit_request_run,
						 .context = &task->request,
						 .keep = { jit_files_folder(files), dump },
						 .max_memory = MAX_MEMORY,
						 .broker = jit_request_serve });
}

static const char *explain(int err)
{
	switch (-err) {
	case EINVAL:
		return "it is a link, or no regular file";
	case EPERM:
		return "it belongs to another user";
	case ESTALE:
		return "it was last written when the process was not running";
	case EFBIG:
		return "it is larger than 4 GiB";
	case ETIMEDOUT:
		return "reading it stalled";
	case ECHILD:
	case EPIPE:
		return "the process that was to read it failed";
	default:
		return strerror(-err);
	}
}

/* Once for each reason, since a machine can start such processes all day. */
static void warn(struct jit_namer *namer, const struct jit_process *process, const char *what,
		 int err)
{
	size_t known = interner_count(&namer->warned);

	if (err && err != -ENOENT && interner_add(&namer->warned, &err, sizeof(err)) == (int)known)
		log_warning("no names from the %s of process %u: %s", what, process->pid,
			    explain(err));
}

static int on_name(void *context, uint32_t location, const struct profile_source *source)
{
	struct jit_namer *namer = context;
	struct profile *profile = namer->profile;

	if (profile->locations.items[location].line_count)
		return 0;
	if (namer->mapping < 0)
		namer->mapping = profile_add_mapping(
			profile, (struct profile_mapping){ .limit = 1 }, PROFILE_JIT, "");
	if (namer->mapping < 0)
		return namer->mapping;
	profile->locations.items[location].mapping = namer->mapping;

	struct profile_source line = *source;

	if (!strcmp(line.name, line.system_name))
		line.system_name = "";
	return profile_add_line(profile, location, &line);
}

static int poll_task(struct jit_namer *namer, struct jit_task *task)
{
	struct jit_process *process = task->request.process;
	int outcome = worker_call_poll(&task->worker_call), errors[JIT_SOURCES] = {}, err = 0;

	if (outcome == -EAGAIN)
		return 0;
	if (!outcome)
		err = jit_report_read(&task->request, &task->worker_call.reply, errors, on_name,
				      namer);
	process->is_given_up = outcome == -ETIMEDOUT;
	warn(namer, process, "perf map or jitdump", outcome);
	warn(namer, process, "jitdump", errors[JIT_DUMP]);
	warn(namer, process, "perf map", errors[JIT_PERF_MAP]);
	end_task(task);
	return err;
}

int jit_namer_poll(struct jit_namer *namer)
{
	struct jit_task *unused = NULL;
	bool is_working = false;
	int err = 0;

	for (size_t i = 0; !err && i < MAX_JIT_TASKS; i++) {
		struct jit_task *task = &namer->tasks[i];

		err = task->request.process ? poll_task(namer, task) : 0;
		if (!task->request.process)
			unused = task;
		else if (worker_blocked_for(&task->worker_call.worker) < MAX_HOLD_UP)
			is_working = true;
	}
	if (!err && unused && !is_working && namer->asked < namer->frames.count)
		start_task(namer, unused);
	return err;
}

bool jit_namer_is_busy(const struct jit_namer *namer)
{
	for (size_t i = 0; i < MAX_JIT_TASKS; i++)
		if (namer->tasks[i].request.process)
			return true;
	return namer->asked < namer->frames.count;
}
