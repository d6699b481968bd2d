// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/source/runtime_loader.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <poll.h>
#include <sys/epoll.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/shortage.h"
#include "user/kernel/libbpf_setup.h"
#include "user/runtime/registry.h"

#include "bpf/sampler.skel.h"

/* There is no deadline, since the verifier always ends, however little of a CPU it gets. */
#define STALL_TIMEOUT (120 * NSEC_PER_SEC)

#define MAX_MEMORY (256 * MIB)

#define WAIT_INTERVAL_MS 100

struct load_reply {
	int64_t error;
	uint64_t memory;
};

/* The descriptors come in the order of the sampler's maps. */
static int share_maps(const struct bpf_object *sampler, struct bpf_object *object, int socket)
{
	const struct bpf_map *map;

	bpf_object__for_each_map(map, sampler) {
		struct bpf_map *own = bpf_object__find_map_by_name(object, bpf_map__name(map));
		AUTO_CLOSE int fd = -1;
		int err = socket_receive(socket, &(char){ 0 }, 1, &fd);

		if (err || (own && (err = bpf_map__reuse_fd(own, fd))))
			return err;
	}
	return 0;
}

static bool is_shared(const struct sampler_bpf *sampler, const struct bpf_map *map)
{
	return bpf_object__find_map_by_name(sampler->obj, bpf_map__name(map));
}

/* Only the programs that this mode can call are loaded. */
static void configure(const struct sampler_bpf *sampler, struct bpf_object *object)
{
	uint32_t mode = sampler->rodata_config->config.mode;
	struct bpf_program *probe = bpf_object__find_program_by_name(object, "runtime_probe");
	struct bpf_map *map;

	bpf_object__for_each_map(map, object)
		if (!is_shared(sampler, map) && bpf_map__type(map) == BPF_MAP_TYPE_PERCPU_ARRAY)
			bpf_map__set_max_entries(map, bpf_map__max_entries(sampler->maps.scratch));
	bpf_program__set_autoload(bpf_object__find_program_by_name(object, "runtime_tick"),
				  mode != MODE_OFF_CPU && mode != MODE_HEAP);
	bpf_program__set_autoload(bpf_object__find_program_by_name(object, "runtime_resume"),
				  mode_has_waits(mode));
	bpf_program__set_autoload(probe, mode == MODE_HEAP);
	bpf_program__set_expected_attach_type(
		probe, bpf_program__expected_attach_type(sampler->progs.stacktap_allocation));
}

/* A program that this mode does not load has a negative descriptor, and is skipped. */
static int insert(int array, uint32_t index, int program)
{
	return program < 0 ? 0 : bpf_map_update_elem(array, &index, &program, BPF_ANY);
}

static int insert_by_name(const struct bpf_object *object, const char *array, uint32_t index,
			  const char *program)
{
	return insert(bpf_object__find_map_fd_by_name(object, array), index,
		      bpf_program__fd(bpf_object__find_program_by_name(object, program)));
}

/* The worker ends just after this, so it frees nothing. */
static int load(const struct runtime_loader *loader, int socket, uint64_t *memory)
{
	const struct sampler_bpf *sampler = sampler_skeleton(loader->sampler);
	int types = sampler_kernel_types(loader->sampler);
	struct fd_path path = fd_path(types);
	size_t size;
	const void *bytes = registry[loader->runtime]->bpf_object(&size);

	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "runtime",
		    .btf_custom_path = types < 0 ? NULL : path.text);
	struct bpf_object *object = bpf_object__open_mem(bytes, size, &options);
	int err = object ? share_maps(sampler->obj, object, socket) : -errno;
	const struct bpf_map *map;

	if (err)
		return err;
	configure(sampler, object);
	err = bpf_object__load(object);
	err = err ?: insert_by_name(object, "tick_programs", loader->runtime, "runtime_tick");
	err = err ?: insert_by_name(object, "resume_programs", loader->runtime, "runtime_resume");
	err = err ?: insert_by_name(object, "probe_programs", loader->runtime, "runtime_probe");
	if (err)
		return err;
	bpf_object__for_each_map(map, object)
		*memory += is_shared(sampler, map) ? 0 : bpf_fd_info(bpf_map__fd(map), "memlock:");
	return 0;
}

static int run_worker(void *context, int socket)
{
	struct load_reply reply = {};

	reply.error = load(context, socket, &reply.memory);
	return socket_send(socket, &reply, sizeof(reply), -1) ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* A runtime's program ends with a call to one of these. */
static int insert_callers(const struct sampler *sampler)
{
	const struct sampler_bpf *bpf = sampler_skeleton(sampler);
	int resumes = bpf_map__fd(bpf->maps.resume_programs);
	int err = insert(bpf_map__fd(bpf->maps.tick_programs), PROGRAM_OF_SAMPLER,
			 sampler_program_fd(sampler));

	err = err   ?:
		      insert(resumes, PROGRAM_OF_SAMPLER,
			     bpf_program__fd(bpf->progs.stacktap_resume));
	err = err ?: insert(resumes, PROGRAM_OF_WAKER, bpf_program__fd(bpf->progs.stacktap_waker));
	return err   ?:
		       insert(bpf_map__fd(bpf->maps.probe_programs), PROGRAM_OF_SAMPLER,
			      bpf_program__fd(bpf->progs.stacktap_allocation));
}

static int start(struct runtime_loader *loader)
{
	const struct sampler_bpf *sampler = sampler_skeleton(loader->sampler);
	struct worker_spec spec = { run_worker, loader,
				    .keep = { sampler_kernel_types(loader->sampler), STDERR_FILENO,
					      -1, -1 },
				    .max_memory = MAX_MEMORY, .keeps_priority = true };
	const struct bpf_map *map;
	int err = insert_callers(loader->sampler) ?: worker_start(&loader->worker, &spec);

	if (err)
		return err;
	epoll_ctl(loader->epoll, EPOLL_CTL_ADD, loader->worker.socket,
		  &(struct epoll_event){ .events = EPOLLIN });
	loader->worker.deadline = UINT64_MAX;
	loader->worker.stall_timeout = STALL_TIMEOUT;
	bpf_object__for_each_map(map, sampler->obj)
		err = err ?: socket_send(loader->worker.socket, "", 1, bpf_map__fd(map));
	return err;
}

static void stop_worker(struct runtime_loader *loader)
{
	if (loader->worker.pid)
		epoll_ctl(loader->epoll, EPOLL_CTL_DEL, loader->worker.socket, NULL);
	worker_stop(&loader->worker);
}

static void finish(struct runtime_loader *loader, int error)
{
	stop_worker(loader);
	if (error)
		log_warning(
			"cannot load the BPF program for %s frames: %s; STACKTAP_DEBUG=1 shows the details",
			registry[loader->runtime]->title, strerror(-shortage_note(error)));
}

void runtime_loader_poll(struct runtime_loader *loader)
{
	struct load_reply reply = {};
	int err = loader->worker.pid ? worker_poll(&loader->worker) : 0;

	if (err == -EAGAIN)
		return;
	if (loader->worker.pid) {
		err = err ?: worker_receive(&loader->worker, &reply, sizeof(reply));
		loader->memory += reply.memory;
		finish(loader, err ?: (int)reply.error);
	}
	while (!loader->worker.pid && loader->wanted & ~loader->started) {
		loader->runtime = __builtin_ctz(loader->wanted & ~loader->started);
		loader->started |= 1U << loader->runtime;
		err = start(loader);
		if (err)
			finish(loader, err);
	}
}

void runtime_loader_ask(struct runtime_loader *loader, uint32_t runtime)
{
	if (!loader->sampler || !sampler_has_runtimes(loader->sampler) ||
	    loader->wanted >> runtime & 1)
		return;
	loader->wanted |= 1U << runtime;
	runtime_loader_poll(loader);
}

void runtime_loader_load(struct runtime_loader *loader, uint32_t runtimes)
{
	for_each_runtime(number)
		if (runtimes >> number & 1)
			runtime_loader_ask(loader, number);
	while (loader->worker.pid) {
		poll(&(struct pollfd){ loader->worker.socket, POLLIN, 0 }, 1, WAIT_INTERVAL_MS);
		runtime_loader_poll(loader);
	}
}

void runtime_loader_stop(struct runtime_loader *loader)
{
	stop_worker(loader);
	loader->sampler = NULL;
	loader->wanted = 0;
}
