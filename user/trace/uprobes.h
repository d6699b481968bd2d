/* SPDX-License-Identifier: BSD-2-Clause */
/* Sets and removes a plan's uprobes. Where they cannot be set in bulk, far fewer are allowed. */
#pragma once

#include "user/kernel/uprobe_link.h"
#include "user/trace/plan.h"

#define MAX_PROBES	  50000
#define MAX_SINGLE_PROBES 256

struct bpf_link;
struct bpf_map;
struct bpf_program;

struct uprobe_link {
	const struct plan_file *file;
	int bulk;		 /* the descriptor of a link for all its probes, or -1... */
	struct bpf_link *single; /* ...and the link of one probe */
};

/* The owner sets ->in_bulk, and zeroes the rest. */
struct uprobes {
	bool in_bulk;	       /* from uprobes_can_be_bulk() */
	struct bpf_map *sites; /* NULL if probes can have cookies */
	VECTOR(struct uprobe_link) links;
};

/* Call this before @program is loaded. @sites is the map in bpf/lib/probe_site.bpf.h. */
void uprobes_prepare(struct uprobes *uprobes, struct bpf_program *program, struct bpf_map *sites);

/*
 * Sets the probes in process @pid, or with 0 in every process that maps the files. A probe's cookie
 * is its index in @plan. Logs a failure.
 */
int uprobes_attach(struct uprobes *uprobes, const struct bpf_program *program,
		   const struct plan *plan, uint32_t pid);

/* Removes the probes of @file, or all if that is NULL. When this returns, none of them runs. */
void uprobes_detach(struct uprobes *uprobes, const struct plan_file *file);
