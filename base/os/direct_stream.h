/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A stream onto a pipe or a terminal, whose reader may stop reading. stacktap blocks its signals
 * and reads them from a descriptor, so a plain write() could be ended only by SIGKILL.
 */
#pragma once

#include <stdio.h>

/*
 * Writing fails with EINTR if @fd takes nothing for two seconds while SIGINT, SIGTERM or SIGHUP is
 * pending. Closing the stream leaves @fd open. Returns NULL if out of memory.
 */
FILE *direct_stream_open(int fd);
