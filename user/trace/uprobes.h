/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Setting a plan's probes. Where the kernel can, all of a file's are one link. Elsewhere each is a
 * perf event, which takes tens of milliseconds to remove, so far fewer are allowed.
 */
#pragma once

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

/* Starts out zeroed, but for the first field. */
struct uprobes {
	bool in_bulk;	       /* from uprobes_can_be_bulk() */
	struct bpf_map *sites; /* NULL if probes can have cookies */
	VECTOR(struct uprobe_link) links;
};

bool uprobes_can_be_bulk(void);

/* Before @program is loaded. @sites is its map of that name, in bpf/lib/probe_site.bpf.h. */
void uprobes_prepare(struct uprobes *uprobes, struct bpf_program *program, struct bpf_map *sites);

/*
 * In process @pid alone, or with 0 in all that map the files. A probe's cookie is its index in
 * @plan. Reports a failure.
 */
int uprobes_attach(struct uprobes *uprobes, const struct bpf_program *program,
		   const struct plan *plan, uint32_t pid);

/* Removes the probes of @file, or all if that is NULL. When this returns, none of them runs. */
void uprobes_detach(struct uprobes *uprobes, const struct plan_file *file);
