// SPDX-License-Identifier: BSD-2-Clause
/*
 * Marks, past labels and notes. Each is put together on the stack, where the profiler can read it
 * without a page fault, and passed to the one USDT probe.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/usdt.h"
#include "bpf/shared/usdt_layout.h"
#include "user/client/check.h"

_Static_assert(2 * STACKTAP_NAME_MAX + STACKTAP_METADATA_MAX + 2 <= USDT_TEXT_SIZE, "marks fit");

#ifdef __x86_64__
#define FIRST_REGISTER	"rdi"
#define SECOND_REGISTER "rsi"
#else
#define FIRST_REGISTER	"x0"
#define SECOND_REGISTER "x1"
#endif

/*
 * Keeps the code that sends an event out of line, so that an event costs only a branch while no
 * profiler listens.
 */
#define OUT_OF_LINE __attribute__((noinline)) static

USDT_SEMAPHORE(stacktap_event_semaphore);

#define IS_HEARD() __builtin_expect(stacktap_event_semaphore, 0)

static pthread_once_t prefix_once = PTHREAD_ONCE_INIT;
static pthread_key_t prefix_key; /* not __thread: the labels need the scarce static TLS */
static int prefix_error;

OUT_OF_LINE void fire(const struct published_event *event, size_t size)
{
	register const void *first __asm__(FIRST_REGISTER) = event;
	register size_t second __asm__(SECOND_REGISTER) = size;

	__asm__ volatile(USDT_ASM(USDT_PROVIDER, USDT_PROBE, stacktap_event_semaphore, "8@%0 8@%1")
			 :
			 : "r"(first), "r"(second)
			 : "memory");
}

/*
 * The caller has checked the strings. The serial number lets the profiler drop an event that two
 * uprobes deliver. It includes the time, so that it does not repeat after an exec.
 */
static int send_event(struct published_event *event, const char *prefix, const char *name,
		      const char *value)
{
	static _Atomic uint64_t sent;
	char *end = stpcpy(stpcpy(stpcpy(event->text, prefix), name) + 1, value) + 1;

	event->serial = clock_ns(CLOCK_MONOTONIC) + sent++;
	fire(event, end - (char *)event);
	return 0;
}

/*
 * Reads the process's memory use from /proc, because the counters that BPF can read are estimates,
 * and are off by megabytes on a large machine. It uses raw system calls, so that a mark is not a
 * pthread cancellation point.
 */
static void measure_memory(struct published_event *event)
{
	char text[64] = "", *rest;
	int saved_errno = errno;
	long fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/statm", O_RDONLY | O_CLOEXEC);

	if (fd >= 0) {
		syscall(SYS_read, fd, text, sizeof(text) - 1);
		syscall(SYS_close, fd);
	}
	event->vm_kb = strtoull(text, &rest, 10) * (getpagesize() / 1024);
	event->rss_kb = strtoull(rest, NULL, 10) * (getpagesize() / 1024);
	errno = saved_errno;
}

static void create_prefix_key(void)
{
	prefix_error = -pthread_key_create(&prefix_key, free);
}

static char *own_prefix(void)
{
	pthread_once(&prefix_once, create_prefix_key);
	return prefix_error ? NULL : pthread_getspecific(prefix_key);
}

int stacktap_mark_prefix(const char *prefix)
{
	int length = check_text(prefix ?: "", STACKTAP_NAME_MAX);
	char *old = own_prefix();

	if (length < 0 || prefix_error)
		return length < 0 ? length : -ENOSPC;

	char *copy = prefix ? strdup(prefix) : NULL;

	if ((prefix && !copy) || pthread_setspecific(prefix_key, copy)) {
		free(copy);
		return -ENOMEM;
	}
	free(old);
	return 0;
}

OUT_OF_LINE int send_mark(const char *name, const char *metadata)
{
	struct published_event event = { .type = USDT_MARK };
	int length = check_text(name, STACKTAP_NAME_MAX);

	if (length <= 0)
		return length ?: -EINVAL;
	if (check_text(metadata, STACKTAP_METADATA_MAX) < 0)
		return -E2BIG;
	measure_memory(&event);
	return send_event(&event, own_prefix() ?: "", name, metadata);
}

int stacktap_mark(const char *name, const char *metadata)
{
	return IS_HEARD() ? send_mark(name, metadata ?: "") : 0;
}

OUT_OF_LINE int send_pair(enum event_type type, uint64_t from, uint64_t to, const char *key,
			  const char *value)
{
	struct published_event event = { .type = type, .from = from, .to = to };
	int result = stacktap_check_key(key);

	if (result >= 0)
		result = check_text(value, STACKTAP_VALUE_MAX);
	return result < 0 ? result : send_event(&event, "", key, value);
}

int stacktap_label_past(enum stacktap_scope scope, uint64_t from_ns, uint64_t to_ns,
			const char *key, const char *value)
{
	if (!IS_HEARD())
		return 0;
	if (!is_scope(scope) || from_ns > to_ns)
		return -EINVAL;
	return send_pair(scope == STACKTAP_THREAD ? USDT_THREAD_PAST : USDT_PROCESS_PAST, from_ns,
			 to_ns, key, value);
}

int stacktap_profile_note(const char *key, const char *value)
{
	return IS_HEARD() ? send_pair(USDT_NOTE, 0, 0, key, value) : 0;
}
