// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/event_probe.h"

#include <bpf/libbpf.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/elf_file.h"
#include "base/fs.h"
#include "base/util.h"
#include "bpf/event_layout.h"

#define NT_STAPSDT 3

/* The programs with the most USDT probes have a few hundred KiB of notes. */
#define MAX_NOTES_SIZE (16 * MIB)
#define MAX_MEMORY     (256 * MIB)

/* The kernel has to get at every process that maps the file. */
#define PATIENCE (5 * NSEC_PER_SEC)
#define TIMEOUT	 (60 * NSEC_PER_SEC)

/* Offsets in the file. */
struct probe_place {
	uint64_t probe, semaphore;
};

static bool to_offset(const struct elf_file *elf, uint64_t *address, uint32_t permission)
{
	const GElf_Phdr *segment = elf_file_segment_at(elf, *address);

	if (!segment || !(segment->p_flags & permission))
		return false;
	*address += segment->p_offset - segment->p_vaddr;
	return true;
}

static bool read_note(const struct elf_file *elf, struct cursor note, struct probe_place *place)
{
	place->probe = cursor_u64(&note);
	cursor_u64(&note); /* a base, which only prelink made use of */
	place->semaphore = cursor_u64(&note);

	const char *provider = cursor_string(&note), *name = cursor_string(&note);

	return !note.failed && !strcmp(provider, EVENT_PROVIDER) && !strcmp(name, EVENT_PROBE) &&
	       to_offset(elf, &place->probe, PF_X) && to_offset(elf, &place->semaphore, PF_W);
}

static bool find_probe(const struct elf_file *elf, struct probe_place *place)
{
	Elf_Data *notes =
		elf_file_section_data(elf_file_section(elf, ".note.stapsdt"), MAX_NOTES_SIZE);
	GElf_Nhdr header;

	for (size_t at = 0, name, body;
	     notes && (at = gelf_getnote(notes, at, &header, &name, &body));)
		if (header.n_type == NT_STAPSDT &&
		    read_note(elf, cursor_over((char *)notes->d_buf + body, header.n_descsz),
			      place))
			return true;
	return false;
}

/* The link is never destroyed, as that would disable it for our parent too. */
static int attach(const struct bpf_program *program, int path_fd)
{
	AUTO_CLOSE int fd = reopen_regular(path_fd);
	struct probe_place place;
	struct elf_file *elf;
	char path[32];

	if (fd < 0 || elf_file_open(fd, &elf))
		return -ENODATA;

	bool is_found = find_probe(elf, &place);

	elf_file_close(elf);
	if (!is_found)
		return -ENODATA;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

	struct bpf_uprobe_opts options = { .sz = sizeof(options),
					   .ref_ctr_offset = place.semaphore };
	const struct bpf_link *link =
		bpf_program__attach_uprobe_opts(program, -1, path, place.probe, &options);

	return link ? bpf_link__fd(link) : -errno;
}

/* One that has made a link ends, to let go of it. */
static int serve(void *context, int socket)
{
	const struct prober *prober = context;
	int result = -ENODATA, path_fd;

	while (result < 0 && !socket_receive(socket, &(char){ 0 }, 1, &path_fd)) {
		result = attach(prober->program, path_fd);
		close(path_fd);
		socket_send(socket, &result, sizeof(result), result);
	}
	return EXIT_SUCCESS;
}

void prober_ask(struct prober *prober, int path_fd)
{
	struct worker_job job = {
		serve, prober, { bpf_program__fd(prober->program), -1 }, MAX_MEMORY
	};
	struct worker *worker = &prober->worker;

	if (!worker->pid) {
		if (worker_start(worker, &job))
			return;
		epoll_ctl(prober->epoll, EPOLL_CTL_ADD, worker->socket,
			  &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
	}
	worker->patience = PATIENCE;
	worker->deadline = clock_ns(CLOCK_MONOTONIC) + TIMEOUT;
	if (socket_send(worker->socket, "", 1, path_fd))
		prober_stop(prober);
}

int prober_poll(struct prober *prober)
{
	int err = prober->worker.pid ? worker_poll(&prober->worker) : -ECHILD, result, link;

	if (err == -EAGAIN)
		return err;
	err = err ?: socket_receive(prober->worker.socket, &result, sizeof(result), &link);
	if (!err && result < 0)
		return result == -EAGAIN ? -EBUSY : result;
	prober_stop(prober);
	return err ?: link < 0 ? -EMFILE : link;
}

void prober_stop(struct prober *prober)
{
	if (prober->worker.pid)
		epoll_ctl(prober->epoll, EPOLL_CTL_DEL, prober->worker.socket, NULL);
	worker_stop(&prober->worker);
}

static int hold_on(void *context, int socket)
{
	(void)context;
	return read(socket, &(char){ 0 }, 1) < 0;
}

/* Whoever closes it last does the work, which takes tens of milliseconds at best. */
void probe_remove(int link)
{
	struct worker heir = {};

	worker_start(&heir, &(struct worker_job){ hold_on, NULL, { link, -1 }, MAX_MEMORY });
	close(link);
	worker_stop(&heir);
}
