// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/loading.h"

#include <bpf/libbpf.h>
#include <stdlib.h>

#include "base/log.h"

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	(void)level;
	return getenv("STACKTAP_DEBUG") ? vfprintf(stderr, format, arguments) : 0;
}

void loading_prepare(void)
{
	libbpf_set_print(print_libbpf);
}

static const char *remedy(int error)
{
	if (error == -EPERM)
		return "kernel lockdown, a seccomp filter or a security module forbids BPF here";
	return "stacktap needs Linux 5.15 or later; STACKTAP_DEBUG=1 shows the details";
}

int loading_failed(int error, const char *size_flags)
{
	if (error == -ENOMEM)
		return log_error(error, "no memory for the BPF program; free some, or lower %s",
				 size_flags);
	return log_error(error, "cannot load the BPF program: %m; %s", remedy(error));
}
