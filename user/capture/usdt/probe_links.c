// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/usdt/probe_links.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/socket.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/fs.h"
#include "base/os/socket.h"
#include "base/util.h"
#include "user/kernel/uprobe_link.h"

/*
 * The links wait in a socket's queue, where nobody takes them out. A link is not destroyed here,
 * because that would disable its probe for every holder.
 */
static int link_singly(const struct bpf_program *program, const struct bulk_probes *probes)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends))
		return -errno;

	AUTO_CLOSE int sender = ends[0], queue = ends[1];

	for (size_t i = 0; i < probes->count; i++) {
		struct bpf_uprobe_opts options = { .sz = sizeof(options),
						   .ref_ctr_offset = probes->semaphores[i],
						   .bpf_cookie = probes->cookies[i] };
		const struct bpf_link *link =
			bpf_program__attach_uprobe_opts(program, (pid_t)probes->pid ?: -1,
							probes->path, probes->offsets[i], &options);
		int err = link ? socket_send(sender, "", 1, bpf_link__fd(link)) : -errno;

		if (err)
			return err;
	}
	return take_fd(&queue);
}

int probe_links_create(const struct bpf_program *program, int meanings, int fd, uint32_t pid,
		       const struct probe_place *places, size_t count)
{
	uint64_t offsets[MAX_PROBE_PLACES], semaphores[MAX_PROBE_PLACES];
	uint64_t cookies[MAX_PROBE_PLACES] = {};
	struct fd_path path = fd_path(fd);
	struct bulk_probes probes = { path.text, offsets, semaphores, cookies, count, pid };

	for (size_t i = 0; i < count; i++) {
		const struct probe_meaning *meaning = &places[i].meaning;
		uint64_t key = XXH3_64bits(meaning, sizeof(*meaning)) & ~COOKIE_LINK_MASK;

		offsets[i] = places[i].offset;
		semaphores[i] = places[i].semaphore;
		if (meanings < 0)
			continue;
		cookies[i] = key | (getpid() & COOKIE_LINK_MASK);
		if (bpf_map_update_elem(meanings, &key, meaning, BPF_NOEXIST) && errno != EEXIST)
			return -errno;
	}
	if (bpf_program__expected_attach_type(program) == ATTACH_IN_BULK)
		return uprobes_link_in_bulk(bpf_program__fd(program), &probes);
	return link_singly(program, &probes);
}
