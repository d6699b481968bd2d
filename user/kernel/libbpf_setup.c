// SPDX-License-Identifier: BSD-2-Clause
#include "user/kernel/libbpf_setup.h"

#include <bpf/libbpf.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/shortage.h"
#include "user/kernel/host.h"

/* Loading all maps and programs takes fewer descriptors than this. */
#define LOADING_DESCRIPTORS 64

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	(void)level;
	return getenv("STACKTAP_DEBUG") ? vfprintf(stderr, format, arguments) : 0;
}

void libbpf_setup(void)
{
	libbpf_set_print(print_libbpf);
}

static const char *remedy(int error)
{
	if (error == -EPERM)
		return "a seccomp filter or a security module forbids BPF here";
	return "stacktap needs Linux 5.15, RHEL 9 or later; STACKTAP_DEBUG=1 shows the details";
}

/*
 * When a feature probe fails for lack of descriptors, libbpf reports that the kernel lacks the
 * feature. So check for a shortage, to name the real cause.
 */
static void note_lack_of_descriptors(void)
{
	int spare[LOADING_DESCRIPTORS], count = 0;

	while (count < LOADING_DESCRIPTORS && (spare[count] = dup(STDERR_FILENO)) >= 0)
		count++;
	if (count < LOADING_DESCRIPTORS)
		shortage_note(-errno);
	while (count)
		close(spare[--count]);
}

int report_load_failure(int error, const char *size_flags)
{
	note_lack_of_descriptors();
	if (error == -ENOMEM)
		return log_error(error, "no memory for the BPF program; free some, or lower %s",
				 size_flags);

	const char *lockdown = host_lockdown_problem();

	if (lockdown)
		return log_error(-EPERM, "%s", lockdown);
	return log_error(error, "cannot load the BPF program: %m; %s", remedy(error));
}

uint64_t bpf_fd_info(int fd, const char *key)
{
	char path[48];
	long long value;

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	return read_field(path, key, 10, &value) ? 0 : value;
}
