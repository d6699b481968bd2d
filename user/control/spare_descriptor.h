/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Accepting a client takes a descriptor. With none left, the client would wait without a word, and
 * the listening socket would keep waking the loop. So one is set aside, for as long as we run.
 */
#pragma once

void spare_descriptor_open(void);

/* If there is no other descriptor, gives the next client of @listener this @answer and hangs up. */
void spare_descriptor_refuse_client(int listener, const char *answer);
