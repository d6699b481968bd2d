// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/version.h"

#include <bpf/libbpf.h>
#include <elfutils/libdwfl.h>
#include <gnu/libc-version.h>

#include "base/os/linkage.h"
#include "base/util.h"

#ifdef __x86_64__
#define MACHINE "x86-64"
#define DECODER "libZydis"
#else
#define MACHINE "arm64"
#define DECODER NULL
#endif

static const struct feature {
	const char *name;
	const char *loads; /* when it is used, or NULL */
} features[] = {
	{ "record, top, dump, report, agent, ctl, doctor", NULL },
	{ "native, Go, Python, Java, Node.js, PHP, Ruby, Perl, .NET, Erlang and JIT frames", NULL },
	{ "code without unwind data", DECODER },
	{ "inlined loops in Java", DECODER },
	{ "trace", DECODER },
	{ "--listen", "libmicrohttpd" },
	{ "--push, --otlp", "libcurl" },
	{ "--debuginfod", "libdebuginfod" },
	{ "--user beyond /etc/passwd", "glibc's NSS modules" },
	{ "UTF-16 input", "glibc's gconv modules" },
};

static void print_features(const char *heading, bool are_built_in)
{
	bool found = false;

	puts(heading);
	for (const struct feature *feature = features; feature < features + ARRAY_SIZE(features);
	     feature++) {
		if (are_built_in == (feature->loads && linkage_is_static()))
			continue;
		found = true;
		if (feature->loads)
			printf("  %-27s needs %s\n", feature->name, feature->loads);
		else
			printf("  %s\n", feature->name);
	}
	if (!found)
		puts("  nothing");
}

void version_print(void)
{
	puts("stacktap " STACKTAP_VERSION);
	printf("For " MACHINE ", linked %s with libbpf %u.%u, elfutils %s and glibc %s.\n",
	       linkage_is_static() ? "statically" : "dynamically", libbpf_major_version(),
	       libbpf_minor_version(), dwfl_version(NULL), gnu_get_libc_version());
	print_features("\nBuilt in:", true);
	print_features("\nLeft out:", false);
}
