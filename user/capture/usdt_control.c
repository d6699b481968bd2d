// SPDX-License-Identifier: BSD-2-Clause
/* A capture's part in receiving the events that programs send through libstacktap. */
#include <sys/epoll.h>

#include "base/log.h"
#include "user/capture/capture.h"
#include "user/capture/capture_state.h"

int capture_start_usdt(struct capture *capture, const struct event_sink *sink)
{
	const struct bpf_object *object = sampler_object(capture->sampler);
	int err = usdt_ring_open(&capture->usdt_ring, object, sink);

	if (err || epoll_ctl(capture->epoll, EPOLL_CTL_ADD, capture->usdt_ring.fd,
			     &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		return log_error(err ?: -errno, "cannot wait for events: %m");
	capture->usdt_files =
		usdt_files_create(&capture->filter, usdt_ring_program(object), capture->epoll);
	if (!capture->usdt_files)
		return -ENOMEM;
	return usdt_files_prepare(capture->usdt_files, &capture->collecting.options->command_files);
}

int capture_read_usdt(struct capture *capture)
{
	return usdt_ring_read(&capture->usdt_ring);
}

int usdt_follow(struct capture *capture, const struct process_event *event)
{
	if (capture->usdt_files && event->kind == PROC_LOST)
		return usdt_files_rescan(capture->usdt_files);
	if (capture->usdt_files && event->kind == PROC_MAP)
		return usdt_files_mapped(capture->usdt_files, event->pid, &event->mapping);
	return 0;
}

int usdt_sampled(struct capture *capture, const struct record_header *record)
{
	const struct task_record *task = (const void *)record;

	if (!capture->usdt_files || record->type != RECORD_TASK)
		return 0;
	return usdt_files_sampled(capture->usdt_files, &task->identity);
}

int usdt_poll(struct capture *capture)
{
	if (!capture->usdt_files)
		return 0;
	return capture_read_usdt(capture) ?: usdt_files_poll(capture->usdt_files);
}

int usdt_sweep(struct capture *capture)
{
	return capture->usdt_files ? usdt_files_sweep(capture->usdt_files) : 0;
}

void usdt_stop(struct capture *capture)
{
	usdt_files_destroy(TAKE(capture->usdt_files));
	if (capture->usdt_ring.buffer)
		epoll_ctl(capture->epoll, EPOLL_CTL_DEL, capture->usdt_ring.fd, NULL);
	usdt_ring_close(&capture->usdt_ring);
}
