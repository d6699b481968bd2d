/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "bpf/shared/label_layout.h"

/*
 * Returns where a profiler can find, in any thread, the thread-local variable whose address @locate
 * returns. Call it before this thread has used any of the library's thread-local variables.
 */
struct tls_place stacktap_tls_place(void *(*locate)(void));

/*
 * Makes sure that the kernel has saved the calling thread's TLS pointer. On arm64 it sleeps for a
 * moment, to force a context switch.
 */
void stacktap_tls_reveal(void);
