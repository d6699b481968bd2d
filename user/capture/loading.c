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
	switch (-error) {
	case EPERM:
		return "kernel lockdown, a seccomp filter or a security module forbids BPF here";
	case ENOMEM:
		return "free some memory, or lower ";
	case EMFILE:
		return "raise ulimit -n";
	default:
		return "stacktap needs Linux 5.15 or later; STACKTAP_DEBUG=1 shows the details";
	}
}

int loading_failed(int error, const char *size_flags)
{
	return log_error(error, "cannot load the BPF program: %m; %s%s", remedy(error),
			 error == -ENOMEM ? size_flags : "");
}
