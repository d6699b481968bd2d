// SPDX-License-Identifier: BSD-2-Clause
#include "user/client/otel.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "user/client/mapping.h"
#include "user/client/stacktap.h"

/*
 * A protobuf field starts with a tag and a length. The length always takes two bytes, so that the
 * field can grow in place.
 */
#define FIELD_HEAD 3
#define MAX_LENGTH 0x3fff

#define PAYLOAD_SIZE (128 + STACKTAP_KEYS_MAX * (2 * FIELD_HEAD + STACKTAP_KEY_MAX))
_Static_assert(PAYLOAD_SIZE <= MAX_LENGTH, "two bytes must hold any length");

/*
 * otel_thread_ctx_v1 is a weak alias of own_variable. If an SDK defines the variable too, its
 * definition wins, and the two addresses differ.
 */
static __thread void *own_variable;
extern __thread void *otel_thread_ctx_v1
	__attribute__((weak, alias("own_variable"), visibility("default")));

/*
 * Points to the process context. A child inherits neither the context nor the pointer, even if it
 * runs no fork handlers.
 */
static struct otel_process **published;
static atomic_bool has_given_way;

static uint8_t payload[PAYLOAD_SIZE];
static uint32_t payload_size;

/*
 * The offsets of the three nested fields that grow with each key: the key map's attribute, its
 * value, and the array in that value. They are last in the payload.
 */
static uint32_t open_fields[3];

static uint32_t open_field(uint8_t number)
{
	payload[payload_size] = number << 3 | 2;
	payload_size += FIELD_HEAD;
	return payload_size;
}

static void close_field(uint32_t start)
{
	payload[start - 2] = (payload_size - start) | 0x80;
	payload[start - 1] = (payload_size - start) >> 7;
}

static void put_text(uint8_t number, const char *text, size_t length)
{
	uint32_t field = open_field(number);

	memcpy(payload + payload_size, text, length);
	payload_size += length;
	close_field(field);
}

static void put_value(uint8_t number, const char *text, size_t length)
{
	uint32_t value = open_field(number);

	put_text(OTEL_VALUE_STRING, text, length);
	close_field(value);
}

static void write_payload(const struct directory *directory)
{
	const char *keys = directory->keys;

	payload_size = 0;

	uint32_t schema = open_field(OTEL_CONTEXT_ATTRIBUTES);

	put_text(OTEL_ATTRIBUTE_KEY, OTEL_SCHEMA_KEY, strlen(OTEL_SCHEMA_KEY));
	put_value(OTEL_ATTRIBUTE_VALUE, OTEL_SCHEMA, strlen(OTEL_SCHEMA));
	close_field(schema);

	open_fields[0] = open_field(OTEL_CONTEXT_ATTRIBUTES);
	put_text(OTEL_ATTRIBUTE_KEY, OTEL_KEY_MAP_KEY, strlen(OTEL_KEY_MAP_KEY));
	open_fields[1] = open_field(OTEL_ATTRIBUTE_VALUE);
	open_fields[2] = open_field(OTEL_VALUE_ARRAY);
	for (const char *key = keys; key < keys + directory->head.keys_size; key += strlen(key) + 1)
		put_value(OTEL_ARRAY_VALUES, key, strlen(key));
}

static void finish_update(struct otel_process *context, uint64_t time)
{
	for (size_t i = 0; i < sizeof(open_fields) / sizeof(open_fields[0]); i++)
		close_field(open_fields[i]);
	context->payload_size = payload_size;
	__atomic_store_n(&context->published_at, time, __ATOMIC_SEQ_CST);
}

static bool sdk_is_present(void)
{
	void **volatile winner = &otel_thread_ctx_v1;

	return winner != &own_variable || stacktap_is_mapped(OTEL_NAME);
}

void stacktap_otel_publish(const struct directory *directory)
{
	static struct otel_process *unwiped;
	struct timespec now;

	if (!published) {
		published = stacktap_map_wiped(sizeof(void *)) ?: &unwiped;
		has_given_way = sdk_is_present();
	}
	write_payload(directory);

	struct signed_process *mapped =
		has_given_way ? NULL :
				stacktap_map_named(OTEL_NAME, sizeof(*mapped), MADV_DONTFORK);
	struct otel_process *context = mapped ? &mapped->otel : NULL;

	*published = context;
	if (!mapped)
		return;
	mapped->library = signature_of(DIRECTORY_NAME);
	atomic_signal_fence(memory_order_seq_cst);
	*context = (struct otel_process){ .signature = signature_of(OTEL_NAME),
					  .version = OTEL_VERSION,
					  .payload = (uintptr_t)payload };
	clock_gettime(CLOCK_BOOTTIME, &now);
	finish_update(context, now.tv_sec * UINT64_C(1000000000) + now.tv_nsec);
}

/*
 * OTEP 4719 would also have us read the clock and name the mapping again, but setting a label makes
 * no system call. Readers still come back for the key map, when they meet an index past its end.
 */
void stacktap_otel_add_key(const char *key, uint8_t length)
{
	struct otel_process *context = *published;

	if (!context)
		return;

	uint64_t time = __atomic_exchange_n(&context->published_at, 0, __ATOMIC_SEQ_CST);

	put_value(OTEL_ARRAY_VALUES, key, length);
	finish_update(context, time + 1);
}

void stacktap_otel_show(struct thread_labels *labels)
{
	void *volatile *variable = &otel_thread_ctx_v1;
	void *shown = *variable;
	bool is_ours = shown == &labels->blocks[0] || shown == &labels->blocks[1];

	/*
	 * A record that is not ours comes from an SDK that loaded later and uses our variable. Give
	 * way to it, and clear our context's signature so that readers skip it.
	 */
	if (shown && !is_ours && !has_given_way) {
		has_given_way = true;
		if (*published)
			__atomic_store_n(&(*published)->signature, 0, __ATOMIC_SEQ_CST);
	}
	if (!has_given_way)
		*variable = labels->current;
	else if (is_ours)
		*variable = NULL;
}
