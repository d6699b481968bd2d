// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/jit/jit_namer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"

/* For one process. The memory is for its frames, and has nothing to do with its files. */
#define MAX_TIME   (120 * NSEC_PER_SEC)
#define MAX_MEMORY (1024 * MIB)

void jit_namer_init(struct jit_namer *namer, int epoll)
{
	*namer = (struct jit_namer){ .pool = { .type = &jit_worker, .epoll = epoll } };
}

void jit_namer_deinit(struct jit_namer *namer)
{
	worker_pool_deinit(&namer->pool);
	vector_deinit(&namer->frames);
}

void jit_namer_end(struct jit_namer *namer)
{
	if (worker_pool_is_busy(&namer->pool))
		worker_pool_deinit(&namer->pool);
	worker_pool_trim(&namer->pool, namer->last_ended);
	namer->last_ended = clock_ns(CLOCK_MONOTONIC);
	vector_deinit(&namer->frames);
	namer->asked = 0;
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

/* The frames of one process, which begin at @index. */
static struct jit_request request_at(const struct jit_namer *namer, size_t index)
{
	const struct jit_frame *first = &namer->frames.items[index];
	size_t count = bisect(i, namer->frames.count - index, first[i].process != first->process);

	return (struct jit_request){ first->process, first, count };
}

/* One user can write the files of all their processes in our root. A process's id is even. */
static uint64_t worker_key(const struct jit_process *process)
{
	return process->files.is_in_our_root ? (uint64_t)process->author.uid << 1 | 1 : process->id;
}

static int ask_next_process(struct jit_namer *namer)
{
	struct jit_request request = request_at(namer, namer->asked);
	AUTO_VECTOR char_vector data = {};
	struct worker_request order = {
		.id = namer->asked,
		.key = worker_key(request.process),
		.timeout = MAX_TIME,
		.max_memory = MAX_MEMORY,
	};
	int err = jit_request_pack(&request, &data, order.fds);

	order.data = data.items;
	order.size = data.count;
	namer->asked += request.count;
	return err ?: worker_pool_submit(&namer->pool, &order);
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
static void warn(const struct jit_process *process, const char *what, int err)
{
	if (err && err != -ENOENT)
		log_warning_once_per(explain(err), "no names from the %s of process %u: %s", what,
				     process->pid, explain(err));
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

static int conclude(struct jit_namer *namer, const struct worker_result *result)
{
	struct jit_request request = request_at(namer, result->id);
	int errors[JIT_SOURCES] = {};
	int err = result->error ? 0 :
				  jit_report_read(&request, &result->reply, errors, on_name, namer);

	request.process->is_given_up = result->error == -ETIMEDOUT;
	warn(request.process, "perf map or jitdump", result->error);
	warn(request.process, "jitdump", errors[JIT_DUMP]);
	warn(request.process, "perf map", errors[JIT_PERF_MAP]);
	return err;
}

int jit_namer_poll(struct jit_namer *namer)
{
	struct worker_result result;
	int err = 0;

	while (!err && worker_pool_take(&namer->pool, &result)) {
		err = conclude(namer, &result);
		worker_result_deinit(&result);
	}
	if (!err && namer->asked < namer->frames.count && worker_pool_has_room(&namer->pool, false))
		err = ask_next_process(namer);
	return err;
}

bool jit_namer_is_busy(const struct jit_namer *namer)
{
	return worker_pool_is_busy(&namer->pool) || namer->asked < namer->frames.count;
}
