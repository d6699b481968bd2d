/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The way from a task to the uprobe whose program it is running, as RHEL 9.0 has it. */
#pragma once

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct trace_uprobe {
	char *filename;
	unsigned long offset;
};

struct uprobe_dispatch_data {
	struct trace_uprobe *tu;
};

struct uprobe_task {
	unsigned long vaddr; /* of a struct uprobe_dispatch_data, while a program runs */
};

struct task_struct___uprobes {
	struct uprobe_task *utask;
};

#pragma clang attribute pop
