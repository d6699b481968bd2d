/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The part of a task that says where sigaltstack() has put its signal handlers' stack. */
#pragma once

struct task_struct___signals {
	unsigned long sas_ss_sp, sas_ss_size;
} __attribute__((preserve_access_index));
