// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/source/doorbells.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/util.h"
#include "user/kernel/host.h"

/* The least there can be: a header and one page. */
#define RING_SIZE (2 * (size_t)getpagesize())

static int install(struct doorbells *doorbells, int map, uint32_t cpu)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_BPF_OUTPUT,
					.sample_period = 1,
					.sample_type = PERF_SAMPLE_RAW,
					.wakeup_events = 1 };

	if (vector_reserve(&doorbells->rings, 1))
		return -ENOMEM;

	AUTO_CLOSE int fd =
		(int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	/* The kernel overwrites a ring that is mapped read-only, so it is never full. */
	void *ring = fd < 0 ? MAP_FAILED : mmap(NULL, RING_SIZE, PROT_READ, MAP_SHARED, fd, 0);

	if (ring == MAP_FAILED)
		return -errno;
	return vector_push(&doorbells->rings, ring) ?: bpf_map_update_elem(map, &cpu, &fd, BPF_ANY);
}

int doorbells_install(struct doorbells *doorbells, int map)
{
	AUTO_VECTOR id_list online = {};
	int err = host_online_cpus(&online);

	doorbells_deinit(doorbells);
	vector_for_each(cpu, &online) {
		err = err ?: install(doorbells, map, *cpu);

		/* It has gone offline. */
		err = err == -ENODEV ? 0 : err;
	}
	if (!err)
		return 0;
	return log_error(
		err,
		"cannot open perf events for waits: %m; raise ulimit -l, or grant CAP_IPC_LOCK");
}

void doorbells_deinit(struct doorbells *doorbells)
{
	vector_for_each(ring, &doorbells->rings)
		munmap(*ring, RING_SIZE);
	vector_deinit(&doorbells->rings);
}
