// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/heap/process_probes.h"

#include "base/log.h"
#include "base/util.h"
#include "bpf/shared/hash.h"
#include "user/process/open_mapped.h"
#include "user/process/processes.h"

/* A waiting file takes one descriptor, and one with probes takes two. */
#define MAX_FILES 1024

/* A probe keeps its file's mount busy, so it must not outlast its process for long. */
#define CHECK_INTERVAL (100 * NSEC_PER_MSEC)

static void remove_at(struct process_probes *probes, size_t index)
{
	prober_remove(&probes->prober, probes->set.items[index].probe);
	probes->set.items[index] = probes->set.items[--probes->set.count];
}

void process_probes_deinit(struct process_probes *probes)
{
	vector_for_each(file, &probes->waiting)
		hold_close(file->fd, file->hold);
	while (probes->set.count)
		remove_at(probes, 0);
	prober_deinit(&probes->prober);
	vector_deinit(&probes->waiting);
	vector_deinit(&probes->set);
	recent_set_deinit(&probes->asked);
}

static void ask_about_first(struct process_probes *probes)
{
	prober_ask(&probes->prober, probes->waiting.items[0].fd, probes->waiting.items[0].order);
}

static void warn(const struct process_probe *file, int err)
{
	log_warning_once_per(file->name, "cannot listen for %s in %s: %s",
			     file->order.search->subject, file->name, prober_explain(err));
}

static bool is_set(const struct process_probes *probes, uint64_t id)
{
	vector_for_each(file, &probes->set)
		if (file->id == id)
			return true;
	return false;
}

int process_probes_ask(struct process_probes *probes, struct probe_order order,
		       const struct mapping *mapping)
{
	struct process_probe file = { order,
				      .id = hash_word(hash_word(order.pid, mapping->backing->inode),
						      mapping->backing->device) >>
					    1 };

	if (recent_set_add(&probes->asked, file.id) || is_set(probes, file.id))
		return 0;
	snprintf(file.name, sizeof(file.name), "%s", mapping->backing->path);
	if (probes->waiting.count + probes->set.count == MAX_FILES) {
		warn(&file, -ENOSPC);
		return 0;
	}
	if (vector_reserve(&probes->waiting, 1))
		return -ENOMEM;

	struct found_file found = open_mapped(&(struct mapped_file){ *mapping, .tid = order.pid });

	cleanup_close(&found.root);
	if (found.fd < 0)
		return 0;
	file.hold = hold_detach(&found.fd, order.pid);
	file.fd = found.fd;
	probes->waiting.items[probes->waiting.count++] = file;
	if (probes->waiting.count == 1)
		ask_about_first(probes);
	return 0;
}

static void take_answer(struct process_probes *probes)
{
	struct process_probe file = probes->waiting.items[0];
	int err = prober_poll(&probes->prober, &file.probe);

	if (err == -EAGAIN)
		return;
	vector_move(probes->waiting.items, &probes->waiting.count, sizeof(file), 0, 1, NULL, 0);
	hold_close(file.fd, file.hold);
	if (!err && vector_push(&probes->set, file)) {
		prober_remove(&probes->prober, file.probe);
		err = -ENOMEM;
	}
	if (err && err != -ENODATA && !process_is_gone(file.order.pid))
		warn(&file, err);
	if (probes->waiting.count)
		ask_about_first(probes);
}

void process_probes_poll(struct process_probes *probes)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (probes->waiting.count)
		take_answer(probes);
	prober_tidy(&probes->prober);
	if (now - probes->last_check < CHECK_INTERVAL)
		return;
	probes->last_check = now;
	for (size_t i = probes->set.count; i--;) {
		const struct process_probe *file = &probes->set.items[i];
		bool is_gone = process_is_gone(file->order.pid);

		if (!is_gone && !probe_has_writer_waiting(&file->probe))
			continue;
		if (is_gone)
			recent_set_remove(&probes->asked, file->id);
		else
			warn(file, -ETXTBSY);
		remove_at(probes, i);
	}
}

void process_probes_finish(struct process_probes *probes)
{
	while (probes->waiting.count) {
		worker_pool_wait(&probes->prober.pool);
		take_answer(probes);
	}
}

bool process_probes_has(const struct process_probes *probes, uint32_t pid)
{
	vector_for_each(file, &probes->set)
		if (file->order.pid == pid)
			return true;
	return false;
}

void process_probes_remove(struct process_probes *probes, uint32_t pid)
{
	for (size_t i = probes->set.count; i--;)
		if (probes->set.items[i].order.pid == pid)
			remove_at(probes, i);
}
