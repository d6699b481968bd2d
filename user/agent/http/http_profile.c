// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/http/http_profile.h"

#include <sys/mman.h>

#include "user/profile/label_frames.h"
#include "user/profile/service.h"

struct http_page {
	const struct format *format;
	uint64_t default_duration;
	bool shows_recent, has_overview;
};

/* 30 s is also the default of Go's net/http/pprof. */
static const struct http_page pprof = { &pprof_format, 30 * NSEC_PER_SEC, .shows_recent = false };
static const struct http_page flame_graph = { &html_format, 5 * NSEC_PER_SEC,
					      .shows_recent = true };
static const struct http_page history = { &html_format, .has_overview = true };

static void stop_work(struct http_slot *slot)
{
	loop_remove(slot->client->all->loop, &slot->timer);
	recorder_cancel(TAKE(slot->subscriber));
	async_task_cancel(&slot->async_task);
	if (slot->file >= 0)
		close(take_fd(&slot->file));
}

static void release(void *context)
{
	struct http_slot *slot = context;

	stop_work(slot);
	slot->client->all->counters.profiles--;
	slot->client = NULL;
}

static void answer_failure(struct http_client *client, int error)
{
	if (error == -ENODATA)
		http_answer_error(client, MHD_HTTP_SERVICE_UNAVAILABLE,
				  "nothing is being sampled; if paused, run stacktap ctl resume");
	else if (error == -ENOENT)
		http_answer_error(client, MHD_HTTP_NOT_FOUND, "no stored window is from that time");
	else if (error == -E2BIG)
		http_answer_error(client, MHD_HTTP_BAD_REQUEST,
				  "that range has more than %d windows; choose a shorter one",
				  MAX_SERVED_WINDOWS);
	else if (error == -ESHUTDOWN)
		http_answer_error(client, MHD_HTTP_SERVICE_UNAVAILABLE, "the agent is stopping");
	else
		http_answer_error(client, MHD_HTTP_INTERNAL_SERVER_ERROR,
				  "cannot make the profile: %s", strerror(-error));
}

static void fail(struct http_slot *slot, int error)
{
	stop_work(slot);
	answer_failure(slot->client, error);
}

static int encode(void *context, int fd)
{
	const struct http_slot *slot = context;
	AUTO_FCLOSE FILE *stream = fdopen(fd, "w");

	if (!stream)
		return -errno;
	if (slot->archive)
		return http_history_write(stream, slot->page->format, slot->archive, &slot->ranges, slot->page->has_overview) ?: fflush(stream) ? -errno : 0;

	char host[HOST_NAME_MAX + 1] = "stacktap";
	struct label_frames frames = { .root = { (const char *[]){ SERVICE_LABEL }, .count = 1 } };

	/* After the fork, the profile is this process's own. */
	struct profile *profile = (struct profile *)slot->profile;

	profile->sealed = false;
	if (slot->roots_services && profile_add_label_frames(&profile, &frames, NULL))
		return -ENOMEM;
	profile->marks = (mark_list){}; /* marks are not served over HTTP */

	struct view view = view_of(profile);

	gethostname(host, sizeof(host) - 1);
	view.title = host;
	return format_write(stream, slot->page->format, &view) ?: fflush(stream) ? -errno : 0;
}

static void on_encoded(void *context, int error)
{
	struct http_slot *slot = context;

	if (error)
		fail(slot, error);
	else
		http_answer_file(slot->client, slot->page->format->media_type,
				 take_fd(&slot->file));
}

static int start_encoding(struct http_slot *slot, const struct profile *profile)
{
	slot->file = memfd_create("http-answer", MFD_CLOEXEC);
	if (slot->file < 0)
		return -errno;
	slot->profile = profile;
	slot->async_task =
		(struct async_task){ .work = encode, .done = on_encoded, .context = slot };
	return async_task_start(&slot->async_task, slot->client->all->loop, slot->file);
}

static void on_sampled(void *context, int error, const struct capture_result *result)
{
	struct http_slot *slot = context;

	slot->subscriber = NULL;
	error = error ?: start_encoding(slot, result->profile);
	if (error)
		fail(slot, error);
}

static int on_time_up(void *context, short revents)
{
	struct http_slot *slot = context;

	(void)revents;
	slot->timer.deadline = LOOP_NEVER;
	recorder_close(slot->subscriber);
	return 0;
}

static int start_sampling(struct http_slot *slot, struct recorder *recorder,
			  const struct http_query *query)
{
	const struct subscriber_options options = {
		.filter = { query->cgroup[0] ? query->cgroup : NULL, query->pid },
		.done = on_sampled,
		.context = slot,
	};
	struct recorder_status status;
	int err = recorder_status(recorder, &status);

	if (err || status.paused)
		return err ?: -ENODATA;

	uint64_t duration = query->duration ?: slot->page->default_duration;
	uint64_t end = clock_ns(CLOCK_MONOTONIC) + duration;

	slot->timer = (struct loop_source){ -1, 0, end, on_time_up, slot };
	err = recorder_open(recorder, &options, &slot->subscriber) ?: recorder_sync(recorder);
	return err ?: loop_add(slot->client->all->loop, &slot->timer);
}

static bool is_about_the_past(const struct http_page *page, const struct http_query *query)
{
	return page->has_overview || http_query_has_range(query);
}

static int start(struct http_slot *slot, const struct http_profiles *profiles,
		 const struct http_query *query)
{
	struct recorder *recorder = profiles->recorder;

	if (is_about_the_past(slot->page, query)) {
		slot->archive = &profiles->archive;
		slot->ranges = query->ranges;
		return start_encoding(slot, NULL);
	}
	slot->roots_services = query->roots_services;
	if (slot->page->shows_recent && !http_query_samples(query)) {
		int err = recorder_recent(recorder, on_sampled, slot, &slot->subscriber);

		if (err != -ENODATA)
			return err;
	}
	return start_sampling(slot, recorder, query);
}

static struct http_slot *take_slot(struct http_profiles *profiles, struct http_client *client,
				   const struct http_page *page)
{
	for (size_t i = 0; i < HTTP_MAX_PROFILES; i++) {
		struct http_slot *slot = &profiles->slots[i];

		if (slot->client)
			continue;
		*slot = (struct http_slot){ .client = client, .page = page, .file = -1 };
		client->on_gone = release;
		client->context = slot;
		client->all->counters.profiles++;
		return slot;
	}
	return NULL;
}

static void serve(struct http_profiles *profiles, struct http_client *client,
		  const struct http_page *page)
{
	struct http_query query;
	const char *problem = http_query_parse(client, &query);

	if (!problem && page->has_overview && http_query_samples(&query))
		problem =
			"/history shows stored windows, and takes no seconds, cgroup, pid or tagroot";
	if (!problem && is_about_the_past(page, &query) && !profiles->archive.folder)
		problem = "this agent stores no pprof windows; give it --output";
	if (problem) {
		http_answer_error(client, MHD_HTTP_BAD_REQUEST, "%s", problem);
		return;
	}

	struct http_slot *slot = take_slot(profiles, client, page);

	if (!slot) {
		http_answer_error(client, MHD_HTTP_TOO_MANY_REQUESTS,
				  "%d profiles are under way already; try again later",
				  HTTP_MAX_PROFILES);
		return;
	}

	int err = profiles->is_stopped ? -ESHUTDOWN : start(slot, profiles, &query);

	if (err)
		fail(slot, err);
	else
		http_client_wait(client);
}

void http_serve_pprof(struct http_profiles *profiles, struct http_client *client)
{
	serve(profiles, client, &pprof);
}

void http_serve_flame_graph(struct http_profiles *profiles, struct http_client *client)
{
	serve(profiles, client, &flame_graph);
}

void http_serve_history(struct http_profiles *profiles, struct http_client *client)
{
	serve(profiles, client, &history);
}

void http_profiles_stop(struct http_profiles *profiles)
{
	profiles->is_stopped = true;
	for (size_t i = 0; i < HTTP_MAX_PROFILES; i++) {
		struct http_slot *slot = &profiles->slots[i];

		if (slot->client && slot->client->stage == HTTP_WAITING)
			fail(slot, -ESHUTDOWN);
	}
}
