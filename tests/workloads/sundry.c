// SPDX-License-Identifier: BSD-2-Clause
/*
 * A little of everything, and the same each time. For each line of its input it sets a label and a
 * mark, works, and answers with a line. The work is a number of steps rather than a time,
 * which a machine that stands still could use up without a sample.
 */
#include "../../user/client/stacktap.h"
#include "work.h"

#define CALLS 10

FRAME void s_work(void)
{
	spin(1500000);
}

FRAME void s_round(void)
{
	for (int i = 0; i < CALLS; i++)
		s_work();
	NO_TAIL_CALL();
}

int main(void)
{
	char line[16];

	stacktap_label_set(STACKTAP_PROCESS, "stage", "one");
	while (fgets(line, sizeof(line), stdin)) {
		stacktap_mark("round", "first");
		stacktap_profile_note("note", "kept");
		s_round();
		stacktap_label_past(STACKTAP_THREAD, 0, UINT64_MAX, "past", "yes");
		puts("done");
		fflush(stdout);
	}
	return 0;
}
