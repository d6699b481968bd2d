/* SPDX-License-Identifier: BSD-2-Clause */
/* The paths in the BPF program's records, and the mappings that it lists. */
#pragma once

#include "bpf/shared/records.h"
#include "user/process/mapping.h"

/* The kernel's own form of a device number has the major part above these. */
#define KERNEL_MINOR_BITS 20

/* Stands for the start of a path that was too long or too deep for the BPF program. */
#define CUT_MARK       "..."
#define TASK_PATH_SIZE (sizeof(CUT_MARK) + TASK_NAMES_SIZE + MAX_NAME_SIZE)

/* Joins the parts at *@names, which come last part first, and steps over them. */
void task_path_join(const char **names, const struct task_path *path, char out[TASK_PATH_SIZE]);

/* Of a RECORD_MAPPING. The caller releases the backing, which is NULL if out of memory. */
struct mapping task_mapping(const struct task_record *record);
