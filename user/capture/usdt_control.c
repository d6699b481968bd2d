// SPDX-License-Identifier: BSD-2-Clause
/* A capture's part in hearing the events that programs send through libstacktap. */
#include <sys/epoll.h>

#include "base/log.h"
#include "user/capture/capture_state.h"

int capture_listen(struct capture *capture, const struct event_sink *sink)
{
	const struct bpf_object *object = sampler_object(capture->sampler);
	int err = event_ring_open(&capture->event_ring, object, sink);

	if (err || epoll_ctl(capture->epoll, EPOLL_CTL_ADD, capture->event_ring.fd,
			     &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		return log_error(err ?: -errno, "cannot wait for events: %m");
	capture->event_files =
		event_files_create(&capture->filter, event_ring_program(object), capture->epoll);
	if (!capture->event_files)
		return -ENOMEM;
	return event_files_prepare(capture->event_files, &capture->collecting.options->event_files);
}

int capture_hear(struct capture *capture)
{
	return event_ring_read(&capture->event_ring);
}

int hearing_follow(struct capture *capture, const struct process_event *event)
{
	if (capture->event_files && event->kind == EVENT_LOST)
		return event_files_rescan(capture->event_files);
	if (capture->event_files && event->kind == EVENT_MAP)
		return event_files_mapped(capture->event_files, event->pid, &event->mapping);
	return 0;
}

int hearing_sampled(struct capture *capture, const struct record_header *record)
{
	const struct task_record *task = (const void *)record;

	if (!capture->event_files || record->type != RECORD_TASK)
		return 0;
	return event_files_sampled(capture->event_files, &task->identity);
}

int hearing_poll(struct capture *capture)
{
	if (!capture->event_files)
		return 0;
	return capture_hear(capture) ?: event_files_poll(capture->event_files);
}

int hearing_sweep(struct capture *capture)
{
	return capture->event_files ? event_files_sweep(capture->event_files) : 0;
}

void hearing_stop(struct capture *capture)
{
	event_files_destroy(TAKE(capture->event_files));
	if (capture->event_ring.buffer)
		epoll_ctl(capture->epoll, EPOLL_CTL_DEL, capture->event_ring.fd, NULL);
	event_ring_close(&capture->event_ring);
}
