// SPDX-License-Identifier: BSD-2-Clause
/*
 * The spool is sent in passes, oldest first. After a failure the sender backs off, and then goes on
 * to the next entry rather than the same one. So a request that the server chokes on holds up no
 * others, and an outage does not use up the retries of whichever request was first in line.
 */
#include "user/agent/push/sender.h"

#include <sys/random.h>

#include "base/cursor.h"
#include "base/worker.h"

/* Both are those of Grafana's own client. */
#define MAX_RETRIES 10
#define MAX_BACKOFF (300 * NSEC_PER_SEC)

/* In seconds. One wrong header must not stop a host from sending for good. */
#define MAX_RETRY_AFTER 3600

/* Of a server's message. */
#define MAX_QUOTE 600

struct sender {
	const struct protocol *protocol;
	const struct spool *spool;
	struct ledger *ledger;
	struct client client;

	uint64_t rate, paced_until;
	uint64_t first_backoff, backoff;
	uint64_t next_try;   /* CLOCK_MONOTONIC */
	uint64_t not_before; /* by the server's own wish, which holds even when finishing */
	bool is_last_chance, has_given_up, has_warned;

	/* How often the server has said "later" to an entry, by its time: before, and now. */
	struct hashmap refusals, new_refusals;
};

/* Returns false if it is time to end instead. */
static bool wait_for_turn(struct sender *sender)
{
	struct timespec until = ns_timespec(sender->next_try);

	while (!sender->ledger->finishing && clock_ns(CLOCK_MONOTONIC) < sender->next_try)
		sem_clockwait(&sender->ledger->news, CLOCK_MONOTONIC, &until);
	sender->is_last_chance = sender->ledger->finishing;
	sender->has_given_up |= clock_ns(CLOCK_MONOTONIC) < sender->not_before;
	return !sender->has_given_up;
}

/* The jitter keeps a fleet from coming back all at once. */
static void back_off(struct sender *sender, const struct problem *problem, uint64_t retry_after)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC), chance = now;

	(void)!getrandom(&chance, sizeof(chance), GRND_NONBLOCK);
	sender->not_before = now + MIN(retry_after, MAX_RETRY_AFTER) * NSEC_PER_SEC;
	sender->next_try =
		sender->not_before + sender->backoff - chance % (sender->backoff / 2 + 1);
	sender->backoff = MIN(2 * sender->backoff, MAX_BACKOFF);
	sender->has_given_up = sender->is_last_chance;
	sender->has_warned |= ledger_warn(sender->ledger, TOPIC_RETRY,
					  "%s; profiles wait in the spool", problem->text);
	client_disconnect(&sender->client);
}

static const char *remedy(const struct answer *answer)
{
	if (answer->status == 401 || answer->status == 403)
		return "check the credentials and the tenant";
	if (answer->status / 100 == 3)
		return "redirects are not followed, so give the final URL";
	if (answer->status == 404 || answer->status == 405 ||
	    (answer->is_web_page && answer->status / 100 == 2))
		return "check that this is the URL of a server that takes profiles";
	return NULL;
}

static void describe(const struct sender *sender, const struct answer *answer,
		     struct problem *problem)
{
	const char *text = remedy(answer);

	if (!text && !answer->is_web_page &&
	    !credentials_appear_in(&sender->client.credentials, answer->body))
		text = answer->body;

	int length = text ? (int)MIN(strcspn(text, "\r\n"), MAX_QUOTE) : 0;

	problem_set(problem, 0, "%s answered %ld%s%.*s", sender->client.server->url, answer->status,
		    length ? ": " : "", length, text ?: "");
}

static int note_success(struct sender *sender, const struct spool_entry *entry)
{
	int err = spool_remove(sender->spool, entry);

	if (!err)
		sender->ledger->sent += entry->samples;
	if (sender->has_warned)
		log_plain("%s: %s takes profiles again.", sender->protocol->flag,
			  sender->client.server->url);
	sender->has_warned = false;
	return err;
}

/* Acts on the server's answer. Fails only if the spool does. */
static int settle(struct sender *sender, const struct spool_entry *entry, struct answer *answer,
		  uint64_t *refusals)
{
	enum verdict verdict = sender->protocol->judge(answer);
	struct problem problem;

	/* A login page says 200 as well. */
	if (verdict == VERDICT_ACCEPTED && answer->is_web_page)
		verdict = VERDICT_REJECTED;
	describe(sender, answer, &problem);
	sender->ledger->failed_requests += verdict != VERDICT_ACCEPTED;
	if (verdict == VERDICT_RETRY) {
		back_off(sender, &problem, answer->retry_after);
		if (++*refusals <= MAX_RETRIES)
			return 0;
		return spool_drop(sender->spool, entry, PUSH_DROP_RETRIES, problem.text);
	}
	sender->backoff = sender->first_backoff;
	if (verdict == VERDICT_REJECTED)
		return spool_drop(sender->spool, entry, PUSH_DROP_REJECTED, problem.text);
	if (answer->body[0])
		ledger_warn(sender->ledger, TOPIC_ADVICE, "%s", problem.text);
	return note_success(sender, entry);
}

/* A gzip stream ends with its size unpacked. */
static uint64_t unpacked_size(const byte_vector *request)
{
	struct cursor end = cursor_over(request->items, request->count);

	cursor_skip(&end, request->count - sizeof(uint32_t));
	return cursor_u32(&end);
}

/* Pyroscope 2.0 answers 500 to OTLP that is past its rate limit, and a 500 must not be retried. */
static int post_paced(struct sender *sender, const byte_vector *request, struct answer *answer,
		      struct problem *problem)
{
	struct timespec until = ns_timespec(sender->paced_until);
	uint64_t size = unpacked_size(request);

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
	sender->ledger->requests++;

	int err = client_post(&sender->client, request->items, request->count, answer, problem);

	if (!err)
		sender->paced_until = clock_ns(CLOCK_MONOTONIC) +
				      MIN(size, MAX_PART_SIZE) * NSEC_PER_SEC / sender->rate;
	return err;
}

static int send_entry(struct sender *sender, const struct spool_entry *entry, uint64_t *refusals)
{
	AUTO_VECTOR byte_vector request = {};
	struct problem problem;
	struct answer answer;
	int err = spool_read(sender->spool, entry, &request);

	if (err)
		return err;
	if (!post_paced(sender, &request, &answer, &problem))
		return settle(sender, entry, &answer, refusals);

	/* That says nothing about the entry, so only its age limits how often it is tried. */
	sender->ledger->failed_requests++;
	back_off(sender, &problem, 0);
	return 0;
}

static void note_spool_failure(struct sender *sender, int error)
{
	struct problem problem;

	problem_set(&problem, error, "cannot use the spool: %m");
	back_off(sender, &problem, 0);
}

static void send_pass(struct sender *sender, const spool_entries *entries)
{
	for (size_t i = 0; i < entries->count && wait_for_turn(sender); i++) {
		const struct spool_entry *entry = &entries->items[i];
		const struct hashmap_entry *known = hashmap_find(&sender->refusals, entry->time);
		uint64_t refusals = known ? known->number : 0;
		int err = send_entry(sender, entry, &refusals);

		if (refusals)
			hashmap_put(&sender->new_refusals, entry->time, refusals);
		if (err && err != -ENOENT)
			note_spool_failure(sender, err);
	}
	hashmap_deinit(&sender->refusals);
	sender->refusals = sender->new_refusals;
	sender->new_refusals = (struct hashmap){};
	client_disconnect(&sender->client);
}

static void send_until_finished(struct sender *sender)
{
	while (wait_for_turn(sender)) {
		AUTO_VECTOR spool_entries entries = {};
		int err = spool_take_stock(sender->spool, &entries);

		if (err)
			note_spool_failure(sender, err);
		else if (entries.count)
			send_pass(sender, &entries);
		else if (sender->is_last_chance)
			return;
		else
			sem_wait(&sender->ledger->news);
	}
}

void sender_run(const struct push_options *options, const struct protocol *protocol,
		const struct spool *spool, int socket)
{
	struct sender sender = {
		.protocol = protocol,
		.spool = spool,
		.ledger = spool->ledger,
		.client = { .server = &options->servers[spool->ledger->protocol],
			    .endpoint = &protocol->endpoint,
			    .timeout = options->timeout },
		.rate = options->rate,
		.first_backoff = options->backoff,
		.backoff = options->backoff,
	};
	struct problem problem = {};
	int err = client_start(&sender.client, &problem);

	if (!socket_send(socket, &problem, sizeof(problem), -1) && !err)
		send_until_finished(&sender);
}
