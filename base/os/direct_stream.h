/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A stream onto a pipe, a terminal or the like, whose reader may stop reading. A process that has
 * blocked its signals, to take them from a descriptor, would wait in write() until SIGKILL.
 */
#pragma once

#include <stdio.h>

/*
 * Writing fails with EINTR if @fd takes nothing for two seconds while SIGINT, SIGTERM or SIGHUP is
 * pending. Closing the stream leaves @fd open. Returns NULL if out of memory.
 */
FILE *direct_stream_open(int fd);
