// SPDX-License-Identifier: BSD-2-Clause
/* Publishes OpenTelemetry's contexts by OTEP 4719 and 4947, and shares no code with stacktap. */
#include "otel_sdk.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/* Neighbours, so that the variable is at neither end of a block with an odd size. */
__thread char sdk_before[24] __attribute__((aligned(64))) = "before";
__thread void *otel_thread_ctx_v1;
__thread char sdk_after[SDK_TLS_SIZE];

static struct {
	char signature[8];
	uint32_t version, payload_size;
	uint64_t published_at, payload;
} *volatile header;

struct message {
	size_t size;
	uint8_t bytes[4096];
};

static void put(struct message *to, int field, const void *bytes, size_t size)
{
	size_t left = size;

	to->bytes[to->size++] = field << 3 | 2;
	for (; left > 127; left >>= 7)
		to->bytes[to->size++] = left | 128;
	to->bytes[to->size++] = left;
	memcpy(to->bytes + to->size, bytes, size);
	to->size += size;
}

static struct message text_value(const char *text)
{
	struct message value = {};

	put(&value, 1, text, strlen(text));
	return value;
}

static void put_pair(struct message *to, int field, const char *key, struct message value)
{
	struct message pair = text_value(key);

	put(&pair, 2, value.bytes, value.size);
	put(to, field, pair.bytes, pair.size);
}

static void encode(struct message *payload, const char *schema, const char *const *keys)
{
	struct message resource = {}, array = {}, map = {};
	char filler[1500] = "";

	memset(filler, 'x', sizeof(filler) - 1);
	put_pair(&resource, 1, "service.version", text_value(filler));
	for (; *keys; keys++) {
		struct message key = text_value(*keys);

		put(&array, 1, key.bytes, key.size);
	}
	put(&map, 5, array.bytes, array.size);
	payload->size = 0;
	put(payload, 1, resource.bytes, resource.size);
	put_pair(payload, 2, "threadlocal.attribute_key_map", map);
	put_pair(payload, 2, "threadlocal.schema_version", text_value(schema));
}

static void map_header(void)
{
	int fd = memfd_create("OTEL_CTX", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || ftruncate(fd, sizeof(*header)))
		abort();
	header = mmap(NULL, sizeof(*header), PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	if (header == MAP_FAILED || close(fd) || madvise(header, sizeof(*header), MADV_DONTFORK))
		abort();
	memcpy(header->signature, "OTEL_CTX", 8);
	header->version = 2;
}

void sdk_publish(const char *schema, const char *const *keys)
{
	static struct message payloads[2];
	static int turn;
	struct message *payload = &payloads[turn++ % 2];
	struct timespec now;

	encode(payload, schema, keys);
	if (!header)
		map_header();
	header->published_at = 0;
	__sync_synchronize();
	header->payload = (uintptr_t)payload->bytes;
	header->payload_size = payload->size;
	__sync_synchronize();
	clock_gettime(CLOCK_BOOTTIME, &now);
	header->published_at = now.tv_sec * 1000000000ULL + now.tv_nsec;
	prctl(PR_SET_VMA, PR_SET_VMA_ANON_NAME, header, sizeof(*header), "OTEL_CTX");
}

void sdk_attach(void *record)
{
	__asm__ volatile("" ::: "memory");
	*(void *volatile *)&otel_thread_ctx_v1 = record;
}
