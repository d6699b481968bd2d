// SPDX-License-Identifier: BSD-2-Clause
/*
 * The filter is a list of what is allowed. Two kinds of call raise SIGSYS instead of failing, so
 * that a handler can answer them for a library that cannot be told about the broker:
 *
 * - libdw opens split DWARF files by their paths.
 * - libelf calls fstat(), which a FUSE mount without allow_other refuses to all but its owner.
 *
 * The handler has no more rights than the rest of the process, so nothing depends on its honesty.
 */
#include "base/os/sandbox.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "base/os/broker.h"
#include "base/os/capability.h"
#include "base/shortage.h"
#include "base/text.h"
#include "base/util.h"

/*
 * The user and group of a confined process. Debian and systemd give this id to no account. As
 * "nobody", the process could be stopped or killed by every daemon that runs under that name.
 */
#define SANDBOX_ID 65530

/* As the unused last argument of a stat call, this marks the handler's own attempt. */
#define FROM_HANDLER 0x73616e64626f7821

/* This is CPU time. Compiling the filter takes less than 1,000 microseconds. */
#define MEMORY_CHECK_MICROSECONDS 20000

static const int harmless_calls[] = {
	/* Descriptors. All files are open read-only, except for the worker's own memfds. */
	SCMP_SYS(read), SCMP_SYS(pread64), SCMP_SYS(lseek), SCMP_SYS(write), SCMP_SYS(close),
	SCMP_SYS(recvmsg), SCMP_SYS(sendmsg), SCMP_SYS(memfd_create),
	/* Memory. qsort() asks how much there is, and malloc() wants random bytes. */
	SCMP_SYS(brk), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(madvise), SCMP_SYS(sysinfo),
	SCMP_SYS(getrandom),
	/* Its own signals and clocks. */
	SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn),
	SCMP_SYS(sigaltstack), SCMP_SYS(restart_syscall), SCMP_SYS(setitimer),
	SCMP_SYS(clock_gettime),
	/* Its own threads. */
	SCMP_SYS(futex), SCMP_SYS(rseq), SCMP_SYS(set_robust_list), SCMP_SYS(sched_yield),
	SCMP_SYS(sched_getaffinity), SCMP_SYS(getpid), SCMP_SYS(gettid), SCMP_SYS(exit),
	SCMP_SYS(exit_group)
};

static const int stat_calls[] = { SCMP_SYS(fstat), SCMP_SYS(newfstatat), SCMP_SYS(statx) };

struct rule {
	uint32_t action;
	int call;
	struct scmp_arg_cmp condition; /* zeroed for none */
};

static sandbox_open_fn *open_instead;
static void *open_context;

static int add_rule(scmp_filter_ctx filter, struct rule rule)
{
	return seccomp_rule_add_array(filter, rule.action, rule.call, !!rule.condition.op,
				      &rule.condition);
}

static int add_rules(scmp_filter_ctx filter)
{
	const struct rule rules[] = {
		{ SCMP_ACT_ALLOW, SCMP_SYS(mmap), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0) },
		{ SCMP_ACT_ALLOW, SCMP_SYS(mprotect), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0) },

		/* The other fcntl() commands are refused, since they take locks or send signals. */
		{ SCMP_ACT_ALLOW, SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_DUPFD_CLOEXEC) },
		{ SCMP_ACT_ALLOW, SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_GETFD) },

		/* It can abort(), and lower its own limits. */
		{ SCMP_ACT_ALLOW, SCMP_SYS(tgkill), SCMP_A0(SCMP_CMP_EQ, getpid()) },
		{ SCMP_ACT_ALLOW, SCMP_SYS(prlimit64), SCMP_A0(SCMP_CMP_EQ, 0) },

		/* Threads, but no processes. A filter cannot see the flags of clone3(). */
		{ SCMP_ACT_ALLOW, SCMP_SYS(clone),
		  SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD) },
		{ SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), {} },

		/* Nothing is a link, so realpath() gives back the path that it was given. */
		{ SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(readlink), {} },
		{ SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(readlinkat), {} },

		{ SCMP_ACT_TRAP, SCMP_SYS(openat),
		  SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY) },
	};
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(harmless_calls); i++)
		err = seccomp_rule_add(filter, SCMP_ACT_ALLOW, harmless_calls[i], 0);
	for (size_t i = 0; !err && i < ARRAY_SIZE(rules); i++)
		err = add_rule(filter, rules[i]);
	for (size_t i = 0; !err && i < ARRAY_SIZE(stat_calls); i++)
		err = seccomp_rule_add(filter, SCMP_ACT_ALLOW, stat_calls[i], 1, SCMP_A5(SCMP_CMP_EQ, FROM_HANDLER)) ?:
			      seccomp_rule_add(filter, SCMP_ACT_TRAP, stat_calls[i], 1,
					       SCMP_A5(SCMP_CMP_NE, FROM_HANDLER));
	return err;
}

static void end_if_out_of_memory(int signal)
{
	(void)signal;
	if (shortage_note(-errno) == -ENOMEM)
		_exit(EXIT_FAILURE);
}

static void check_memory_every(long microseconds)
{
	struct timeval period = { .tv_usec = microseconds };

	sigaction(SIGVTALRM, &(struct sigaction){ .sa_handler = end_if_out_of_memory }, NULL);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ period, period }, NULL);
}

/*
 * Writes the filter's instructions to @fd. After a failed allocation, libseccomp 2.5 can loop for
 * ever, or report success and give a wrong filter. Only errno tells.
 */
static int compile_filter(int fd)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));

	if (!filter)
		return -ENOMEM;
	errno = 0;
	check_memory_every(MEMORY_CHECK_MICROSECONDS);

	int err = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(EPERM));

	err = err ?: add_rules(filter);
	err = err ?: seccomp_export_bpf(filter, fd);
	end_if_out_of_memory(0);
	check_memory_every(0);
	seccomp_release(filter);
	return err;
}

/* The filter comes through a pipe, since ulimit -f would apply even to a file in memory. */
static int load_filter(void)
{
	struct sock_filter code[PIPE_BUF / sizeof(struct sock_filter)];
	int ends[2];

	if (pipe2(ends, O_NONBLOCK))
		return -errno;

	AUTO_CLOSE int from = ends[0];
	AUTO_CLOSE int to = ends[1];
	int err = compile_filter(to);

	if (err)
		return err;

	ssize_t size = read(from, code, sizeof(code));
	struct sock_fprog program = { size / sizeof(*code), code };

	return size < 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) ? -errno : 0;
}

static long emulate_stat(int call, const long *arguments)
{
	int fd = (int)arguments[0];

	if (call != SYS_fstat && arguments[1] && *(const char *)arguments[1])
		return -EPERM;
	if (!syscall(call, fd, arguments[1], arguments[2], arguments[3], arguments[4],
		     FROM_HANDLER))
		return 0;
	if (errno != EACCES)
		return -errno;
	if (call == SYS_statx)
		return broker_statx(fd, (struct statx *)arguments[4]);
	return broker_fstat(fd, (struct stat *)arguments[call == SYS_fstat ? 1 : 2]);
}

static long emulate(int call, const long *arguments)
{
	if (call != SYS_openat)
		return emulate_stat(call, arguments);
	return open_instead ? open_instead(open_context, (const char *)arguments[1]) : -EPERM;
}

static void on_trapped_call(int signal, siginfo_t *details, void *context)
{
	mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
	int before = errno;

	(void)signal;
#ifdef __x86_64__
	greg_t *registers = machine->gregs;
	const long arguments[] = { registers[REG_RDI], registers[REG_RSI], registers[REG_RDX],
				   registers[REG_R10], registers[REG_R8] };

	registers[REG_RAX] = emulate(details->si_syscall, arguments);
#else
	long arguments[5];

	memcpy(arguments, machine->regs, sizeof(arguments));
	machine->regs[0] = emulate(details->si_syscall, arguments);
#endif
	errno = before;
}

static int catch_trapped_calls(void)
{
	struct sigaction action = { .sa_sigaction = on_trapped_call,
				    .sa_flags = SA_SIGINFO | SA_NODEFER };
	sigset_t trap;

	sigemptyset(&trap);
	sigaddset(&trap, SIGSYS);
	if (sigaction(SIGSYS, &action, NULL) || sigprocmask(SIG_UNBLOCK, &trap, NULL))
		return -errno;
	return 0;
}

/*
 * Unmaps the BPF maps, rings and counters that our parent shares. None of those is a file with a
 * name. A shared mapping of a named file can only be from a library that the user has preloaded.
 */
static int unmap_shared_memory(void)
{
	AUTO_FCLOSE FILE *maps = fopen("/proc/self/maps", "re");
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	if (!maps)
		return -errno;
	while (getline(&line, &size, maps) > 0) {
		char *rest;
		uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
		bool is_shared = rest[strlen(" rwx")] == 's';
		bool is_named = strstr(rest, " /") && !ends_with(rest, " (deleted)\n");

		if (is_shared && !is_named && !shortage_is_noted_at((void *)start) &&
		    munmap((void *)start, end - start))
			return -errno;
	}
	return feof(maps) ? 0 : -errno;
}

/* Without CAP_KILL, our parent could not end a process of another user. */
static int leave_user_0(void)
{
	if ((getuid() && geteuid()) || !capability_is_held(CAP_KILL))
		return 0;
	if (!setgroups(0, NULL) && !setgid(SANDBOX_ID) && !setuid(SANDBOX_ID))
		return 0;

	/* We lack the capability, or the id does not exist in our user namespace. */
	return errno == EPERM || errno == EINVAL ? 0 : -errno;
}

const char *sandbox_problem(void)
{
	/* A kernel that allows filters tries to read this one from NULL, and fails with EFAULT. */
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) && errno == EFAULT)
		return NULL;
	return "programs are read only under a seccomp filter, and none can be set here; it takes CONFIG_SECCOMP_FILTER, and the prctl system call";
}

int sandbox_enter(void)
{
	pid_t parent = getppid();
	int err = unmap_shared_memory() ?: leave_user_0();

	if (err)
		return err;
	if (!capabilities_confine(false))
		return -errno;

	/* Changing the user has cleared the parent-death signal. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		return -ESRCH;
	return catch_trapped_calls() ?: load_filter();
}

void sandbox_redirect_open(sandbox_open_fn *open, void *context)
{
	open_instead = open;
	open_context = context;
}
