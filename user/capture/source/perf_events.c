// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/source/perf_events.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/os/capability.h"
#include "base/shortage.h"
#include "user/kernel/host.h"

/* Some 2,000 records, or 300 short processes. We are woken when a quarter is used. */
#define SIDE_BAND_SIZE (256 * KIB)

struct cpu {
	int side_band, clock, watcher, spare; /* -1 if not open */
	struct perf_ring ring;
};

static const struct cpu closed = { .side_band = -1, .clock = -1, .watcher = -1, .spare = -1 };

struct perf_events {
	const struct capture_options *options;
	int program, epoll;
	bool running;
	uint64_t period;
	VECTOR(struct cpu) cpus; /* by number */
};

static int open_event(struct perf_event_attr attr, uint32_t cpu)
{
	attr.size = sizeof(attr);
	attr.type = PERF_TYPE_SOFTWARE;
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr.sample_id_all = true;
	attr.use_clockid = true;
	attr.clockid = CLOCK_MONOTONIC; /* the clock of bpf_ktime_get_ns() */

	int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static int open_side_band(struct perf_events *events, struct cpu *cpu, uint32_t number)
{
	cpu->side_band = open_event(
		(struct perf_event_attr){
			.config = PERF_COUNT_SW_DUMMY,
			.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
			.ksymbol = true,
			.watermark = true,

			/* Until a new file has its probe, its events are missed. */
			.wakeup_watermark = events->options->wants_events ? 1 : SIDE_BAND_SIZE / 4,
		},
		number);
	if (cpu->side_band < 0)
		return cpu->side_band;

	int err = perf_ring_map(&cpu->ring, cpu->side_band, SIDE_BAND_SIZE);

	if (err)
		return err == -EPERM ? -ENOBUFS : err;
	return epoll_ctl(events->epoll, EPOLL_CTL_ADD, cpu->side_band,
			 &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) ?
		       -errno :
		       0;
}

/* Sets *@event to a disabled one, whose records go to the CPU's ring. */
static int open_writer(const struct cpu *cpu, struct perf_event_attr attr, uint32_t number,
		       int *event)
{
	attr.disabled = true;

	AUTO_CLOSE int fd = open_event(attr, number);

	if (fd < 0)
		return fd;
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->side_band))
		return -errno;
	*event = take_fd(&fd);
	return 0;
}

static int open_clock(struct perf_events *events, struct cpu *cpu, uint32_t number)
{
	const id_list *chosen = &events->options->target.cpus;

	if (events->options->mode == MODE_OFF_CPU ||
	    (chosen->count && !id_list_has(chosen, number)))
		return 0;

	struct perf_event_attr clock = { .config = PERF_COUNT_SW_CPU_CLOCK,
					 .sample_period = events->period };
	int err = open_writer(cpu, clock, number, &cpu->clock);

	if (!err && ioctl(cpu->clock, PERF_EVENT_IOC_SET_BPF, events->program))
		return -errno;
	return err;
}

static int switch_event(int event, bool on)
{
	unsigned long request = on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;

	return event >= 0 && ioctl(event, request, 0) ? -errno : 0;
}

/* Stands in for the watcher, or clients could take the descriptor that resuming needs. */
static void keep_spare(struct cpu *cpu)
{
	if (cpu->spare < 0)
		cpu->spare = eventfd(0, EFD_CLOEXEC);
}

static int start_cpu(struct cpu *cpu, uint32_t number)
{
	struct perf_event_attr watcher = { .config = PERF_COUNT_SW_DUMMY,
					   .mmap = true,
					   .mmap2 = true,
					   .comm = true,
					   .comm_exec = true,
					   .task = true };

	cleanup_close(&cpu->spare);
	cpu->spare = -1;

	int err = cpu->watcher < 0 ? open_writer(cpu, watcher, number, &cpu->watcher) : 0;

	return err ?: switch_event(cpu->watcher, true) ?: switch_event(cpu->clock, true);
}

/*
 * While a watcher exists, even disabled, the kernel spells out the path of every new mapping. The
 * clock is kept, and with it the rest of its period, or each pause would cost half a sample.
 */
static int stop_cpu(struct cpu *cpu)
{
	int err = switch_event(cpu->clock, false) ?: switch_event(cpu->watcher, false);

	cleanup_close(&cpu->watcher);
	cpu->watcher = -1;
	keep_spare(cpu);
	return err;
}

static void close_cpu(struct cpu *cpu)
{
	cleanup_close(&cpu->spare);
	cleanup_close(&cpu->watcher);
	cleanup_close(&cpu->clock);
	perf_ring_unmap(&cpu->ring);
	cleanup_close(&cpu->side_band);
	*cpu = closed;
}

static const char *open_remedy(int err)
{
	switch (-err) {
	case EACCES:
	case EPERM:
		/* Debian's level 3 does not accept CAP_PERFMON. */
		return capability_is_held(CAP_SYS_ADMIN) ?
			       "a seccomp filter or a security module forbids them here" :
			       "grant CAP_SYS_ADMIN, or set kernel.perf_event_paranoid to 2";
	case ENOBUFS:
		return "raise ulimit -l, or grant CAP_IPC_LOCK";
	default:
		return "the kernel needs CONFIG_PERF_EVENTS and CONFIG_BPF_EVENTS";
	}
}

static int open_cpu(struct perf_events *events, uint32_t number)
{
	struct cpu *cpu = &events->cpus.items[number];

	close_cpu(cpu);

	int err = open_side_band(events, cpu, number) ?: open_clock(events, cpu, number);

	if (!err)
		err = events->running ? start_cpu(cpu, number) : stop_cpu(cpu);
	if (err)
		close_cpu(cpu);

	/* ENODEV: it has gone offline again. */
	if (!err || err == -ENODEV)
		return 0;
	return log_error(err, "cannot open perf events on CPU %u: %m; %s", number,
			 open_remedy(err));
}

/* Going offline stops a CPU's events for good, even if it comes straight back. */
static bool is_alive(const struct cpu *cpu)
{
	struct {
		uint64_t count, time_enabled;
	} first, second;

	return cpu->side_band >= 0 && read(cpu->side_band, &first, sizeof(first)) > 0 &&
	       read(cpu->side_band, &second, sizeof(second)) > 0 &&
	       second.time_enabled != first.time_enabled;
}

int perf_events_follow_hotplug(struct perf_events *events)
{
	AUTO_VECTOR id_list online = {};
	int err = host_online_cpus(&online), opened = 0;

	/* Those that we have go on sampling, and the next look can find any others. */
	if (shortage_name(err) && events->cpus.count)
		return 0;
	if (err)
		return log_error(err, "cannot list the online CPUs: %m; is /sys mounted?");
	vector_for_each(number, &online) {
		while (events->cpus.count <= *number)
			if (vector_push(&events->cpus, closed))
				return -ENOMEM;
		if (is_alive(&events->cpus.items[*number]))
			continue;
		err = open_cpu(events, *number);
		if (err)
			return err;
		opened++;
	}
	return opened;
}

int perf_events_create(const struct capture_options *options, int program, int epoll,
		       struct perf_events **events)
{
	struct perf_events *new = malloc(sizeof(*new));

	if (!new)
		return -ENOMEM;
	*new = (struct perf_events){ .options = options, .program = program, .epoll = epoll };
	new->period = capture_period(options);

	int opened = perf_events_follow_hotplug(new);

	if (opened < 0) {
		perf_events_destroy(new);
		return opened;
	}
	*events = new;
	return 0;
}

void perf_events_destroy(struct perf_events *events)
{
	if (!events)
		return;
	vector_for_each(cpu, &events->cpus)
		close_cpu(cpu);
	vector_deinit(&events->cpus);
	free(events);
}

int perf_events_run_clocks(struct perf_events *events, bool running)
{
	events->running = running;
	vector_for_each(cpu, &events->cpus) {
		if (cpu->side_band < 0)
			continue;

		int err = running ? start_cpu(cpu, cpu - events->cpus.items) : stop_cpu(cpu);

		/* ENODEV: it is offline, and comes back as any other CPU does. */
		if (err && err != -ENODEV)
			return log_error(err, "cannot %s sampling: %m; %s",
					 running ? "start" : "stop", open_remedy(err));
	}
	return 0;
}

int perf_events_set_period(struct perf_events *events, uint64_t period)
{
	events->period = period;
	vector_for_each(cpu, &events->cpus)
		if (cpu->clock >= 0 && ioctl(cpu->clock, PERF_EVENT_IOC_PERIOD, &period))
			return log_error(-errno, "cannot change the rate of sampling: %m");
	return 0;
}

/*
 * Reading a running event is a call to its CPU, which has to wait for interrupts to be enabled
 * there, and the program runs with them off. That takes microseconds, where RCU would take tens
 * of milliseconds, and costs the program nothing.
 */
void perf_events_wait(struct perf_events *events)
{
	uint64_t count;

	vector_for_each(cpu, &events->cpus)
		if (events->running && cpu->clock >= 0)
			(void)!read(cpu->clock, &count, sizeof(count));
}

int perf_events_read(struct perf_events *events, perf_record_fn *on_record, void *context)
{
	int err = 0;

	vector_for_each(cpu, &events->cpus)
		err = err ?: perf_ring_read(&cpu->ring, on_record, context);
	return err;
}
