// SPDX-License-Identifier: BSD-2-Clause
/*
 * spans SCHEMA [LIBRARY]: two threads work under spans of otel_sdk.c, which is linked in or else is
 * LIBRARY. With -DWITH_LABELS they use libstacktap as well. They start once stdin has ended,
 * and with HANG in the environment they fall asleep in their first span.
 */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../../user/client/stacktap.h"
#include "otel_sdk.h"
#include "work.h"

#pragma weak sdk_publish
#pragma weak sdk_attach

static __typeof__(sdk_publish) *publish = sdk_publish;
static __typeof__(sdk_attach) *attach = sdk_attach;
static const char *schema;
static pthread_barrier_t barrier;

#define PHASE(name)           \
	FRAME void name(void) \
	{                     \
		burn(0.06);   \
	}

PHASE(before_span)
PHASE(in_span)
PHASE(with_new_key)
PHASE(invalid)
PHASE(detached)

static void append(struct sdk_record *record, uint8_t key, const char *value)
{
	uint8_t *entry = record->attributes + record->size;

	entry[0] = key;
	entry[1] = strlen(value);
	memcpy(entry + 2, value, entry[1]);
	record->size += 2 + entry[1];
}

static void set_own_label(const char *name)
{
#ifdef WITH_LABELS
	stacktap_label_set(STACKTAP_THREAD, "tenant", name);
#endif
	(void)name;
}

static void *serve(void *name)
{
	struct sdk_record record = { .valid = 1, .flags = 1 };

	prctl(PR_SET_NAME, name);
	set_own_label(name);
	before_span();
	for (int i = 0; i < 16; i++)
		record.trace_id[i] = record.span_id[i / 2] = *(char *)name + i;
	append(&record, 1, "replaced");
	append(&record, 0, "GET");
	append(&record, 1, name);
	attach(&record);
	set_own_label(name);
	if (getenv("HANG") && puts(name) >= 0 && !fflush(stdout))
		pause();
	in_span();

	if (pthread_barrier_wait(&barrier))
		publish(schema, (const char *[]){ "method", "route", "user", NULL });
	pthread_barrier_wait(&barrier);
	append(&record, 2, "ann");
	append(&record, 9, "no such key");
	with_new_key();
	record.valid = 2;
	invalid();
	attach(NULL);
	detached();
	return NULL;
}

int main(int argc, char **argv)
{
	static char names[2][8] = { "/cart", "pay" };
	pthread_t threads[2];

	if (argc > 2) {
		void *library = dlopen(argv[2], RTLD_LAZY);

		publish = dlsym(library, "sdk_publish");
		attach = dlsym(library, "sdk_attach");
	}
	schema = argv[1];
	publish(schema, (const char *[]){ "method", "route", NULL });
	while (!poll(&(struct pollfd){ .events = POLLIN }, 1, 0))
		spin(50000);
	pthread_barrier_init(&barrier, NULL, 2);
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, serve, names[i]);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
