// SPDX-License-Identifier: BSD-2-Clause
/*
 * A library for LD_PRELOAD that makes something go wrong at one allocation, in the process or in
 * any that it forks. A mapping and a fork count as allocations. What it runs is left alone.
 *
 *	INJECT_LOG	an empty file, which gets a struct log
 *	INJECT_AT	the allocation's number, or its site; without this, all sites are listed
 *	INJECT		"fail" it, "starve" all from there on, use up the "descriptors", or a signal
 *
 * A site is the places in the code that an allocation came through, so it means the same in runs
 * whose timing differs. The log takes no descriptor, since those are being tested too.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

/* Of the program's own frames. A library's many sites are told apart by fewer. */
#define DEPTH	      4
#define LIBRARY_DEPTH 1

#define LOG_SIZE   (1 << 20)
#define SITE_SIZE  256
#define MAX_LISTED (1 << 14)

#define CALLER __builtin_return_address(0)

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
pid_t __fork(void);

struct site {
	char text[SITE_SIZE];
	size_t length;
	const void *caller; /* NULL once the walk has got there */
	int own_frames;
	bool in_library;
};

static struct log {
	atomic_ulong allocations;
	atomic_uint length;
	atomic_int has_struck;
	char text[];
} * shared;

static const char *wanted_site, *action;
static unsigned long wanted_number;
static pid_t main_pid;

/* The program's name is empty. */
static const char *locate(const void *address, unsigned long *offset)
{
	struct dl_find_object object;

	*offset = 0;
	if (_dl_find_object((void *)address, &object))
		return "?";
	*offset = (unsigned long)address - object.dlfo_link_map->l_addr;
	return basename(object.dlfo_link_map->l_name);
}

static void add_place(struct site *site, const char *file, unsigned long offset)
{
	site->length += snprintf(site->text + site->length, SITE_SIZE - site->length, "%.30s+%lx ",
				 file, offset);
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *context)
{
	struct site *site = context;
	const void *address = (void *)_Unwind_GetIP(frame);
	unsigned long offset;

	if (site->caller && site->caller != address)
		return _URC_NO_REASON;

	const char *file = locate(address, &offset);
	bool enters_library =
		*file && !site->in_library && !site->own_frames && strcmp(file, "libc.so.6") != 0;

	if (site->caller || enters_library || !*file)
		add_place(site, file, offset);
	site->caller = NULL;
	site->in_library |= enters_library;
	site->own_frames += !*file;
	return site->own_frames < (site->in_library ? LIBRARY_DEPTH : DEPTH) ? _URC_NO_REASON :
									       _URC_END_OF_STACK;
}

static struct site site_of(const void *caller)
{
	struct site site = { .caller = caller };

	_Unwind_Backtrace(add_frame, &site);
	return site;
}

static void log_site(const char *event, const struct site *site)
{
	char line[2 * SITE_SIZE];
	size_t length = snprintf(line, sizeof(line), "%s %s %s\n", event,
				 getpid() == main_pid ? "main" : "worker", site->text);
	size_t start = atomic_fetch_add(&shared->length, length);

	if (sizeof(*shared) + start + length <= LOG_SIZE)
		memcpy(shared->text + start, line, length);
}

static void list_once(const struct site *site)
{
	static unsigned long listed[MAX_LISTED];
	unsigned long hash = 1;

	for (size_t i = 0; i < site->length; i++)
		hash = hash * 1000003 + site->text[i];
	for (unsigned long i = hash; listed[i % MAX_LISTED] != hash; i++) {
		if (!listed[i % MAX_LISTED]) {
			listed[i % MAX_LISTED] = hash;
			log_site("site", site);
			return;
		}
	}
}

/* The first test is cheap, and rules out most. */
static bool is_wanted_site(const void *caller)
{
	unsigned long offset;

	locate(caller, &offset);
	return offset == strtoul(strrchr(strndupa(wanted_site, strcspn(wanted_site, " ")), '+'),
				 NULL, 16) &&
	       !strcmp(site_of(caller).text, wanted_site);
}

static void use_up_descriptors(void)
{
	rlim_t unused = 0;

	while (fcntl((int)unused, F_GETFD) >= 0)
		unused++;
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ unused, unused });
}

/* As a terminal or systemd does, to the whole group. SIGKILL spares the workers, to test them. */
static void send_signal(int number)
{
	kill(number == SIGKILL ? main_pid : -main_pid, number);
}

static bool strike(const void *caller)
{
	struct site site = site_of(caller);

	log_site("struck", &site);
	if (!strcmp(action, "fail") || !strcmp(action, "starve"))
		return true;
	if (!strcmp(action, "descriptors"))
		use_up_descriptors();
	else
		send_signal((int)strtol(action, NULL, 10));
	return false;
}

/* A confined worker cannot send one. */
static bool can_strike(void)
{
	return !strtol(action, NULL, 10) || !kill(main_pid, 0);
}

static bool is_refused(const void *caller)
{
	unsigned long number = atomic_fetch_add(&shared->allocations, 1) + 1;

	if (shared->has_struck)
		return !strcmp(action, "starve");
	if (!wanted_site && !wanted_number) {
		struct site site = site_of(caller);

		list_once(&site);
		return false;
	}
	return (wanted_site ? is_wanted_site(caller) : number == wanted_number) && can_strike() &&
	       !atomic_exchange(&shared->has_struck, true) && strike(caller);
}

static bool fails(const void *caller)
{
	int before = errno;
	bool result = shared && is_refused(caller);

	errno = result ? ENOMEM : before;
	return result;
}

void *malloc(size_t size)
{
	return fails(CALLER) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return fails(CALLER) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
	return size && fails(CALLER) ? NULL : __libc_realloc(old, size);
}

void *mmap(void *address, size_t size, int access, int flags, int fd, off_t offset)
{
	if (fails(CALLER))
		return MAP_FAILED;
	return (void *)syscall(SYS_mmap, address, size, (long)access, (long)flags, (long)fd,
			       offset);
}

void *mmap64(void *address, size_t size, int access, int flags, int fd, off64_t offset)
	__attribute__((alias("mmap")));

pid_t fork(void)
{
	return fails(CALLER) ? -1 : __fork();
}
/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */

static void on_crash(int number, siginfo_t *details, void *context)
{
	const mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
#ifdef __x86_64__
	struct site site = site_of((void *)registers->gregs[REG_RIP]);
#else
	struct site site = site_of((void *)registers->pc);
#endif

	(void)details;
	log_site("crashed", &site);
	raise(number);
}

__attribute__((constructor)) static void begin(void)
{
	static const int crashes[] = { SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP };
	struct sigaction handler = { .sa_sigaction = on_crash,
				     .sa_flags = SA_SIGINFO | SA_RESETHAND };
	const char *at = getenv("INJECT_AT") ?: "";
	int fd = open(getenv("INJECT_LOG") ?: "", O_RDWR);

	if (fd < 0 || ftruncate(fd, LOG_SIZE))
		abort();
	for (size_t i = 0; i < sizeof(crashes) / sizeof(*crashes); i++)
		sigaction(crashes[i], &handler, NULL);
	unsetenv("LD_PRELOAD");
	main_pid = getpid();
	action = getenv("INJECT") ?: "fail";
	wanted_site = strchr(at, '+') ? at : NULL;
	wanted_number = wanted_site ? 0 : strtoul(at, NULL, 10);
	shared = mmap(NULL, LOG_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
}
