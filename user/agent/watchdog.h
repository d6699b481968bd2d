/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tells systemd that the agent is ready, and then that its event loop still turns, as sd_notify(3)
 * describes. Without NOTIFY_SOCKET in the environment, it does nothing.
 */
#pragma once

#include "user/session/loop.h"

struct watchdog {
	struct loop_source timer;
	uint64_t interval;
};

/* Call it once the agent samples. @watchdog must last as long as @loop. Returns 0 or -ENOMEM. */
int watchdog_start(struct watchdog *watchdog, struct loop *loop);
