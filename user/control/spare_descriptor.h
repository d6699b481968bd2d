/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps one descriptor in reserve, so that a server can still refuse a client when the process has
 * run out. Otherwise the client would wait without an answer, and the listening socket would keep
 * waking the event loop. The reserve lasts as long as the process.
 */
#pragma once

void spare_descriptor_open(void);

/*
 * If no descriptor is free, sends @answer to the next client of @listener and hangs up. Otherwise
 * it does nothing.
 */
void spare_descriptor_refuse_client(int listener, const char *answer);
