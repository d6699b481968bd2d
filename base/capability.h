/* SPDX-License-Identifier: BSD-2-Clause */
/* Giving up capabilities, in a process that has been forked for one job. */
#pragma once

#include <stdbool.h>

/* Leaves none in any set. Returns false, with errno set, if it fails. */
bool capabilities_drop(void);

/* For a worker, which can then gain none again. It keeps the one to read any file if @may_read. */
void capabilities_confine(bool may_read);
