// SPDX-License-Identifier: BSD-2-Clause
/* Passes what the library never would to its probe, and ends with one mark that is in order. */
#include "../../user/client/events.c" /* NOLINT(bugprone-suspicious-include) */
#include "work.h"

static void send_raw(struct published_event *event, size_t size)
{
	static uint64_t serial;

	event->serial = ++serial;
	fire(event, size);
}

static void send_noise(int count)
{
	struct published_event event;

	srandom(8);
	while (count--) {
		for (size_t i = 0; i < sizeof(event); i++)
			((uint8_t *)&event)[i] = random() % 24 ? random() : 0;
		event.type = random() % (USDT_PROCESS_PAST + 2);
		if (random() % 2)
			event.from = 0;
		send_raw(&event, random() % (sizeof(event) + 64));
	}
}

int main(void)
{
	static const char *const keys[] = { "pid",	 "process",	"pod", "timestamp",
					    "operators", "pprof::base", "fair" };

	fire(NULL, sizeof(struct published_event));
	send_raw(&(struct published_event){ .type = USDT_MARK }, SIZE_MAX);
	send_noise(1000);

	uint64_t start = clock_ns(CLOCK_MONOTONIC);

	burn(0.05);
	for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++)
		stacktap_label_past(STACKTAP_THREAD, start, UINT64_MAX, keys[i], "forged");
	for (int i = 0; i < 1000; i++) {
		char text[16];

		snprintf(text, sizeof(text), "%d", i);
		stacktap_profile_note("many", text);
	}
	return stacktap_mark("last", NULL);
}
