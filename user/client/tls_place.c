// SPDX-License-Identifier: BSD-2-Clause
#include "user/client/tls_place.h"

#include <link.h>
#include <sys/resource.h>
#include <time.h>

/* On arm64 a program sets its own thread pointer, and the kernel notes it at a context switch. */
#ifdef __aarch64__
#define MAX_NAPS 8
#else
#define MAX_NAPS 0
#endif

#define FIRST_NAP_NS 10000L

struct module {
	size_t id;
	char *block; /* of this thread's variables, or NULL if the loader has not noted one */
};

static int take_if_ours(struct dl_phdr_info *info, size_t size, void *result)
{
	(void)size;
	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
		uintptr_t offset = (uintptr_t)take_if_ours - info->dlpi_addr - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && offset < segment->p_memsz) {
			*(struct module *)result =
				(struct module){ info->dlpi_tls_modid, info->dlpi_tls_data };
			return 1;
		}
	}
	return 0;
}

static struct module own_module(void)
{
	struct module module = {};

	dl_iterate_phdr(take_if_ours, &module);
	return module;
}

/*
 * A library's thread-local variables are either at a fixed offset from the thread pointer or, after
 * dlopen(), in a block that each thread allocates at first use. To tell which, use a variable and
 * see whether a block appears.
 */
struct tls_place stacktap_tls_place(void *(*locate)(void))
{
	struct module before = own_module();
	char *variable = locate();
	struct module after = own_module();

	if (!before.block && after.block)
		return (struct tls_place){ after.id, variable - after.block };
	return (struct tls_place){ 0, variable - (char *)__builtin_thread_pointer() };
}

static long count_switches(void)
{
	struct rusage usage = {};

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* A short sleep can end without a context switch, so retry with longer ones. */
void stacktap_tls_reveal(void)
{
	for (int i = 0; i < MAX_NAPS; i++) {
		long before = count_switches();

		nanosleep(&(struct timespec){ .tv_nsec = FIRST_NAP_NS << i }, NULL);
		if (count_switches() != before)
			return;
	}
}
