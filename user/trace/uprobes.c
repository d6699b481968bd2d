// SPDX-License-Identifier: BSD-2-Clause
#include "user/trace/uprobes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/util.h"
#include "bpf/shared/probe_site.h"
#include "user/kernel/host.h"

void uprobes_prepare(struct uprobes *uprobes, struct bpf_program *program, struct bpf_map *sites)
{
	if (uprobes->in_bulk) {
		bpf_program__set_expected_attach_type(program, ATTACH_IN_BULK);
	} else if (host_lacks_probe_cookies()) {
		bpf_map__set_max_entries(sites, MAX_SINGLE_PROBES);
		uprobes->sites = sites;
	}
}

struct attachment {
	const struct bpf_program *program;
	const struct plan_file *file;
	struct fd_path path;
	const uint64_t *offsets;
	uint32_t first, count, pid;
};

static int attach_in_bulk(struct uprobes *uprobes, const struct attachment *target)
{
	AUTO_FREE uint64_t *cookies = calloc(target->count, sizeof(*cookies));

	if (!cookies || vector_reserve(&uprobes->links, 1))
		return -ENOMEM;
	for (uint32_t i = 0; i < target->count; i++)
		cookies[i] = target->first + i;

	int link = uprobes_link_in_bulk(bpf_program__fd(target->program),
					&(struct bulk_probes){ target->path.text, target->offsets,
							       NULL, cookies, target->count,
							       target->pid });

	return link < 0 ? link :
			  vector_push(&uprobes->links,
				      ((struct uprobe_link){ target->file, link, NULL }));
}

static int note_site(struct bpf_map *sites, const struct attachment *target, uint32_t nth)
{
	struct probe_site site = { .offset = target->offsets[nth] };
	uint32_t index = target->first + nth;

	snprintf(site.path, sizeof(site.path), "%s", target->path.text);
	return bpf_map_update_elem(bpf_map__fd(sites), &site, &index, BPF_ANY);
}

static int attach_singly(struct uprobes *uprobes, const struct attachment *target)
{
	int err = vector_reserve(&uprobes->links, target->count);

	for (uint32_t i = 0; !err && i < target->count; i++) {
		struct bpf_uprobe_opts options = { .sz = sizeof(options) };

		if (uprobes->sites)
			err = note_site(uprobes->sites, target, i);
		else
			options.bpf_cookie = target->first + i;
		if (err)
			break;

		struct bpf_link *link = bpf_program__attach_uprobe_opts(
			target->program, (pid_t)target->pid ?: -1, target->path.text,
			target->offsets[i], &options);

		err = link ? vector_push(&uprobes->links,
					 ((struct uprobe_link){ target->file, -1, link })) :
			     -errno;
	}
	return err;
}

static const char *remedy(int err)
{
	switch (-err) {
	case EACCES:
	case EPERM:
		return "this kernel wants CAP_SYS_ADMIN for uprobes, so run with sudo";
	case ESRCH:
		return "the process has ended";
	default:
		return "it takes CONFIG_UPROBE_EVENTS, and a file that is in the page cache";
	}
}

int uprobes_attach(struct uprobes *uprobes, const struct bpf_program *program,
		   const struct plan *plan, uint32_t pid)
{
	vector_for_each(file, &plan->files) {
		struct attachment attachment = { .program = program,
						 .file = file,
						 .offsets = plan->offsets.items + file->first_probe,
						 .first = file->first_probe,
						 .count = file->probe_count,
						 .pid = pid };

		if (!file->probe_count)
			continue;

		/* Use the file that was read, even if another has taken its path since. */
		attachment.path = fd_path(file->fd);

		int err = (uprobes->in_bulk ? attach_in_bulk : attach_singly)(uprobes, &attachment);

		if (err)
			return log_error(err, "cannot set probes in %s: %m; %s", file->path,
					 remedy(err));
	}
	return 0;
}

void uprobes_detach(struct uprobes *uprobes, const struct plan_file *file)
{
	vector_for_each(link, &uprobes->links) {
		if (file && link->file != file)
			continue;
		cleanup_close(&link->bulk);
		bpf_link__destroy(link->single);
		*link = (struct uprobe_link){ .bulk = -1 };
	}
	if (!file)
		vector_deinit(&uprobes->links);
}
