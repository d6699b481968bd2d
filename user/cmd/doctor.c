// SPDX-License-Identifier: BSD-2-Clause
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <inttypes.h>
#include <link.h>
#include <stdarg.h>
#include <sys/utsname.h>

#include "base/fs.h"
#include "base/os/sandbox.h"
#include "base/text.h"
#include "symbolize/debug_file.h"
#include "user/capture/capture.h"
#include "user/cmd/capture_flags.h"
#include "user/cmd/commands.h"
#include "user/kernel/host.h"
#include "user/process/cgroup.h"

enum verdict {
	FINE,
	LIMITED,
	BROKEN,
};

PRINTF_LIKE(3)
static enum verdict say(enum verdict verdict, const char *topic, const char *format, ...)
{
	char raw[PATH_MAX], text[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	text_escape(text, sizeof(text), raw, TEXT_TERMINAL);
	printf("%-5s %-15s %s\n", (const char *[]){ "ok", "warn", "FAIL" }[verdict], topic, text);
	fflush(stdout);
	return verdict;
}

/* Returns whether there is no @problem. */
static bool say_unless(const char *problem, enum verdict verdict, const char *topic,
		       const char *otherwise)
{
	return say(problem ? verdict : FINE, topic, "%s", problem ?: otherwise) == FINE;
}

static void check_kernel(void)
{
	AUTO_VECTOR id_list cpus = {};
	struct utsname name = {};

	uname(&name);
	host_online_cpus(&cpus);
	say(FINE, "kernel", "%s on %s, %zu CPUs online", name.release, name.machine, cpus.count);
}

static void check_unwinding(void)
{
	if (host_may_freeze())
		say(LIMITED, "unwinding",
		    "frame pointers only: reading user stacks can freeze this kernel; upgrade to Linux 6.1.36 or 6.3.10, or RHEL's 5.14.0-362.24, or later");
	else if (!host_can_walk_in_kernel())
		say(LIMITED, "unwinding",
		    "from snapshots, at a higher cost, and with no interpreters' frames, labels or waits; those need Linux 5.18, RHEL 9.2 or later");
	else
		say(FINE, "unwinding", "in the kernel, from unwind tables");
}

static void check_frequency(void)
{
	uint64_t limit = host_max_frequency();

	say(limit < 999 ? LIMITED : FINE, "frequency",
	    "up to %" PRIu64 " Hz (kernel.perf_event_max_sample_rate)", limit);
}

static void check_cgroups(void)
{
	char path[PATH_MAX];

	if (cgroup_mount_point(path))
		say(FINE, "cgroups", "v2 at %s", path);
	else
		say(LIMITED, "cgroups",
		    "v2 is not mounted; mount it to use --cgroup, --systemd-unit and --container");
}

static void check_kernel_symbols(void)
{
	AUTO_FCLOSE FILE *kallsyms = fopen("/proc/kallsyms", "re");
	char line[1024];
	bool visible = false;

	/* Per-CPU variables come first on some kernels, and really are at 0. */
	while (kallsyms && !visible && fgets(line, sizeof(line), kallsyms))
		visible = strtoull(line, NULL, 16);
	say_unless(visible ? NULL :
			     "hidden; they need CAP_SYSLOG, and kernel.kptr_restrict below 2",
		   LIMITED, "kernel symbols", "in /proc/kallsyms");
}

static bool has_all_symbols(const char *path)
{
	AUTO_CLOSE int fd = open_regular(path);
	struct elf_file *elf;

	if (fd < 0 || elf_file_open(fd, &elf))
		return false;

	struct debug_search search = { .path = path, .root = -1 };
	struct elf_file *debug = debug_file_open(elf, &search, &(struct debug_place){});
	bool found = debug || elf_file_section(elf, ".symtab");

	elf_file_close(debug);
	elf_file_close(elf);
	return found;
}

static void check_libc_symbols(void)
{
	void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
	struct link_map *map;

	if (!libc)
		return;
	if (!dlinfo(libc, RTLD_DI_LINKMAP, &map) && has_all_symbols(map->l_name))
		say(FINE, "libc symbols", "found for %s", map->l_name);
	else
		say(LIMITED, "libc symbols",
		    "missing, so functions such as memcpy have no names; install libc6-dbg or glibc-debuginfo");
	dlclose(libc);
}

/* Loads and attaches the real program, aimed at this process alone, and takes no sample. */
static bool check_sampler(void)
{
	struct capture_flags flags;
	struct capture *capture = NULL;
	uint32_t self = getpid();

	capture_flags_init(&flags);
	flags.options.frequency = 1;
	flags.options.target.pids = (id_list){ &self, 1, 1 };

	int err = capture_create(&flags.options, &capture);

	capture_destroy(capture);
	return say_unless(err ? "does not load; the reason is on stderr" : NULL, BROKEN, "sampler",
			  "loads and attaches");
}

int doctor_main(int argc, char **argv)
{
	struct command_line line = {
		.usage =
			"Usage: stacktap doctor\n\nSays what this machine offers, what is missing, and what to do about it.\nExits with 1 if stacktap cannot sample here.\n",
		.examples = "  sudo stacktap doctor\n",
	};
	int result = flags_parse(&line, argc, argv);

	if (!result && line.command)
		result = log_error(-EINVAL, "doctor takes no command");
	if (result)
		return flags_exit_status(result);

	check_kernel();

	bool able = say_unless(host_privilege_problem(), BROKEN, "privileges", "enough to sample");

	able &= say_unless(host_btf_problem(), BROKEN, "BTF", "at " KERNEL_BTF);
	if (able)
		able = say_unless(host_lockdown_problem(), BROKEN, "lockdown", "allows sampling");
	able &= say_unless(host_proc_problem(), BROKEN, "/proc", "mounted");
	able &= say_unless(sandbox_problem(), BROKEN, "sandbox",
			   "confines the readers of programs");
	say_unless(host_pid_namespace() ? "only those of this pid namespace are sampled" : NULL,
		   LIMITED, "processes", "all are visible");
	say_unless(host_file_access_problem(), LIMITED, "files",
		   "those of any process can be read");
	if (!host_btf_problem())
		check_unwinding();
	check_frequency();
	check_cgroups();
	check_kernel_symbols();
	check_libc_symbols();
	if (able && check_sampler())
		return EXIT_SUCCESS;
	log_line(LOG_ERROR, "cannot sample here; see the lines marked FAIL");
	return EXIT_FAILURE;
}
