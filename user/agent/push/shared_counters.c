// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/push/shared_counters.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/mman.h>

/* A server can be down for weeks, and the log must stay readable. */
#define QUIET_TIME (600 * NSEC_PER_SEC)

struct shared_counters *shared_counters_create(enum push_protocol protocol)
{
	struct shared_counters *shared_counters =
		mmap(NULL, sizeof(*shared_counters), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared_counters == MAP_FAILED)
		return NULL;
	shared_counters->protocol = protocol;
	sem_init(&shared_counters->wakeup, true, 0);
	return shared_counters;
}

void shared_counters_destroy(struct shared_counters *shared_counters)
{
	if (shared_counters)
		munmap(shared_counters, sizeof(*shared_counters));
}

bool shared_counters_warn(struct shared_counters *shared_counters, int topic, const char *format,
			  ...)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	char message[2 * KIB];
	va_list arguments;

	if (now < shared_counters->quiet_until[topic])
		return false;
	shared_counters->quiet_until[topic] = now + QUIET_TIME;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	log_warning("%s: %s", push_protocol_flag(shared_counters->protocol), message);
	return true;
}

void shared_counters_drop(struct shared_counters *shared_counters, enum push_drop drop,
			  uint64_t samples, const char *cause)
{
	shared_counters_warn(shared_counters, (int)drop, "dropped %" PRIu64 " samples (%s): %s",
			     samples, push_drop_name(drop), cause);
	shared_counters->dropped[drop] += samples;
}
