// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/host.h"

#include <fcntl.h>
#include <linux/btf.h>
#include <linux/version.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/capability.h"
#include "base/fs.h"
#include "base/shortage.h"
#include "base/util.h"
#include "bpf/records.h"

/* Fixed by the kernel. */
#define INITIAL_PID_NAMESPACE  0xeffffffcU
#define INITIAL_USER_NAMESPACE 0xeffffffdU

/* 0 for the @initial one, and on a kernel without that kind of namespace. */
static uint32_t other_namespace(const char *path, uint32_t initial)
{
	struct stat status;

	return stat(path, &status) || status.st_ino == initial ? 0 : status.st_ino;
}

uint32_t host_pid_namespace(void)
{
	return other_namespace("/proc/self/ns/pid", INITIAL_PID_NAMESPACE);
}

const char *host_privilege_problem(void)
{
	bool bpf = capability_is_held(CAP_BPF), perfmon = capability_is_held(CAP_PERFMON);

	if (other_namespace("/proc/self/ns/user", INITIAL_USER_NAMESPACE))
		return "CAP_BPF and CAP_PERFMON do not count inside a user namespace; run on the host";
	if ((bpf && perfmon) || capability_is_held(CAP_SYS_ADMIN))
		return NULL;
	if (bpf)
		return "sampling needs CAP_PERFMON; run with sudo, or grant it";
	if (perfmon)
		return "sampling needs CAP_BPF; run with sudo, or grant it";
	return "sampling needs CAP_BPF and CAP_PERFMON; run with sudo, or grant them";
}

const char *host_btf_problem(void)
{
	if (!access(KERNEL_BTF, R_OK))
		return NULL;
	return "the kernel's BTF is missing from " KERNEL_BTF
	       "; mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF";
}

const char *host_proc_problem(void)
{
	char link[16] = "";
	uint64_t pid;

	if (readlink("/proc/self", link, sizeof(link) - 1) > 0 &&
	    !parse_number(link, 1, UINT32_MAX, &pid) && pid == (uint64_t)getpid())
		return NULL;
	return "/proc does not show this pid namespace; mount one that does, as unshare --mount-proc would";
}

const char *host_file_access_problem(void)
{
	if (!capability_is_held(CAP_SYS_PTRACE))
		return "without CAP_SYS_PTRACE, processes that are already running may lack stacks and names";
	if (!capability_is_held(CAP_DAC_READ_SEARCH) && !capability_is_held(CAP_DAC_OVERRIDE))
		return "without CAP_DAC_READ_SEARCH, code in other users' private files lacks stacks and names";
	if (!capability_is_held(CAP_CHECKPOINT_RESTORE) && !capability_is_held(CAP_SYS_ADMIN))
		return "without CAP_CHECKPOINT_RESTORE, code in deleted files lacks stacks and names";
	return NULL;
}

/* Only the names in the kernel's BTF are read. Parsing all of it is left to libbpf, to do once. */
bool host_can_walk_in_kernel(void)
{
	static const char loop[] = "\0bpf_loop", tree[] = "\0maple_range_64";
	AUTO_CLOSE int fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
	struct btf_header header;

	if (fd < 0)
		shortage_note(-errno);
	if (fd < 0 || read_at(fd, &header, sizeof(header), 0) || header.magic != BTF_MAGIC)
		return false;

	AUTO_FREE char *names = malloc(header.str_len);

	if (!names)
		shortage_note(-ENOMEM);
	return names && !read_at(fd, names, header.str_len, header.hdr_len + header.str_off) &&
	       memmem(names, header.str_len, loop, sizeof(loop)) &&
	       memmem(names, header.str_len, tree, sizeof(tree));
}

static uint64_t parse_version(const char *text)
{
	uint64_t parts[3] = {};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		char *end;

		parts[i] = strtoul(text, &end, 10);
		if (*end != '.')
			break;
		text = end + 1;
	}
	return KERNEL_VERSION(parts[0], parts[1], parts[2]);
}

/*
 * From 5.19, copy_from_user_nofault() could take the vmalloc lock, and so wait for the very code
 * that it had interrupted. No probe can tell without risking that, so this goes by version.
 */
bool kernel_may_freeze(const char *release, const char *version)
{
	/* Debian's release stays at x.y.0, and has the real one in its version. */
	const char *debian = strstr(version, "Debian ");
	uint64_t number = parse_version(debian ? debian + strlen("Debian ") : release);

	return (number >= KERNEL_VERSION(5, 19, 0) && number < KERNEL_VERSION(6, 1, 36)) ||
	       (number >= KERNEL_VERSION(6, 2, 0) && number < KERNEL_VERSION(6, 3, 10));
}

bool host_may_freeze(void)
{
	struct utsname name;

	return !uname(&name) && kernel_may_freeze(name.release, name.version);
}

/* A sysctl answers only the first read, and a stream without a buffer would take one digit. */
static uint64_t read_setting(const char *path, uint64_t fallback)
{
	char text[32];
	uint64_t value;

	if (read_text(text, sizeof(text), "%s", path) || parse_number(text, 0, UINT64_MAX, &value))
		return fallback;
	return value;
}

uint64_t host_max_frequency(void)
{
	return read_setting("/proc/sys/kernel/perf_event_max_sample_rate", UINT64_MAX);
}

uint32_t host_max_chain(void)
{
	uint64_t limit = read_setting("/proc/sys/kernel/perf_event_max_stack", MAX_KERNEL_FRAMES);

	return MIN(limit, MAX_KERNEL_FRAMES);
}

int host_online_cpus(id_list *cpus)
{
	char text[32 * KIB];

	int err = read_text(text, sizeof(text), "/sys/devices/system/cpu/online");

	return err ?: parse_id_list(text, 0, MAX_CPU_NUMBER, cpus);
}
