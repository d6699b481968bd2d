// SPDX-License-Identifier: BSD-2-Clause
#include "user/trace/plan_worker.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/os/sandbox.h"
#include "base/os/worker.h"
#include "base/util.h"
#include "user/decode/instruction.h"
#include "user/trace/locate.h"
#include "user/trace/planner.h"

/* Enough for the symbols of a browser. */
#define WORKER_MEMORY	     (2048 * MIB)
#define WORKER_TIME	     (300 * NSEC_PER_SEC)
#define WORKER_STALL_TIMEOUT (10 * NSEC_PER_SEC)
#define MAX_TEXT_SIZE	     (256 * MIB)

/* The plan's vectors follow, unless there is an error. Each file comes with its descriptor. */
struct reply {
	int error;
	struct plan_remarks remarks;
	size_t files, functions, text, probes;
};

#define send_vector(socket, vector) \
	socket_send(socket, (vector)->items, vector_item_size(vector) * (vector)->count, -1)

#define receive_vector(worker, vector, wanted) \
	(vector_extend(vector, wanted) ?:      \
		 worker_receive(worker, (vector)->items, vector_item_size(vector) * (wanted)))

static int work(void *request, int socket)
{
	CLEANUP(plan_deinit) struct plan plan = {};
	struct reply reply = {};

	reply.error = planner_run(request, &plan, &reply.remarks);
	reply.files = plan.files.count;
	reply.functions = plan.functions.count;
	reply.text = plan.text.count;
	reply.probes = plan.probes.count;

	int err = socket_send(socket, &reply, sizeof(reply), -1) ?: reply.error;

	err = err ?: send_vector(socket, &plan.functions);
	err = err ?: send_vector(socket, &plan.text);
	err = err ?: send_vector(socket, &plan.probes);
	err = err ?: send_vector(socket, &plan.offsets);
	vector_for_each(file, &plan.files)
		err = err ?: socket_send(socket, file, sizeof(*file), file->fd);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int receive_file(struct worker *worker, struct plan *plan)
{
	struct plan_file file;
	AUTO_CLOSE int fd = -1;
	int err = vector_reserve(&plan->files, 1);

	err = err ?: worker_receive_fd(worker, &file, sizeof(file), &fd);
	if (err)
		return err;

	/* The broker gives out O_PATH descriptors only for the files that the patterns name. */
	if (fd < 0 || !(fcntl(fd, F_GETFL) & O_PATH) ||
	    (uint64_t)file.first_probe + file.probe_count > plan->probes.count)
		return -EPIPE;
	file.path[sizeof(file.path) - 1] = file.build_id[sizeof(file.build_id) - 1] = '\0';
	file.fd = take_fd(&fd);
	return vector_push(&plan->files, file);
}

/* A worker that a file has confused can say anything. */
static int receive_plan(struct worker *worker, const struct plan_request *request,
			const struct reply *reply, struct plan *plan)
{
	if (reply->files > MAX_TRACED_FILES + 1 || reply->functions > MAX_TRACED_FUNCTIONS ||
	    reply->text > MAX_TEXT_SIZE || reply->probes > request->max_probes)
		return -EPIPE;

	int err = receive_vector(worker, &plan->functions, reply->functions);

	err = err ?: receive_vector(worker, &plan->text, reply->text);
	err = err ?: receive_vector(worker, &plan->probes, reply->probes);
	err = err ?: receive_vector(worker, &plan->offsets, reply->probes);
	for (size_t i = 0; !err && i < reply->files; i++)
		err = receive_file(worker, plan);
	vector_for_each(function, &plan->functions)
		if (function->file >= reply->files ||
		    MAX(function->name, function->system_name) >= reply->text)
			err = err ?: -EPIPE;
	vector_for_each(probe, &plan->probes)
		if (probe->function >= reply->functions)
			err = err ?: -EPIPE;
	return err ?: vector_push(&plan->text, '\0');
}

static int ask_worker(const struct plan_request *request, struct reply *reply, struct plan *plan)
{
	struct worker_spec spec = {
		work, (void *)request, { -1, -1 }, WORKER_MEMORY, .broker = locate_serve
	};
	struct worker worker = { .deadline = clock_ns(CLOCK_MONOTONIC) + WORKER_TIME,
				 .stall_timeout = WORKER_STALL_TIMEOUT };
	int err = worker_start(&worker, &spec);

	err = err ?: worker_receive(&worker, reply, sizeof(*reply));
	if (!err && !reply->error)
		err = receive_plan(&worker, request, reply, plan);
	worker_stop(&worker);
	return err;
}

int plan_make(const struct plan_request *request, struct plan *plan)
{
	struct reply reply;
	const struct plan_remarks *remarks = &reply.remarks;

	/* A confined worker could not load the decoder's library. */
	const char *problem = instruction_prepare() ?: sandbox_problem();

	if (problem)
		return log_error(-ENOTSUP, "%s", problem);

	int err = ask_worker(request, &reply, plan);

	if (err == -ETIMEDOUT)
		return log_error(err, "reading the target's files has stalled; check their mounts");
	if (err == -EPIPE)
		return log_error(err, "the target's files cannot be read; check them with readelf");
	if (err)
		return err;
	if (reply.error && !remarks->problem[0])
		return -ENOMEM;
	if (reply.error)
		return log_error(-EINVAL, "%.*s", PLAN_MESSAGE_SIZE, remarks->problem);
	if (remarks->left_out)
		log_warning("left out %zu of the functions that match, such as %.*s",
			    remarks->left_out, PLAN_MESSAGE_SIZE, remarks->first_left_out);
	if (remarks->lacks_landings)
		log_warning(
			"%zu probes do not cover every tail call and catch block, so chains and times may be off after those; counts are exact",
			request->max_probes);
	return 0;
}
