// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/push/shared_counters.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/mman.h>

/* A server can be down for weeks, and the log must stay readable. */
#define QUIET_TIME (600 * NSEC_PER_SEC)

const char *push_drop_name(enum push_drop drop)
{
	static const char *const names[PUSH_DROPS] = {
		[PUSH_DROP_REJECTED] = "rejected",     [PUSH_DROP_EXPIRED] = "expired",
		[PUSH_DROP_SPOOL_FULL] = "spool_full", [PUSH_DROP_UNWRITTEN] = "unwritten",
		[PUSH_DROP_CORRUPT] = "corrupt",
	};

	return names[drop];
}

struct ledger *ledger_create(enum push_protocol protocol)
{
	struct ledger *ledger = mmap(NULL, sizeof(*ledger), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (ledger == MAP_FAILED)
		return NULL;
	ledger->protocol = protocol;
	sem_init(&ledger->news, true, 0);
	return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
	if (ledger)
		munmap(ledger, sizeof(*ledger));
}

bool ledger_warn(struct ledger *ledger, int topic, const char *format, ...)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	char message[2 * KIB];
	va_list arguments;

	if (now < ledger->quiet_until[topic])
		return false;
	ledger->quiet_until[topic] = now + QUIET_TIME;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	log_warning("%s: %s", push_protocol_flag(ledger->protocol), message);
	return true;
}

void ledger_drop(struct ledger *ledger, enum push_drop drop, uint64_t samples, const char *cause)
{
	ledger_warn(ledger, (int)drop, "dropped %" PRIu64 " samples (%s): %s", samples,
		    push_drop_name(drop), cause);
	ledger->dropped[drop] += samples;
}
