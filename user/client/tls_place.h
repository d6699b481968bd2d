/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "bpf/shared/label_layout.h"

/*
 * Where a reader finds, in any thread, the variable whose address @locate returns in this one. It
 * must be called before this thread has used any of the library's thread-local variables.
 */
struct tls_place stacktap_tls_place(void *(*locate)(void));

/* Sees to it that the kernel knows the calling thread's pointer. It may sleep for a moment. */
void stacktap_tls_reveal(void);
