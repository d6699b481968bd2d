// SPDX-License-Identifier: BSD-2-Clause
/* The agent's config file, and through it the value of each of its flags. Nothing is started. */
#include "tests/fuzz/fuzz.h"
#include "user/cmd/agent_flags.h"

FUZZ(config)
{
	char *argv[] = { "agent", "--config", (char *)input_path(input), NULL };
	CLEANUP(agent_flags_deinit) struct agent_flags flags;
	int err = agent_flags_parse(&flags, ARRAY_SIZE(argv) - 1, argv);

	check(err <= 0 && err != -ENOMEM);
	if (err)
		return;
	check(flags.windows.duration && flags.windows.duration <= flags.windows.interval);
	check(flags.capture.options.frequency && flags.capture.options.max_stacks);
	check(flags.capture.options.max_cpu >= 0 && flags.capture.options.max_cpu <= 100);
	vector_for_each(setting, &flags.config.settings)
		check(is_utf8(setting->value ?: ""));
}
