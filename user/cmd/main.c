// SPDX-License-Identifier: BSD-2-Clause
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "user/cmd/commands.h"
#include "user/cmd/flags.h"
#include "user/cmd/startup.h"
#include "user/cmd/version.h"

static const struct command {
	const char *name, *summary;
	int (*main)(int argc, char **argv);
} commands[] = {
	{ "record", "profile the machine, a cgroup, some processes or a command", record_main },
	{ "top", "show live what uses the CPU", top_main },
	{ "dump", "print what every thread of a process is doing now", dump_main },
	{ "trace", "count and time every call of some functions", trace_main },
	{ "report", "show, merge, compare or convert profiles", report_main },
	{ "agent", "profile continuously or on a schedule", agent_main },
	{ "ctl", "steer a running agent, record or trace", ctl_main },
	{ "doctor", "say what this machine offers, and what is missing", doctor_main },
};

static void print_help(void)
{
	puts("Usage: stacktap COMMAND [OPTIONS]\n\nA system-wide stack profiler.\n\nCommands:");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-8s %s\n", commands[i].name, commands[i].summary);
	puts("\nEach has a --help, with examples. To start: sudo stacktap record -d 10s");
}

/*
 * Opens /dev/null on any closed standard descriptor, so that a file opened later does not receive
 * our messages. It is read-only, so writes still fail.
 */
static void occupy_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY);
}

static bool steers_us(const char *variable)
{
	static const char *const prefixes[] = { "STACKTAP_", "DEBUGINFOD_", "TERMINFO",
						"TERMCAP=", "SSLKEYLOGFILE=" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(variable, prefixes[i]))
			return true;
	return false;
}

/*
 * If we have privileges that our caller lacks, as by file capabilities, removes the variables that
 * steer us or the libraries that we load. The dynamic loader has done the same for its own.
 */
static void distrust_environment(void)
{
	char **kept = environ;

	if (!getauxval(AT_SECURE))
		return;
	for (char **variable = environ; *variable; variable++)
		if (!steers_us(*variable))
			*kept++ = *variable;
	*kept = NULL;
}

static int run(const struct command *command, int argc, char **argv)
{
	int status = command->main(argc, argv);

	log_shortage();
	if (status)
		repeat_dropped_error(true);
	return status;
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";

	occupy_standard_descriptors();
	distrust_environment();
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(name, commands[i].name))
			return run(&commands[i], argc - 1, argv + 1);

	if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help")) {
		print_help();
	} else if (!strcmp(name, "--version")) {
		version_print();
	} else {
		if (argc > 1)
			log_line(LOG_ERROR, "unknown command '%s'; see stacktap --help", name);
		else
			log_line(LOG_ERROR, "no command given; see stacktap --help");
		return EXIT_USAGE;
	}
	return flags_exit_status(FLAGS_HELP_SHOWN);
}
