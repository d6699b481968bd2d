// SPDX-License-Identifier: BSD-2-Clause
/*
 * The source of --mode off-cpu and wall: the BPF programs in bpf/sched/, which run on the
 * scheduler's tracepoints. They keep a clock for each thread, and are attached only between a
 * resume and a pause. A thread that sleeps causes no event, so each resume, cut and pause also
 * scans all threads with a BPF iterator.
 *
 * Older kernels have no tracepoint where a thread resumes. There, each CPU gets a "doorbell": a
 * perf event that nobody reads, and that a program writes to in order to have its CPU interrupted.
 * bpf/sched/wait.bpf.h explains why.
 */
#include "user/capture/source/waits.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "user/capture/source/source.h"
#include "user/kernel/grace_period.h"
#include "user/kernel/host.h"

#include "bpf/sampler.skel.h"

/* There are clocks for this many threads, or for twice as many as exist at the start. */
#define MIN_THREADS 16384

/*
 * Room for each thread that can have a clock. A drain begins when half of the keys are used, and
 * snapshots may take half of the ring. A task's record has 400 bytes in a Kubernetes cgroup.
 * --mode wall needs more keys, since it also counts a thread while it runs or waits for a CPU.
 */
#define OFF_CPU_KEYS_PER_THREAD 2
#define WALL_KEYS_PER_THREAD	4
#define RING_BYTES_PER_THREAD	KIB

/* This many of the largest snapshots fill a quarter of the smallest default ring. */
#define SCAN_BATCH  16
#define CLEAR_BATCH 256

/* A sample takes microseconds, unless its interrupt was lost and its CPU then idles. */
#define MAX_QUIESCE_TIME NSEC_PER_SEC

/* The smallest ring that a perf event can have: a header and one page. */
#define DOORBELL_SIZE (2 * (size_t)getpagesize())

struct waits {
	const struct source_tools *tools;
	struct sampler_bpf *bpf;
	const char *second_step; /* the tracepoint of stacktap_resume */
	int cpus;
	struct grace_period grace; /* only for --wakers */

	/* These are by CPU. A doorbell's mapped ring keeps its event alive. */
	void **doorbells;
	struct switching *before, *after;
};

size_t waits_thread_limit(const struct capture_options *options)
{
	AUTO_FCLOSE FILE *file = fopen("/proc/loadavg", "re");
	char line[128];
	const char *slash = file && fgets(line, sizeof(line), file) ? strchr(line, '/') : NULL;
	size_t threads = slash ? strtoul(slash + 1, NULL, 10) : 0;

	return MAX(MAX(2 * threads, MIN_THREADS), options->map_entries);
}

static struct source_sizes waits_sizes(const struct capture_options *options)
{
	size_t threads = waits_thread_limit(options);
	size_t keys = options->mode == MODE_WALL ? WALL_KEYS_PER_THREAD : OFF_CPU_KEYS_PER_THREAD;

	return (struct source_sizes){ keys * threads, RING_BYTES_PER_THREAD * threads };
}

/* The last two are where x86-64 and arm64 take the doorbell's interrupt. NULL if there is none. */
static const char *second_step_tracepoint(bool rings_doorbell)
{
	if (!rings_doorbell)
		return "sched_exit_tp";
	if (host_has_tracepoint("irq_work_entry"))
		return "irq_work_entry";
	return host_has_tracepoint("ipi_entry") ? "ipi_entry" : NULL;
}

static int choose_second_step(struct sampler_config *config)
{
	config->rings_doorbell =
		getenv("STACKTAP_DOORBELLS") || !host_has_tracepoint(second_step_tracepoint(false));
	if (host_can_measure_waits() && second_step_tracepoint(config->rings_doorbell))
		return 0;
	return log_error(
		-EOPNOTSUPP,
		"dump, --mode off-cpu and wall need Linux 5.18, RHEL 9.2 or later, with tracepoints; upgrade, or use --mode cpu");
}

static int waits_configure(struct sampler_bpf *bpf, const struct capture_options *options)
{
	struct sampler_config *config = &bpf->rodata_config->config;
	bool has_waits = mode_has_waits(options->mode);

	config->min_block = options->min_block;
	config->has_wakers = options->wakers;
	bpf_program__set_autoload(bpf->progs.stacktap_switch, has_waits);
	bpf_program__set_autoload(bpf->progs.stacktap_resume, has_waits);
	bpf_program__set_autoload(bpf->progs.stacktap_scan, has_waits);
	bpf_program__set_autoload(bpf->progs.stacktap_wakeup, options->mode == MODE_WALL);
	bpf_program__set_autoload(bpf->progs.stacktap_waking, options->wakers);
	bpf_program__set_autoload(bpf->progs.stacktap_waker, options->wakers);
	bpf_map__set_autocreate(bpf->maps.read_logs, has_waits);
	if (!has_waits)
		return 0;
	config->skipped_switches = strtoul(getenv("STACKTAP_SKIP_SWITCHES") ?: "0", NULL, 10);
	bpf_map__set_max_entries(bpf->maps.threads, waits_thread_limit(options));
	return choose_second_step(config);
}

static int waits_create(const struct source_tools *tools, void **self)
{
	struct waits *waits = *self = malloc(sizeof(*waits));
	int cpus = libbpf_num_possible_cpus();

	if (!waits)
		return -ENOMEM;
	*waits = (struct waits){ tools, tools->bpf, .cpus = cpus };
	waits->second_step =
		second_step_tracepoint(tools->bpf->rodata_config->config.rings_doorbell);
	waits->doorbells = calloc(cpus, sizeof(*waits->doorbells));
	waits->before = calloc(cpus, sizeof(*waits->before));
	waits->after = calloc(cpus, sizeof(*waits->after));
	if (!waits->doorbells || !waits->before || !waits->after)
		return -ENOMEM;
	return tools->options->wakers ? grace_period_init(&waits->grace) : 0;
}

static void waits_destroy(void *self)
{
	struct waits *waits = self;

	for (int cpu = 0; waits->doorbells && cpu < waits->cpus; cpu++)
		if (waits->doorbells[cpu])
			munmap(waits->doorbells[cpu], DOORBELL_SIZE);
	grace_period_deinit(&waits->grace);
	free(waits->doorbells);
	free(waits->before);
	free(waits->after);
	free(waits);
}

static int install_doorbell(struct waits *waits, uint32_t cpu)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_BPF_OUTPUT,
					.sample_period = 1,
					.sample_type = PERF_SAMPLE_RAW,
					.wakeup_events = 1 };
	AUTO_CLOSE int fd =
		(int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	/* The kernel overwrites a ring that is mapped read-only, so it is never full. */
	void *ring = fd < 0 ? MAP_FAILED : mmap(NULL, DOORBELL_SIZE, PROT_READ, MAP_SHARED, fd, 0);

	if (ring == MAP_FAILED)
		return -errno;
	waits->doorbells[cpu] = ring;
	return bpf_map_update_elem(bpf_map__fd(waits->bpf->maps.doorbells), &cpu, &fd, BPF_ANY);
}

static int waits_add_cpu(void *self, uint32_t cpu)
{
	struct waits *waits = self;

	if (!waits->bpf->rodata_config->config.rings_doorbell || cpu >= (uint32_t)waits->cpus)
		return 0;
	if (waits->doorbells[cpu])
		munmap(TAKE(waits->doorbells[cpu]), DOORBELL_SIZE);

	int err = install_doorbell(waits, cpu);

	/* With ENODEV, the CPU has gone offline again. */
	if (!err || err == -ENODEV)
		return 0;
	return log_error(
		err,
		"cannot open perf events for waits: %m; raise ulimit -l, or grant CAP_IPC_LOCK");
}

static bool read_switching(struct waits *waits, struct switching *cpus)
{
	return !bpf_map_lookup_elem(bpf_map__fd(waits->bpf->maps.switching), &(uint32_t){ 0 },
				    cpus);
}

/*
 * These programs run with interrupts on, so the clock's way to wait would prove nothing. Each CPU
 * has a sequence number instead, which is odd while a sample is under way.
 */
static void waits_quiesce(void *self)
{
	struct waits *waits = self;

	grace_period_wait(&waits->grace);
	if (!read_switching(waits, waits->before))
		return;

	uint64_t start = clock_ns(CLOCK_MONOTONIC);

	for (int cpu = 0; cpu < waits->cpus; cpu++) {
		uint64_t sequence = waits->before[cpu].sequence;

		while (sequence % 2 && read_switching(waits, waits->after) &&
		       waits->after[cpu].sequence == sequence &&
		       clock_ns(CLOCK_MONOTONIC) - start < MAX_QUIESCE_TIME)
			continue;
	}
}

static int scan(struct waits *waits, uint64_t edge)
{
	waits->bpf->bss->wait_span.edge = edge;

	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(waits->bpf->links.stacktap_scan));
	char batch[SCAN_BATCH];
	int err = 0;

	for (ssize_t size = 1; !err && size;) {
		size = fd < 0 ? fd : read(fd, batch, sizeof(batch));
		if (size < 0 && (fd < 0 || (errno != EAGAIN && errno != EINTR)))
			return log_error(-errno, "cannot scan the threads: %m");
		err = waits->tools->drain(waits->tools->context);
	}
	waits_quiesce(waits);
	return err;
}

static void drop_clocks(struct waits *waits)
{
	struct thread_clock clocks[CLEAR_BATCH];
	uint64_t keys[CLEAR_BATCH];
	uint32_t position = 0;

	while (!bpf_map_lookup_and_delete_batch(bpf_map__fd(waits->bpf->maps.threads), &position,
						&position, keys, clocks, &(uint32_t){ CLEAR_BATCH },
						NULL))
		continue;
}

/* With a NULL @tracepoint, the program's section says where it goes. */
static int attach_one(struct bpf_program *program, const char *tracepoint, struct bpf_link **link)
{
	if (!bpf_program__autoload(program))
		return 0;
	*link = tracepoint ? bpf_program__attach_raw_tracepoint(program, tracepoint) :
			     bpf_program__attach(program);
	if (*link)
		return 0;
	return log_error(
		-errno,
		"cannot attach to the scheduler: %m; the kernel needs CONFIG_BPF_EVENTS, and must not be locked down");
}

/* The links are the skeleton's, and go with it at the latest. */
static int attach(struct sampler_bpf *bpf, const char *second_step)
{
	int err = attach_one(bpf->progs.stacktap_scan, NULL, &bpf->links.stacktap_scan);

	err = err   ?:
		      attach_one(bpf->progs.stacktap_resume, second_step,
				 &bpf->links.stacktap_resume);
	err = err ?: attach_one(bpf->progs.stacktap_wakeup, NULL, &bpf->links.stacktap_wakeup);
	err = err ?: attach_one(bpf->progs.stacktap_waking, NULL, &bpf->links.stacktap_waking);
	err = err ?: attach_one(bpf->progs.stacktap_waker, NULL, &bpf->links.stacktap_waker);
	return err ?: attach_one(bpf->progs.stacktap_switch, NULL, &bpf->links.stacktap_switch);
}

static void detach(struct sampler_bpf *bpf)
{
	bpf_link__destroy(TAKE(bpf->links.stacktap_switch));
	bpf_link__destroy(TAKE(bpf->links.stacktap_waking));
	bpf_link__destroy(TAKE(bpf->links.stacktap_waker));
	bpf_link__destroy(TAKE(bpf->links.stacktap_wakeup));
	bpf_link__destroy(TAKE(bpf->links.stacktap_resume));
	bpf_link__destroy(TAKE(bpf->links.stacktap_scan));
}

static void end_span_at(struct waits *waits, uint64_t end)
{
	__atomic_store_n(&waits->bpf->bss->wait_span.end, end, __ATOMIC_SEQ_CST);
}

static int waits_resume(void *self, uint64_t *now)
{
	struct waits *waits = self;
	int err = attach(waits->bpf, waits->second_step);

	if (err)
		return err;
	drop_clocks(waits);
	waits->bpf->bss->wait_span.start = *now = kernel_clock_ns();
	end_span_at(waits, UINT64_MAX);
	return scan(waits, 0);
}

static int waits_cut(void *self, uint64_t now)
{
	struct waits *waits = self;
	int err = scan(waits, now);

	waits->bpf->bss->wait_span.start = now;
	return err;
}

static int waits_pause(void *self, uint64_t *now)
{
	struct waits *waits = self;

	*now = kernel_clock_ns();
	end_span_at(waits, *now);

	int err = waits->bpf->links.stacktap_switch ? scan(waits, *now) : 0;

	end_span_at(waits, 0);
	waits_quiesce(waits);
	detach(waits->bpf);
	return err;
}

const struct source wait_source = {
	.modes = 1U << MODE_OFF_CPU | 1U << MODE_WALL,
	.configure = waits_configure,
	.sizes = waits_sizes,
	.create = waits_create,
	.destroy = waits_destroy,
	.add_cpu = waits_add_cpu,
	.resume = waits_resume,
	.pause = waits_pause,
	.cut = waits_cut,
	.quiesce = waits_quiesce,
};
