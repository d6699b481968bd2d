// SPDX-License-Identifier: BSD-2-Clause
/* minimal OBJECT PID HZ: runs that BPF program on PID's clock, says so, and reads stdin to EOF. */
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/util.h"

int main(int argc, char **argv)
{
	struct bpf_object *object = argc == 4 ? bpf_object__open(argv[1]) : NULL;

	if (!object || bpf_object__load(object))
		return EXIT_FAILURE;

	struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof(clock),
					 .config = PERF_COUNT_SW_CPU_CLOCK,
					 .sample_period =
						 NSEC_PER_SEC / strtoul(argv[3], NULL, 10) };
	int event = (int)syscall(SYS_perf_event_open, &clock, strtol(argv[2], NULL, 10), -1, -1, 0);

	if (event < 0 ||
	    !bpf_program__attach_perf_event(bpf_object__next_program(object, NULL), event))
		return EXIT_FAILURE;
	puts("ready");
	fflush(stdout);
	getchar();
	return EXIT_SUCCESS;
}
