// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/source/perf_events.h"

#include <bpf/libbpf.h>
#include <sched.h>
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
	int side_band, watcher, spare; /* negative if not open */
	struct perf_ring ring;
};

static const struct cpu closed = { .side_band = -1, .watcher = -1, .spare = -1 };

struct perf_events {
	const struct capture_options *options;
	int epoll;
	bool is_watching, wants_mappings;
	VECTOR(struct cpu) cpus; /* by number */
};

static int open_event(struct perf_event_attr attr, uint32_t cpu)
{
	attr.size = sizeof(attr);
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
			.type = PERF_TYPE_SOFTWARE,
			.config = PERF_COUNT_SW_DUMMY,
			.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
			.ksymbol = true,
			.watermark = true,

			/* Until a new file has its probe, its events are missed. */
			.wakeup_watermark =
				capture_has_probes(events->options) ? 1 : SIDE_BAND_SIZE / 4,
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

int perf_events_open(const struct perf_events *events, struct perf_event_attr attr, uint32_t cpu)
{
	attr.disabled = true;

	AUTO_CLOSE int fd = open_event(attr, cpu);

	if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, events->cpus.items[cpu].side_band))
		return -errno;
	return take_fd(&fd);
}

static int start_watcher(struct perf_events *events, uint32_t number)
{
	struct cpu *cpu = &events->cpus.items[number];
	struct perf_event_attr watcher = { .type = PERF_TYPE_SOFTWARE,
					   .config = PERF_COUNT_SW_DUMMY,
					   .mmap = events->wants_mappings,
					   .mmap2 = events->wants_mappings,
					   .comm = true,
					   .comm_exec = true,
					   .task = true };

	cleanup_close(&cpu->spare);
	cpu->spare = -1;
	if (cpu->watcher < 0)
		cpu->watcher = perf_events_open(events, watcher, number);
	if (cpu->watcher < 0)
		return cpu->watcher;
	return ioctl(cpu->watcher, PERF_EVENT_IOC_ENABLE, 0) ? -errno : 0;
}

/*
 * While a watcher exists, even a disabled one, the kernel prepares its records for every process.
 * So the watcher is closed. A spare descriptor takes its place, or clients of the agent could use
 * up the one that resuming needs.
 *
 * It is disabled first because a child that has just been forked may still have a copy of it.
 */
static int stop_watcher(struct cpu *cpu)
{
	int err = cpu->watcher >= 0 && ioctl(cpu->watcher, PERF_EVENT_IOC_DISABLE, 0) ? -errno : 0;

	cleanup_close(&cpu->watcher);
	cpu->watcher = -1;
	if (cpu->spare < 0)
		cpu->spare = eventfd(0, EFD_CLOEXEC);
	return err;
}

static int switch_watcher(struct perf_events *events, uint32_t number)
{
	return events->is_watching ? start_watcher(events, number) :
				     stop_watcher(&events->cpus.items[number]);
}

static void close_cpu(struct cpu *cpu)
{
	cleanup_close(&cpu->spare);
	cleanup_close(&cpu->watcher);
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

int perf_events_check_open(int err, uint32_t cpu)
{
	if (!err || err == -ENODEV)
		return 0;
	return log_error(err, "cannot open perf events on CPU %u: %m; %s", cpu, open_remedy(err));
}

static int try_event(const struct named_event *event)
{
	AUTO_CLOSE int fd = open_event((struct perf_event_attr){ .type = event->type,
								 .config = event->config,
								 .sample_period = UINT32_MAX,
								 .disabled = true },
				       MAX(sched_getcpu(), 0));

	return MIN(fd, 0);
}

int perf_events_refuse(const char *name, int err)
{
	char names[2048] = "", *end = names;
	struct named_event event;

	for (unsigned int number = 0; event_at(number, &event); number++)
		if (!try_event(&event))
			end = stpcpy(stpcpy(end, end > names ? ", " : ""), event.name);
	return log_error(err, "--event: this machine has no '%s'; %s%s", name,
			 *names ? "it has " : "run as root to see what it has", names);
}

int perf_events_check_event(const struct named_event *event)
{
	int err = try_event(event);

	if (!err || err == -EACCES || err == -EPERM || shortage_name(err))
		return perf_events_check_open(err, MAX(sched_getcpu(), 0));
	return perf_events_refuse(event->name, -ENOENT);
}

static int add_cpu(struct perf_events *events, uint32_t number, id_list *added)
{
	struct cpu *cpu = &events->cpus.items[number];

	close_cpu(cpu);

	int err = open_side_band(events, cpu, number) ?: switch_watcher(events, number);

	if (!err)
		return vector_push(added, number);
	close_cpu(cpu);
	return perf_events_check_open(err, number);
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

static bool has_all_possible_cpus(const struct perf_events *events)
{
	if ((int)events->cpus.count != libbpf_num_possible_cpus())
		return false;
	vector_for_each(cpu, &events->cpus)
		if (!is_alive(cpu))
			return false;
	return true;
}

int perf_events_add_cpus(struct perf_events *events, id_list *added)
{
	if (has_all_possible_cpus(events))
		return 0;

	AUTO_VECTOR id_list online = {};
	int err = host_online_cpus(&online);

	/* The CPUs that we have go on sampling, and the next call can find any others. */
	if (shortage_name(err) && events->cpus.count)
		return 0;
	if (err)
		return log_error(err, "cannot list the online CPUs: %m; is /sys mounted?");
	vector_for_each(number, &online) {
		while (events->cpus.count <= *number)
			if (vector_push(&events->cpus, closed))
				return -ENOMEM;
		if (!err && !is_alive(&events->cpus.items[*number]))
			err = add_cpu(events, *number, added);
	}
	return err;
}

struct perf_events *perf_events_create(const struct capture_options *options, int epoll,
				       bool wants_mappings)
{
	struct perf_events *events = malloc(sizeof(*events));

	if (events)
		*events = (struct perf_events){ options, epoll, .wants_mappings = wants_mappings };
	return events;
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

int perf_events_watch(struct perf_events *events, bool is_on)
{
	events->is_watching = is_on;
	for (uint32_t cpu = 0; cpu < events->cpus.count; cpu++) {
		int err = events->cpus.items[cpu].side_band < 0 ? 0 : switch_watcher(events, cpu);

		/* With ENODEV the CPU is offline, and perf_events_add_cpus() will see it return. */
		if (err && err != -ENODEV)
			return log_error(err, "cannot %s sampling: %m; %s",
					 is_on ? "start" : "stop", open_remedy(err));
	}
	return 0;
}

int perf_events_read(struct perf_events *events, perf_record_fn *on_record, void *context)
{
	int err = 0;

	vector_for_each(cpu, &events->cpus)
		err = err ?: perf_ring_read(&cpu->ring, on_record, context);
	return err;
}
