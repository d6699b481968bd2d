// SPDX-License-Identifier: BSD-2-Clause
/* A capture's part in receiving the events that programs send through libstacktap, and in keeping
 * USDT probes in the target's files. */
#include <sys/epoll.h>

#include "base/log.h"
#include "user/capture/capture.h"
#include "user/capture/capture_state.h"

#define for_each_watched(files, capture)                         \
	for (struct usdt_files **files = (capture)->usdt_files;  \
	     files < (capture)->usdt_files + USDT_USES; files++) \
		if (*files)

int capture_start_usdt(struct capture *capture, const struct event_sink *sink)
{
	const struct bpf_object *object = sampler_object(capture->sampler);
	int err = usdt_ring_open(&capture->usdt_ring, object, sink);

	if (err || epoll_ctl(capture->epoll, EPOLL_CTL_ADD, capture->usdt_ring.fd,
			     &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		return log_error(err ?: -errno, "cannot wait for events: %m");
	capture->event_search =
		(struct probe_search){ probe_search_events, "marks and other events",
				       usdt_ring_program(object), -1 };

	struct usdt_files *files = capture->usdt_files[USDT_FOR_EVENTS] = usdt_files_create(
		&capture->filter, &(struct usdt_watch){ .search = &capture->event_search },
		capture->epoll);

	return files ? usdt_files_prepare(files, &capture->collecting.options->command_files) :
		       -ENOMEM;
}

int capture_read_usdt(struct capture *capture)
{
	return usdt_ring_read(&capture->usdt_ring);
}

int usdt_follow(struct capture *capture, const struct process_event *event)
{
	int err = 0;

	for_each_watched(files, capture) {
		if (!err && event->kind == PROC_LOST)
			err = usdt_files_rescan(*files);
		if (!err && event->kind == PROC_MAP)
			err = usdt_files_mapped(*files, event->pid, &event->mapping);
	}
	return err;
}

int usdt_sampled(struct capture *capture, const struct record_header *record)
{
	const struct task_record *task = (const void *)record;
	int err = 0;

	for_each_watched(files, capture)
		if (!err && record->type == RECORD_TASK)
			err = usdt_files_sampled(*files, &task->identity);
	return err;
}

int usdt_poll(struct capture *capture)
{
	int err = capture_read_usdt(capture);

	for_each_watched(files, capture)
		err = err ?: usdt_files_poll(*files);
	return err;
}

int usdt_sweep(struct capture *capture)
{
	int err = 0;

	for_each_watched(files, capture)
		err = err ?: usdt_files_sweep(*files);
	return err;
}

void usdt_stop(struct capture *capture)
{
	usdt_files_destroy(TAKE(capture->usdt_files[USDT_FOR_EVENTS]));
	if (capture->usdt_ring.buffer.producer)
		epoll_ctl(capture->epoll, EPOLL_CTL_DEL, capture->usdt_ring.fd, NULL);
	usdt_ring_close(&capture->usdt_ring);
}
