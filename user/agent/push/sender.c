// SPDX-License-Identifier: BSD-2-Clause
/*
 * A request leaves the spool when the server takes it, when the server says that the request itself
 * is bad, or when it grows too old. Any other failure may pass, so the sender backs off.
 *
 * A failure does not tell whether the server refuses everything or only this request. So requests
 * wait in two queues, each with its own back-off: new ones, oldest first, and those that have
 * failed before, which take turns. A failed retry delays only other retries, and any success ends
 * the back-off of both queues. However many requests the server chokes on, new ones keep flowing.
 */
#include "user/agent/push/sender.h"

#include <sys/random.h>

#include "base/os/worker.h"

/* The same limit as in Grafana's own client. */
#define MAX_BACKOFF (300 * NSEC_PER_SEC)

/* In seconds. One wrong header must not stop a host from sending for good. */
#define MAX_RETRY_AFTER 3600

/* The most bytes of a server's message that are logged. */
#define MAX_QUOTE 600

#define NEVER UINT64_MAX

/* Times are CLOCK_MONOTONIC. */
struct queue {
	uint64_t next_try; /* 0 unless it is backing off */
	uint64_t backoff;  /* the wait after its next failure */
};

struct sender {
	const struct protocol *protocol;
	const struct spool *spool;
	struct shared_counters *shared_counters;
	struct client client;

	uint64_t rate, paced_until;
	uint64_t first_backoff, last_success;
	struct queue fresh, retries;
	uint64_t not_before; /* from Retry-After, which holds even in the last pass */
	bool is_last_chance, has_warned;

	/* Maps an entry's time to the time of its last failure. These entries are the retries. */
	struct hashmap failures;

	/* Until then, parts go one by one. The map has the bytes that each entry has sent. */
	uint64_t limited_until;
	struct hashmap progress;
};

static uint64_t random_below(uint64_t limit)
{
	uint64_t chance = clock_ns(CLOCK_MONOTONIC);

	(void)!getrandom(&chance, sizeof(chance), GRND_NONBLOCK);
	return chance % limit;
}

static uint64_t last_failure(const struct sender *sender, const struct spool_entry *entry)
{
	const struct hashmap_entry *known = hashmap_find(&sender->failures, entry->time);

	return known ? known->number : NEVER;
}

static struct queue *queue_of(struct sender *sender, const struct spool_entry *entry)
{
	return last_failure(sender, entry) == NEVER ? &sender->fresh : &sender->retries;
}

static uint64_t due_time(struct sender *sender, const struct spool_entry *entry)
{
	return MAX(queue_of(sender, entry)->next_try, sender->not_before);
}

static void end_backoff(struct sender *sender)
{
	sender->fresh = sender->retries = (struct queue){ .backoff = sender->first_backoff };
}

/*
 * The jitter keeps many agents from retrying at once. In the last pass, a queue that fails is not
 * tried again.
 */
static void back_off(struct sender *sender, struct queue *queue, const struct problem *problem)
{
	uint64_t start = MAX(clock_ns(CLOCK_MONOTONIC), sender->not_before);

	queue->next_try = start + queue->backoff - random_below(queue->backoff / 2 + 1);
	queue->backoff = MIN(2 * queue->backoff, MAX_BACKOFF);
	if (sender->is_last_chance)
		queue->next_try = NEVER;
	if (queue->next_try > sender->retries.next_try)
		sender->retries = *queue;
	sender->shared_counters->is_failing = true;
	sender->has_warned |= shared_counters_warn(sender->shared_counters, TOPIC_RETRY,
						   "%s; profiles wait in the spool", problem->text);
	client_disconnect(&sender->client);
}

/* Whether the server has accepted other requests lately, so that this 403 or 500 is no outage. */
static bool refuses_only_some(const struct sender *sender, const struct answer *answer)
{
	return (answer->status == 403 || answer->status == 500) && sender->last_success &&
	       clock_ns(CLOCK_MONOTONIC) - sender->last_success < MAX_BACKOFF;
}

static void keep(struct sender *sender, const struct spool_entry *entry,
		 const struct answer *answer, const struct problem *problem)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	sender->not_before = now + MIN(answer->retry_after, MAX_RETRY_AFTER) * NSEC_PER_SEC;
	if (refuses_only_some(sender, answer))
		sender->fresh.backoff = sender->first_backoff;
	back_off(sender, queue_of(sender, entry), problem);
	hashmap_put(&sender->failures, entry->time, now);
}

static const char *remedy(const struct answer *answer, enum verdict verdict)
{
	if (answer->status == 401 || answer->status == 403)
		return "check the credentials and the tenant";
	if (answer->status / 100 == 3)
		return "redirects are not followed, so give the final URL";
	if (answer->status == 404 || answer->status == 405 ||
	    (verdict == VERDICT_RETRY && answer->status / 100 == 2))
		return "check that this is the URL of a server that takes profiles";
	return NULL;
}

static void describe(const struct sender *sender, const struct answer *answer, enum verdict verdict,
		     struct problem *problem)
{
	const char *text = remedy(answer, verdict);

	if (!text && !answer->is_web_page &&
	    !credentials_appear_in(&sender->client.credentials, answer->body))
		text = answer->body;

	int length = text ? (int)MIN(strcspn(text, "\r\n"), MAX_QUOTE) : 0;

	problem_set(problem, 0, "%s answered %ld%s%.*s", sender->client.server->url, answer->status,
		    length ? ": " : "", length, text ?: "");
}

static void note_progress(struct sender *sender)
{
	if (sender->has_warned)
		log_plain("%s: %s takes profiles again.",
			  push_protocol_flag(sender->shared_counters->protocol),
			  sender->client.server->url);
	sender->has_warned = false;
	sender->shared_counters->is_failing = false;
	sender->last_success = clock_ns(CLOCK_MONOTONIC);

	/* In the last pass, a success must not reopen a queue that has failed. */
	if (!sender->is_last_chance)
		end_backoff(sender);
}

static int note_success(struct sender *sender, const struct spool_entry *entry)
{
	int err = spool_remove(sender->spool, entry);

	if (!err)
		sender->shared_counters->sent += entry->samples;
	note_progress(sender);
	return err;
}

/* Acts on the server's answer. Fails only if the spool does. */
static int handle_answer(struct sender *sender, const struct spool_entry *entry,
			 const struct answer *answer, enum verdict verdict)
{
	struct problem problem;

	describe(sender, answer, verdict, &problem);
	sender->shared_counters->failed_requests += verdict != VERDICT_ACCEPTED;
	if (verdict == VERDICT_RETRY) {
		keep(sender, entry, answer, &problem);
		return 0;
	}
	if (verdict == VERDICT_REJECTED)
		return spool_drop(sender->spool, entry, PUSH_DROP_REJECTED, problem.text);
	if (answer->body[0])
		shared_counters_warn(sender->shared_counters, TOPIC_ADVICE, "%s", problem.text);
	return note_success(sender, entry);
}

/* A backlog that was sent at full speed would run into Pyroscope's rate limit. */
static int post_paced(struct sender *sender, struct cursor request, struct answer *answer,
		      struct problem *problem)
{
	struct timespec until = ns_timespec(sender->paced_until);
	uint64_t size = sender->protocol->unpacked_size(request);

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
	sender->shared_counters->requests++;

	int err = client_post(&sender->client, request.at, request.left, answer, problem);

	if (!err)
		sender->paced_until = clock_ns(CLOCK_MONOTONIC) +
				      MIN(size, MAX_PART_SIZE) * NSEC_PER_SEC / sender->rate;
	return err;
}

/*
 * Over its rate limit, Pyroscope stores some parts of a request and refuses the others, without
 * saying which. Sent whole again, the request would repeat the first and might never get through.
 * So for a while after such an answer, this sends only the entry's next part.
 */
static int send_entry(struct sender *sender, const struct spool_entry *entry)
{
	const struct hashmap_entry *progress = hashmap_find(&sender->progress, entry->time);
	bool goes_in_parts =
		sender->protocol->take_part && clock_ns(CLOCK_MONOTONIC) < sender->limited_until;
	AUTO_VECTOR byte_vector bytes = {};
	struct problem problem;
	struct answer answer;
	int err = spool_read(sender->spool, entry, &bytes);

	if (err)
		return err;

	struct cursor rest = cursor_over(bytes.items, bytes.count);

	cursor_skip(&rest, progress ? progress->number : 0);

	struct cursor request =
		goes_in_parts ? sender->protocol->take_part(&rest) : cursor_split(&rest, rest.left);

	if (post_paced(sender, request, &answer, &problem)) {
		sender->shared_counters->failed_requests++;
		keep(sender, entry, &answer, &problem);
		return 0;
	}

	enum verdict verdict = sender->protocol->classify(&answer);

	if (answer.status == 429)
		sender->limited_until = clock_ns(CLOCK_MONOTONIC) + MAX_BACKOFF;
	if (!rest.left && verdict != VERDICT_RETRY)
		hashmap_remove(&sender->progress, entry->time);
	if (!rest.left || verdict == VERDICT_RETRY)
		return handle_answer(sender, entry, &answer, verdict);
	if (verdict == VERDICT_ACCEPTED) {
		note_progress(sender);
		return hashmap_put(&sender->progress, entry->time, bytes.count - rest.left);
	}

	/* The parts behind a bad one may be good, so they go with it before all is dropped. */
	sender->limited_until = 0;
	return 0;
}

static int compare_turns(const void *a, const void *b, void *sender)
{
	const struct spool_entry *first = a, *second = b;

	return COMPARE(last_failure(sender, first), last_failure(sender, second)) ?:
		       COMPARE(first->time, second->time);
}

/* Puts the retries first, and forgets the failures of entries that have gone. */
static void order_entries(struct sender *sender, spool_entries *entries)
{
	struct hashmap failures = {};
	size_t first = 0;

	vector_sort_with(entries, compare_turns, sender);
	for (; first < entries->count; first++) {
		uint64_t failed = last_failure(sender, &entries->items[first]);

		if (failed == NEVER)
			break;
		hashmap_put(&failures, entries->items[first].time, failed);
	}
	hashmap_deinit(&sender->failures);
	sender->failures = failures;

	/*
	 * While new requests fail, try a random one first, so that bad ones cannot block the good
	 * ones behind them.
	 */
	if (sender->fresh.next_try && first < entries->count) {
		size_t pick = first + random_below(entries->count - first);
		struct spool_entry picked = entries->items[pick];

		memmove(&entries->items[first + 1], &entries->items[first],
			(pick - first) * sizeof(picked));
		entries->items[first] = picked;
	}
}

/* Tries each entry whose queue is not backing off. Returns when the next pass is due, or NEVER. */
static uint64_t send_pass(struct sender *sender, const spool_entries *entries)
{
	uint64_t next_pass = NEVER;
	struct problem problem;

	vector_for_each(entry, entries) {
		uint64_t due = due_time(sender, entry);

		if (due > clock_ns(CLOCK_MONOTONIC)) {
			next_pass = MIN(next_pass, due);
			continue;
		}

		int err = send_entry(sender, entry);

		if (err && err != -ENOENT) {
			problem_set(&problem, err, "cannot use the spool: %m");
			keep(sender, entry, &(struct answer){}, &problem);
		}
		next_pass = 0;
	}
	client_disconnect(&sender->client);
	return next_pass;
}

static uint64_t send_what_is_due(struct sender *sender)
{
	AUTO_VECTOR spool_entries entries = {};
	int err = spool_scan(sender->spool, &entries);

	if (err) {
		struct problem problem;

		problem_set(&problem, err, "cannot list the spool: %m");
		back_off(sender, &sender->fresh, &problem);
		return sender->fresh.next_try;
	}
	order_entries(sender, &entries);
	return send_pass(sender, &entries);
}

static void wait_for_wakeup(struct sender *sender, uint64_t deadline)
{
	struct timespec until = ns_timespec(deadline);

	if (!sem_clockwait(&sender->shared_counters->wakeup, CLOCK_MONOTONIC, &until) &&
	    sender->retries.next_try && client_has_new_credentials(&sender->client))
		end_backoff(sender);
}

static void send_until_finished(struct sender *sender)
{
	while (!sender->shared_counters->finishing)
		wait_for_wakeup(sender, send_what_is_due(sender));
	sender->is_last_chance = true;
	end_backoff(sender);
	while (!send_what_is_due(sender))
		continue;
}

/* Treats the requests of an earlier run as retries, since they may be the ones that always fail. */
static void retry_leftovers(struct sender *sender)
{
	AUTO_VECTOR spool_entries entries = {};

	spool_scan(sender->spool, &entries);
	vector_for_each(entry, &entries)
		hashmap_put(&sender->failures, entry->time, 0);
}

void sender_run(const struct push_options *options, const struct protocol *protocol,
		const struct spool *spool, int socket)
{
	struct sender sender = {
		.protocol = protocol,
		.spool = spool,
		.shared_counters = spool->shared_counters,
		.client = { .server = &options->servers[spool->shared_counters->protocol],
			    .endpoint = &protocol->endpoint,
			    .timeout = options->timeout },
		.rate = options->rate,
		.first_backoff = options->backoff,
	};
	struct problem problem = {};
	int err = client_start(&sender.client, &problem);

	end_backoff(&sender);
	retry_leftovers(&sender);
	if (!socket_send(socket, &problem, sizeof(problem), -1) && !err)
		send_until_finished(&sender);
}
