// SPDX-License-Identifier: BSD-2-Clause
/*
 * call_cost SECONDS EVENTS: prints the CPU time of each of libstacktap's calls, in ns. It makes
 * each for that long, but each kind of event no more often than that. It starts once stdin has
 * ended.
 */
#include <poll.h>

#include "../../user/client/stacktap.h"
#include "work.h"

#define BATCH 1000

#define MEASURE(name, most, call)                                                    \
	do {                                                                         \
		double start = cpu_seconds(), spent = 0;                             \
		int calls = 0;                                                       \
		for (; spent < seconds && calls < (most); calls += BATCH) {          \
			for (int i = 0; i < BATCH; i++)                              \
				if (call)                                            \
					return fprintf(stderr, "%s failed\n", name); \
			spent = cpu_seconds() - start;                               \
		}                                                                    \
		printf("%s\t%.1f\n", name, 1e9 * spent / calls);                     \
	} while (0)

int main(int argc, char **argv)
{
	double seconds = argument(argc, argv, 1, 1), events = argument(argc, argv, 2, 1e9);

	while (!poll(&(struct pollfd){ .events = POLLIN }, 1, 0))
		spin(50000);
	stacktap_label_set(STACKTAP_THREAD, "tenant", "acme");
	stacktap_label_set(STACKTAP_PROCESS, "tenant", "acme");
	MEASURE("label_set, thread", 1e9,
		stacktap_label_set(STACKTAP_THREAD, "route", "/cart/add"));
	MEASURE("label_set, process", 1e9,
		stacktap_label_set(STACKTAP_PROCESS, "route", "/cart/add"));
	MEASURE("label_clear", 1e9, stacktap_label_clear(STACKTAP_THREAD, "route"));
	MEASURE("mark_prefix", 1e9, stacktap_mark_prefix("worker"));
	MEASURE("mark", events, stacktap_mark("step", "size=10"));
	MEASURE("label_past", events, stacktap_label_past(STACKTAP_THREAD, 1, 2, "slow", "yes"));
	MEASURE("profile_note", events, stacktap_profile_note("version", "1.2"));
	return 0;
}
