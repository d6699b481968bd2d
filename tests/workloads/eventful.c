// SPDX-License-Identifier: BSD-2-Clause
/* Sends libstacktap's events. The first argument picks what it does. It prints what it knows. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../user/client/stacktap.h"
#include "work.h"

#define THREADS 4

static void expect(int result, int wanted)
{
	if (result != wanted) {
		fprintf(stderr, "a call gave %d, not %d\n", result, wanted);
		exit(1);
	}
}

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static void in_threads(void *(*work)(void *), long count)
{
	pthread_t threads[THREADS];

	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, work, (void *)i);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void *set_marks(void *number)
{
	char text[32];

	snprintf(text, sizeof(text), "t%ld/", (long)number);
	expect(stacktap_mark_prefix("replaced"), 0);
	expect(stacktap_mark_prefix(text), 0);
	for (int i = 0; i < 100; i++) {
		char name[16];

		snprintf(name, sizeof(name), "%d", i);
		snprintf(text, sizeof(text), "%d %" PRIu64, gettid(), now());
		expect(stacktap_mark(name, text), 0);
	}
	return NULL;
}

static long status_field(const char *format)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];
	long value = 0;

	while (fgets(line, sizeof(line), status) && sscanf(line, format, &value) != 1)
		continue;
	fclose(status);
	return value;
}

static void print_memory(void)
{
	printf("%ld %ld\n", status_field("VmSize: %ld"), status_field("VmRSS: %ld"));
}

static void show_memory(void)
{
	for (size_t size = 1 << 20; size <= 16 << 20; size *= 4) {
		char *block = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		memset(block, 1, size);
		print_memory();
		stacktap_mark("grown", NULL);
		print_memory();
	}
}

FRAME void fast(void)
{
	burn(0.01);
}

FRAME void slow(void)
{
	burn(0.02);
}

static void *serve(void *number)
{
	const char *name = number ? "second" : "first";

	stacktap_label_set(STACKTAP_THREAD, "run", "live");
	for (int i = 0; i < 10; i++) {
		fast();

		uint64_t start = now();

		slow();
		expect(stacktap_label_past(STACKTAP_THREAD, start, now(), "slow", name), 0);
	}
	return NULL;
}

static void label_requests(void)
{
	uint64_t start = now();

	in_threads(serve, 2);
	stacktap_label_past(STACKTAP_PROCESS, start, now(), "slow", "no");
	stacktap_label_past(STACKTAP_PROCESS, 0, UINT64_MAX, "run", "replaced");
	stacktap_label_past(STACKTAP_PROCESS, 0, UINT64_MAX, "run", "all");
}

static void work_in_phases(void)
{
	stacktap_mark("begin", NULL);
	printf("%" PRIu64 "\n", now());
	fast(), fast(), fast(), fast();
	stacktap_mark("halfway through", NULL);
	printf("%" PRIu64 "\n", now());
	slow(), slow(), slow(), slow();
	printf("%" PRIu64 "\n", now());
}

/* The last @length bytes of a long text. */
static const char *text_of(size_t length)
{
	static char text[4096];

	memset(text, 'x', sizeof(text) - 1);
	return text + sizeof(text) - 1 - length;
}

static void try_limits(void)
{
	expect(stacktap_mark_prefix(text_of(STACKTAP_NAME_MAX)), 0);
	expect(stacktap_mark_prefix(text_of(STACKTAP_NAME_MAX + 1)), -E2BIG);
	expect(stacktap_mark(text_of(STACKTAP_NAME_MAX), text_of(STACKTAP_METADATA_MAX)), 0);
	expect(stacktap_mark_prefix(NULL), 0);
	expect(stacktap_mark(text_of(STACKTAP_NAME_MAX + 1), NULL), -E2BIG);
	expect(stacktap_mark("long", text_of(STACKTAP_METADATA_MAX + 1)), -E2BIG);
	expect(stacktap_mark(NULL, NULL), -EINVAL);
	expect(stacktap_mark("", NULL), -EINVAL);
	expect(stacktap_mark("=a,\"b\"", "one\ntwo"), 0);
	expect(stacktap_profile_note("", "empty"), -EINVAL);
	expect(stacktap_profile_note("long", text_of(STACKTAP_VALUE_MAX + 1)), -E2BIG);
	expect(stacktap_profile_note("host", "ours\nlost: 9 of 9 samples"), 0);
	expect(stacktap_label_past(STACKTAP_THREAD, 2, 1, "key", "backwards"), -EINVAL);
	expect(stacktap_label_past(7, 1, 2, "key", "no scope"), -EINVAL);
	expect(stacktap_label_past(STACKTAP_THREAD, 1, 2, "key", NULL), -EINVAL);
}

/* Each line is a call: "mark NAME", "note KEY VALUE", "past KEY VALUE", "work", "flood COUNT". */
static void obey(void)
{
	char line[256], first[128], second[128];

	setlinebuf(stdout);
	while (printf("%s\n", stacktap_mark(NULL, NULL) ? "heard" : "unheard") &&
	       fgets(line, sizeof(line), stdin)) {
		if (sscanf(line, "mark %127s", first) == 1)
			stacktap_mark(first, NULL);
		if (sscanf(line, "note %127s %127s", first, second) == 2)
			stacktap_profile_note(first, second);
		if (sscanf(line, "past %127s %127s", first, second) == 2)
			stacktap_label_past(STACKTAP_THREAD, 0, now(), first, second);
		if (sscanf(line, "flood %127s", first) == 1)
			for (long i = strtol(first, NULL, 10); i--;)
				stacktap_mark("flood", text_of(STACKTAP_METADATA_MAX));
		if (!strcmp(line, "work\n"))
			slow(), slow(), slow();
	}
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	if (!strcmp(mode, "threads"))
		in_threads(set_marks, THREADS);
	else if (!strcmp(mode, "memory"))
		show_memory();
	else if (!strcmp(mode, "requests"))
		label_requests();
	else if (!strcmp(mode, "phases"))
		work_in_phases();
	else if (!strcmp(mode, "limits"))
		try_limits();
	else
		obey();
	return 0;
}
