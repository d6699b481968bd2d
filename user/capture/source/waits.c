// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/source/waits.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/log.h"
#include "user/capture/source/doorbells.h"
#include "user/kernel/host.h"

#include "bpf/sampler.skel.h"

/* There are clocks for this many threads, or for twice as many as exist at the start. */
#define MIN_THREADS 16384

/*
 * Room for each thread that can have a clock. A drain begins when half of the keys are used, and
 * snapshots may take half of the ring. A task's record has 400 bytes in a Kubernetes cgroup.
 */
#define KEYS_PER_THREAD	      2
#define RING_BYTES_PER_THREAD KIB

/* So many of the largest snapshots fill a quarter of the smallest ring that is chosen unasked. */
#define SCAN_BATCH  16
#define CLEAR_BATCH 256

/* A sample takes microseconds, unless its interrupt was lost and its CPU then idles. */
#define MAX_QUIESCE_TIME NSEC_PER_SEC

struct waits {
	struct sampler_bpf *bpf;
	catch_up_fn *catch_up;
	void *context;
	struct doorbells doorbells;
	int cpus;
	struct switching *before, *after; /* by CPU */
};

size_t waits_thread_limit(const struct capture_options *options)
{
	AUTO_FCLOSE FILE *file = fopen("/proc/loadavg", "re");
	char line[128];
	const char *slash = file && fgets(line, sizeof(line), file) ? strchr(line, '/') : NULL;
	size_t threads = slash ? strtoul(slash + 1, NULL, 10) : 0;

	return MAX(MAX(2 * threads, MIN_THREADS), options->map_entries);
}

size_t waits_map_entries(const struct capture_options *options)
{
	return options->mode == MODE_CPU ? 0 : KEYS_PER_THREAD * waits_thread_limit(options);
}

size_t waits_ring_size(const struct capture_options *options)
{
	return options->mode == MODE_CPU ? 0 : RING_BYTES_PER_THREAD * waits_thread_limit(options);
}

/* All but the first are where x86-64 and arm64 take the doorbell's interrupt. */
static int choose_second_step(struct sampler_bpf *bpf)
{
	static const char *const tracepoints[] = { "sched_exit_tp", "irq_work_entry", "ipi_entry" };
	size_t first = getenv("STACKTAP_DOORBELLS") ? 1 : 0;

	for (size_t i = first; host_can_measure_waits() && i < ARRAY_SIZE(tracepoints); i++) {
		bpf->rodata->config.rings_doorbell = i > 0;
		if (!bpf_program__set_attach_target(bpf->progs.stacktap_resume, 0, tracepoints[i]))
			return 0;
	}
	return log_error(
		-EOPNOTSUPP,
		"--mode off-cpu and wall need Linux 5.18, RHEL 9.2 or later, with tracepoints; upgrade, or use --mode cpu");
}

int waits_configure(struct sampler_bpf *bpf, const struct capture_options *options)
{
	struct sampler_config *config = &bpf->rodata->config;
	bool has_waits = options->mode != MODE_CPU;

	config->mode = options->mode;
	config->min_block = options->min_block;
	config->period = capture_period(options);
	bpf_program__set_autoload(bpf->progs.stacktap_switch, has_waits);
	bpf_program__set_autoload(bpf->progs.stacktap_resume, has_waits);
	bpf_program__set_autoload(bpf->progs.stacktap_scan, has_waits);
	bpf_program__set_autoload(bpf->progs.stacktap_wakeup, options->mode == MODE_WALL);
	if (!has_waits)
		return 0;
	config->skipped_switches = strtoul(getenv("STACKTAP_SKIP_SWITCHES") ?: "0", NULL, 10);
	bpf_map__set_max_entries(bpf->maps.scratch, SLOTS);
	bpf_map__set_max_entries(bpf->maps.sample_counters, SLOTS);
	bpf_map__set_max_entries(bpf->maps.python_walks, SLOTS);
	bpf_map__set_max_entries(bpf->maps.label_readers, SLOTS);
	bpf_map__set_max_entries(bpf->maps.threads, waits_thread_limit(options));
	return choose_second_step(bpf);
}

int waits_create(struct sampler_bpf *bpf, catch_up_fn *catch_up, void *context,
		 struct waits **waits)
{
	if (bpf->rodata->config.mode == MODE_CPU)
		return 0;

	struct waits *new = malloc(sizeof(*new));
	int cpus = libbpf_num_possible_cpus();

	if (!new)
		return -ENOMEM;
	*new = (struct waits){ bpf, catch_up, context, .cpus = cpus };
	new->before = calloc(cpus, sizeof(*new->before));
	new->after = calloc(cpus, sizeof(*new->after));

	int err = new->before &&new->after ? waits_follow_cpus(new) : -ENOMEM;

	if (err)
		waits_destroy(new);
	else
		*waits = new;
	return err;
}

void waits_destroy(struct waits *waits)
{
	if (!waits)
		return;
	doorbells_deinit(&waits->doorbells);
	free(waits->before);
	free(waits->after);
	free(waits);
}

void waits_follow_cgroups(struct waits *waits, const struct filter *filter)
{
	size_t index = 0;

	/* A cgroup's id is the number of its folder's inode. */
	for (int group = 0; waits && group < CGROUP_GROUPS; group++)
		for (uint32_t i = 0; i < filter->cgroups[group]; i++, index++)
			waits->bpf->bss->cgroup_choices[index] =
				(struct cgroup_choice){ filter->chosen[index].inode, 1U << group };
}

int waits_follow_cpus(struct waits *waits)
{
	if (!waits || !waits->bpf->rodata->config.rings_doorbell)
		return 0;
	return doorbells_install(&waits->doorbells, bpf_map__fd(waits->bpf->maps.doorbells));
}

static bool read_switching(struct waits *waits, struct switching *cpus)
{
	return !bpf_map_lookup_elem(bpf_map__fd(waits->bpf->maps.switching), &(uint32_t){ 0 },
				    cpus);
}

/* Unlike a tick, these programs can be interrupted, so a call to their CPU would prove nothing. */
void waits_quiesce(struct waits *waits)
{
	if (!waits || !read_switching(waits, waits->before))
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
		err = waits->catch_up(waits->context);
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

static int attach_one(struct bpf_program *program, struct bpf_link **link)
{
	if (!bpf_program__autoload(program))
		return 0;
	*link = bpf_program__attach(program);
	if (*link)
		return 0;
	return log_error(
		-errno,
		"cannot attach to the scheduler: %m; the kernel needs CONFIG_BPF_EVENTS, and must not be locked down");
}

/* The links are the skeleton's, and go with it at the latest. */
static int attach(struct sampler_bpf *bpf)
{
	int err = attach_one(bpf->progs.stacktap_scan, &bpf->links.stacktap_scan);

	err = err ?: attach_one(bpf->progs.stacktap_resume, &bpf->links.stacktap_resume);
	err = err ?: attach_one(bpf->progs.stacktap_wakeup, &bpf->links.stacktap_wakeup);
	return err ?: attach_one(bpf->progs.stacktap_switch, &bpf->links.stacktap_switch);
}

static void detach(struct sampler_bpf *bpf)
{
	bpf_link__destroy(TAKE(bpf->links.stacktap_switch));
	bpf_link__destroy(TAKE(bpf->links.stacktap_wakeup));
	bpf_link__destroy(TAKE(bpf->links.stacktap_resume));
	bpf_link__destroy(TAKE(bpf->links.stacktap_scan));
}

static void end_span_at(struct waits *waits, uint64_t end)
{
	__atomic_store_n(&waits->bpf->bss->wait_span.end, end, __ATOMIC_SEQ_CST);
}

int waits_resume(struct waits *waits, uint64_t *now)
{
	int err = waits ? attach(waits->bpf) : 0;

	if (!waits || err)
		return err;
	drop_clocks(waits);
	waits->bpf->bss->wait_span.start = *now = kernel_clock_ns();
	end_span_at(waits, UINT64_MAX);
	return scan(waits, 0);
}

int waits_cut(struct waits *waits, uint64_t now)
{
	if (!waits || !waits->bpf->bss->wait_span.end)
		return 0;

	int err = scan(waits, now);

	waits->bpf->bss->wait_span.start = now;
	return err;
}

int waits_pause(struct waits *waits, uint64_t *now)
{
	if (!waits)
		return 0;
	*now = kernel_clock_ns();
	end_span_at(waits, *now);

	int err = waits->bpf->links.stacktap_switch ? scan(waits, *now) : 0;

	end_span_at(waits, 0);
	waits_quiesce(waits);
	detach(waits->bpf);
	return err;
}
