// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/child.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/os/capability.h"
#include "base/os/linkage.h"
#include "base/parse.h"
#include "base/shortage.h"
#include "base/text.h"
#include "base/util.h"
#include "user/cmd/startup.h"
#include "user/kernel/host.h"

struct failure {
	int error;
	bool in_exec, in_preload;
};

static int find_groups(struct child *child)
{
	for (int count = 16;;) {
		int room = count;

		if (vector_reserve(&child->groups, (size_t)room))
			return -ENOMEM;
		if (getgrouplist(child->user, child->gid, child->groups.items, &count) >= 0) {
			child->groups.count = count;
			return 0;
		}

		/*
		 * getgrouplist() fails without asking for more room only if its own allocation
		 * failed.
		 */
		if (count <= room)
			return -ENOMEM;
	}
}

static int find_user(struct child *child, const char *name)
{
	const struct passwd *account = getpwnam(name);
	uint64_t uid;

	if (!account && !parse_number(name, 0, UINT32_MAX, &uid))
		account = getpwuid(uid);
	if (!account) {
		shortage_note(-errno);
		if (linkage_is_static())
			return log_error(-ENOENT, "'%s' is not in /etc/passwd; " LEFT_OUT("NSS"),
					 name);
		return log_error(-ENOENT, "there is no user '%s'; check the name with id", name);
	}
	if (!capability_is_held(CAP_SETUID) || !capability_is_held(CAP_SETGID))
		return log_error(-EPERM, "--user needs CAP_SETUID and CAP_SETGID; run with sudo");

	/* A command that runs as root regains every capability, which this caller does not have. */
	if (!account->pw_uid && getuid() && getauxval(AT_SECURE))
		return log_error(-EPERM,
				 "file capabilities do not allow --user root; run with sudo");
	child->uid = account->pw_uid;
	child->gid = account->pw_gid;
	child->user = strdup(account->pw_name);
	child->home = strdup(account->pw_dir);
	return child->user && child->home ? find_groups(child) : -ENOMEM;
}

int child_check_usage(char **argv, const char *user)
{
	if (argv && !argv[0])
		return log_error(-EINVAL, "no command after --");
	if (user && !argv)
		return log_error(-EINVAL, "--user says who runs a command; give one after --");
	return 0;
}

int child_init(struct child *child, char **argv, const char *user)
{
	*child = (struct child){ .argv = argv, .exit_status = EXIT_OWN_FAILURE };
	sigprocmask(SIG_SETMASK, NULL, &child->signal_mask);
	getrlimit(RLIMIT_NOFILE, &child->file_limit);

	/* If SIGCHLD was inherited as ignored, the kernel would discard the exit status. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &child->child_action);
	return user ? find_user(child, user) : 0;
}

void child_deinit(struct child *child)
{
	free(child->user);
	free(child->home);
	vector_deinit(&child->groups);
}

static bool become_user(const struct child *child)
{
	/* Leaving root drops the capabilities by itself, but we may have had them without root. */
	return !setgroups(child->groups.count, child->groups.items) && !setgid(child->gid) &&
	       !setuid(child->uid) && capabilities_drop() && !setenv("HOME", child->home, 1) &&
	       !setenv("USER", child->user, 1) && !setenv("LOGNAME", child->user, 1);
}

/* The loader would only print a line about a library that it cannot read, for every program. */
static bool set_preload(const char *library, struct failure *failure)
{
	const char *others = getenv("LD_PRELOAD");
	AUTO_FREE char *list = format_text("%s%s%s", library, others ? ":" : "", others ?: "");

	failure->in_preload = !list || access(library, R_OK) || setenv("LD_PRELOAD", list, 1);
	return !failure->in_preload;
}

static _Noreturn void run(const struct child *child, int report)
{
	struct failure failure = {};

	if ((!child->stdout_to_stderr || dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) &&
	    !setrlimit(RLIMIT_NOFILE, &child->file_limit) && (!child->user || become_user(child)) &&
	    (!child->preload || set_preload(child->preload, &failure))) {
		sigaction(SIGCHLD, &child->child_action, NULL);
		sigprocmask(SIG_SETMASK, &child->signal_mask, NULL);
		execvp(child->argv[0], child->argv);
		failure.in_exec = true;
	}
	failure.error = errno;
	(void)!write(report, &failure, sizeof(failure));
	_exit(EXIT_OWN_FAILURE);
}

static int report_failure(struct child *child, struct failure failure)
{
	if (failure.in_preload)
		return log_error(
			-failure.error,
			"%s cannot load %s: %m; install stacktap where its user can read it",
			child->argv[0], child->preload);
	if (failure.in_exec)
		child->exit_status = failure.error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	return log_error(-failure.error, "cannot run %s: %m", child->argv[0]);
}

int child_start(struct child *child)
{
	struct failure failure;
	int report[2];

	/* Adopting the orphans keeps all of the command's processes among our descendants. */
	if (prctl(PR_SET_CHILD_SUBREAPER, 1) || pipe2(report, O_CLOEXEC))
		return log_error(-errno, "cannot start %s: %m", child->argv[0]);

	pid_t pid = fork();

	if (!pid)
		run(child, report[1]);
	failure = (struct failure){ .error = errno };
	close(report[1]);

	AUTO_CLOSE int result = report[0];

	/* A successful exec closes the pipe. */
	if (pid > 0 && read(result, &failure, sizeof(failure)) != sizeof(failure)) {
		child->pid = pid;
		child->started = true;
		return 0;
	}
	if (pid > 0)
		waitpid(pid, NULL, 0);
	return report_failure(child, failure);
}

/* Returns 0 or an errno, as exec would. */
static int check_program(const char *path)
{
	struct stat status;

	if (stat(path, &status) || access(path, X_OK))
		return errno;
	return S_ISREG(status.st_mode) ? 0 : EACCES;
}

static int search_path(const char *name, char path[PATH_MAX])
{
	int error = ENOENT;

	for (const char *folder = getenv("PATH") ?: "/bin:/usr/bin";; folder++) {
		int length = (int)strcspn(folder, ":");

		snprintf(path, PATH_MAX, "%.*s/%s", length ?: 1, length ? folder : ".", name);

		int found = check_program(path);

		error = !found || found == EACCES ? found : error;
		folder += length;
		if (!error || !*folder)
			return error;
	}
}

int child_find_program(struct child *child, char path[PATH_MAX])
{
	const char *name = child->argv[0];

	snprintf(path, PATH_MAX, "%s", name);

	int error = !*name || strchr(name, '/') ? check_program(name) : search_path(name, path);

	return error ? report_failure(child, (struct failure){ error, .in_exec = true }) : 0;
}

/* Reaps the command if it has ended, and any of its orphans that have. */
static void reap(struct child *child, bool wait)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, wait && child->pid ? 0 : WNOHANG)) > 0;) {
		if (pid != child->pid)
			continue;
		child->pid = 0;
		child->exit_status =
			WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	}
}

bool child_read_signals(struct child *child, int signals)
{
	bool stop = read_stop_signal(signals);

	if (!child || !child->started)
		return stop;
	reap(child, false);
	return stop || !child->pid;
}

static void wait_for(struct child *child, int signals)
{
	sigset_t stops = stop_signals();

	child_read_signals(child, signals);
	if (!child->pid)
		return;
	log_plain("Waiting for %s to end.", child->argv[0]);
	sigprocmask(SIG_UNBLOCK, &stops, NULL);
	reap(child, true);
}

int child_finish(struct child *child, int signals, int error)
{
	if (error)
		log_failure(error);
	if (!child)
		return error ? EXIT_FAILURE : EXIT_SUCCESS;
	if (child->started)
		wait_for(child, signals);
	return error && (child->started || !child->exit_status) ? EXIT_OWN_FAILURE :
								  child->exit_status;
}
