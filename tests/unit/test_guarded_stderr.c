// SPDX-License-Identifier: BSD-2-Clause
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/os/guarded_stderr.h"
#include "base/util.h"
#include "tests/unit/unit.h"

/* Runs @scene in a child whose stderr is a guarded pipe, of which it gets the reading end. */
static void assert_scene(bool (*scene)(int reader))
{
	pid_t child = fork();
	int ends[2], status;

	if (!child) {
		bool is_ready = !pipe(ends) && dup2(ends[1], STDERR_FILENO) >= 0 &&
				!close(ends[1]) && !guarded_stderr_install();

		_exit(!is_ready || !scene(ends[0]));
	}
	require(waitpid(child, &status, 0) == child);
	assert_int_equal(status, 0);
}

/* Longer than a pipe, so poll() finds room and write() blocks all the same. */
static char long_line[2 * MIB];

static bool write_long_line(void)
{
	memset(long_line, 'x', sizeof(long_line));
	long_line[sizeof(long_line) - 1] = '\n';
	return fwrite(long_line, sizeof(long_line), 1, stderr);
}

static bool cut_a_line(int reader)
{
	char text[256] = "";
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	if (write_long_line() || fputs("dropped too\n", stderr) >= 0 ||
	    read(reader, long_line, sizeof(long_line)) <= 0 || fputs("next\n", stderr) < 0)
		return false;
	return guarded_stderr_dropped() == 2 && read(reader, text, sizeof(text) - 1) > 0 &&
	       !strcmp(text, "\nstacktap: warning: stderr was not being read; messages dropped: 2\n"
			     "next\n");
}

TEST(a_write_that_blocks_halfway_is_ended_and_the_gap_is_announced)
{
	assert_scene(cut_a_line);
}

static bool wait_for_a_slow_reader(int reader)
{
	if (!fork()) {
		close(STDERR_FILENO);
		usleep(200000);
		while (read(reader, long_line, sizeof(long_line)) > 0)
			continue;
		_exit(EXIT_SUCCESS);
	}
	guarded_stderr_set_stall_timeout(600 * NSEC_PER_SEC);
	return write_long_line() && !guarded_stderr_dropped();
}

TEST(with_stall_timeout_a_slow_reader_gets_everything)
{
	assert_scene(wait_for_a_slow_reader);
}

RUN_TESTS(T(a_write_that_blocks_halfway_is_ended_and_the_gap_is_announced),
	  T(with_stall_timeout_a_slow_reader_gets_everything))
