// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/target/preflight.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/os/linkage.h"
#include "base/os/sandbox.h"
#include "symbolize/download.h"
#include "user/kernel/host.h"

static int check_host(const struct capture_options *options)
{
	const char *problem = host_proc_problem() ?: host_privilege_problem() ?: host_btf_problem();

	problem = problem ?: sandbox_problem();
	if (problem)
		return log_error(-EPERM, "%s", problem);
	if (options->frequency > host_max_frequency())
		return log_error(-ERANGE,
				 "%" PRIu64
				 " Hz is above kernel.perf_event_max_sample_rate; use -F %" PRIu64
				 " or less",
				 options->frequency, host_max_frequency());
	return 0;
}

int preflight_check_symbols(const struct capture_options *options)
{
	vector_for_each(folder, &options->debug_folders) {
		AUTO_CLOSE int fd = open(*folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

		if (fd < 0)
			return log_error(-errno, "--debug-dir %s: %m; give a folder of debug files",
					 *folder);
	}
	if (options->debuginfod && !strstr(options->debuginfod, "://"))
		return log_error(-EINVAL, "--debuginfod takes a URL such as https://host, not '%s'",
				 options->debuginfod);
	if (options->debuginfod && linkage_is_static())
		return log_error(-ENOTSUP, LEFT_OUT("--debuginfod"));
	if (options->debuginfod && !download_is_possible())
		return log_error(-ENOENT,
				 "--debuginfod needs libdebuginfod; install libdebuginfod1");
	return 0;
}

int preflight_check(const struct capture_options *options)
{
	return check_host(options) ?: preflight_check_symbols(options);
}

void preflight_warn(const struct capture_options *options)
{
	const struct target *target = &options->target;

	if (!options->kernel_only && host_file_access_problem())
		log_warning("%s", host_file_access_problem());
	if (host_pid_namespace() && !target->descendants && !target->pids.count &&
	    !target->tids.count)
		log_warning(
			"only the processes of this pid namespace are sampled; run in the host's to see all");
}
