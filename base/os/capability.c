// SPDX-License-Identifier: BSD-2-Clause
#include "base/os/capability.h"

#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

bool capability_is_held(unsigned int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

/* Fails unless we have all of @mask. The ambient set is emptied along with the inheritable one. */
static bool keep_only(uint32_t mask)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
		{ .effective = mask, .permitted = mask },
	};

	return !syscall(SYS_capset, &header, sets);
}

bool capabilities_drop(void)
{
	return keep_only(0);
}

bool capabilities_confine(bool may_read)
{
	/*
	 * A worker has a copy of our memory. Once it has no privileges, its user's other processes
	 * must still not read that.
	 */
	if (prctl(PR_SET_DUMPABLE, 0) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return false;

	/* CAP_DAC_OVERRIDE allows writing too, but it is often all that a container is given. */
	return (may_read && (keep_only(CAP_TO_MASK(CAP_DAC_READ_SEARCH)) ||
			     keep_only(CAP_TO_MASK(CAP_DAC_OVERRIDE)))) ||
	       capabilities_drop();
}
