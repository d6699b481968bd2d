// SPDX-License-Identifier: BSD-2-Clause
#include "user/kernel/host.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/btf.h>
#include <linux/version.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/fs.h"
#include "base/os/capability.h"
#include "base/shortage.h"
#include "base/util.h"
#include "bpf/shared/records.h"

/* The kernel gives its initial namespaces these fixed inode numbers. */
#define INITIAL_PID_NAMESPACE  0xeffffffcU
#define INITIAL_USER_NAMESPACE 0xeffffffdU

/*
 * Returns the namespace's inode number, or 0 if it is the @initial namespace or the kernel lacks
 * that kind.
 */
static uint32_t other_namespace(const char *path, uint32_t initial)
{
	struct stat status;

	return stat(path, &status) || status.st_ino == initial ? 0 : status.st_ino;
}

uint32_t host_pid_namespace(void)
{
	return other_namespace("/proc/self/ns/pid", INITIAL_PID_NAMESPACE);
}

/* The file has a line for each hierarchy, and that of v2, which starts with 0, comes last. */
bool host_has_cgroup_v1(void)
{
	char start[4];

	return !read_text(start, sizeof(start), "/proc/self/cgroup") && start[0] > '0';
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

/*
 * Each feature is detected by a name in the kernel's BTF. The kernel's version says too little,
 * because RHEL backports features.
 */
enum feature {
	PROBE_READ_KERNEL,
	GET_ATTACH_COOKIE,
	LOOP,
	COPY_FROM_USER_TASK,
	MAPLE_TREE,
	RB_TREE,
};

static const char *const feature_names[] = {
	[PROBE_READ_KERNEL] = "BPF_FUNC_probe_read_kernel",
	[GET_ATTACH_COOKIE] = "BPF_FUNC_get_attach_cookie",
	[LOOP] = "BPF_FUNC_loop",
	[COPY_FROM_USER_TASK] = "BPF_FUNC_copy_from_user_task",
	[MAPLE_TREE] = "mm_mt",
	[RB_TREE] = "mm_rb",
};

/* The BTF's string section. Parsing the types is slow, and libbpf does that later anyway. */
struct btf_names {
	char *file; /* a mapping of the file up to their end, or NULL */
	size_t start, size;
};

static void btf_names_deinit(struct btf_names *names)
{
	if (names->file)
		munmap(TAKE(names->file), names->start + names->size);
}

/*
 * From Linux 6.16 the file can be mapped, which saves a twentieth of the time that a start takes.
 */
static bool btf_names_read(struct btf_names *names)
{
	AUTO_CLOSE int fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
	struct btf_header header;

	if (fd < 0)
		shortage_note(-errno);
	if (fd < 0 || read_at(fd, &header, sizeof(header), 0) || header.magic != BTF_MAGIC)
		return false;

	size_t start = (size_t)header.hdr_len + header.str_off, end = start + header.str_len;
	char *file = mmap(NULL, end, PROT_READ, MAP_PRIVATE, fd, 0);
	bool is_mapped = file != MAP_FAILED;

	if (!is_mapped)
		file = mmap(NULL, end, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (file == MAP_FAILED) {
		shortage_note(-errno);
		return false;
	}
	*names = (struct btf_names){ file, start, header.str_len };
	return is_mapped || !read_at(fd, file + start, header.str_len, start);
}

static bool has_name(const struct btf_names *names, const char *name)
{
	char between_zeros[64];
	int length = snprintf(between_zeros, sizeof(between_zeros), "%c%s", 0, name);

	return memmem(names->file + names->start, names->size, between_zeros, length + 1);
}

/* The first successful read of the BTF is cached for all features. */
static bool has(enum feature feature)
{
	static unsigned int found;
	CLEANUP(btf_names_deinit) struct btf_names names = {};
	bool is_read = !found && btf_names_read(&names);

	/* No kernel has both trees, and a name that is absent takes the longest to search for. */
	for (size_t i = 0; is_read && i < ARRAY_SIZE(feature_names); i++)
		if (i != RB_TREE || !(found >> MAPLE_TREE & 1))
			found |= has_name(&names, feature_names[i]) << i;
	return found >> feature & 1;
}

/*
 * Detects lockdown by loading a program that calls bpf_probe_read_kernel() without arguments.
 * Normally the verifier rejects the arguments with EACCES. Lockdown hides the helper, so the
 * verifier answers EINVAL, as it does for a helper that it does not know. Unlike reading
 * /sys/kernel/security, this works in a container too.
 */
const char *host_lockdown_problem(void)
{
	static const struct bpf_insn call[] = {
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	AUTO_CLOSE int result = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "Dual BSD/GPL", call,
					      ARRAY_SIZE(call), NULL);

	if (result != -EINVAL || !has(PROBE_READ_KERNEL))
		return NULL;
	return "kernel lockdown forbids BPF to read the kernel's memory; boot with lockdown=integrity, not confidentiality";
}

bool host_has_tracepoint(const char *name)
{
	char type[48];
	CLEANUP(btf_names_deinit) struct btf_names names = {};

	snprintf(type, sizeof(type), "btf_trace_%s", name);
	return btf_names_read(&names) && has_name(&names, type);
}

bool host_can_walk_in_kernel(void)
{
	return has(LOOP) && (has(MAPLE_TREE) || has(RB_TREE));
}

/* A kernel that cannot answers EINVAL. Any other failure is left for the real load to report. */
bool host_can_tail_call(void)
{
	AUTO_CLOSE int array = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, NULL, sizeof(uint32_t),
					      sizeof(uint32_t), 1, NULL);
	const struct bpf_insn code[] = {
		{ BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, .imm = array },
		{},
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, .imm = 0 },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call },
		{ BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = 1 },
		{ .code = BPF_JMP | BPF_EXIT },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	AUTO_CLOSE int result = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "Dual BSD/GPL", code,
					      ARRAY_SIZE(code), NULL);

	return result != -EINVAL;
}

bool host_can_measure_waits(void)
{
	return host_can_walk_in_kernel() && has(COPY_FROM_USER_TASK);
}

/* Every kernel has PROBE_READ_KERNEL, so finding it proves that the BTF could be read. */
bool host_lacks_probe_cookies(void)
{
	return has(PROBE_READ_KERNEL) && !has(GET_ATTACH_COOKIE);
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
 * RHEL 9 took in the bug described below at 5.14.0-293, and its fix at -399. RHEL 9.3 is -362, and
 * got the fix in its update -362.24.
 */
static bool rhel_may_freeze(const char *release)
{
	const char *dash = strchr(release, '-');
	char *end;

	if (!dash || !strstr(dash, ".el9"))
		return false;

	uint64_t build = strtoul(dash + 1, &end, 10);
	uint64_t update = *end == '.' ? strtoul(end + 1, NULL, 10) : 0;

	return build >= 293 && build < 399 && !(build == 362 && update >= 24);
}

/*
 * From Linux 5.19, copy_from_user_nofault() could take the vmalloc lock. Called from a timer
 * interrupt, it then deadlocks if the interrupted code holds that lock. Testing for the bug could
 * freeze the machine, so this goes by the kernel's version.
 */
bool kernel_may_freeze(const char *release, const char *version)
{
	/* Debian's uname -r stays at x.y.0, and its uname -v has the real version. */
	const char *debian = strstr(version, "Debian ");
	uint64_t number = parse_version(debian ? debian + strlen("Debian ") : release);

	if (number == KERNEL_VERSION(5, 14, 0))
		return rhel_may_freeze(release);
	return (number >= KERNEL_VERSION(5, 19, 0) && number < KERNEL_VERSION(6, 1, 36)) ||
	       (number >= KERNEL_VERSION(6, 2, 0) && number < KERNEL_VERSION(6, 3, 10));
}

bool host_may_freeze(void)
{
	struct utsname name;

	return !uname(&name) && kernel_may_freeze(name.release, name.version);
}

/* A numeric sysctl returns data only to the first read(), so the value must be read in one call. */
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
