// SPDX-License-Identifier: BSD-2-Clause
/* What a program can choose in --mode heap: its probes' arguments, and its buckets if it is Go. */
#include "tests/fuzz/fuzz.h"
#include "user/capture/heap/go_listings.h"
#include "user/capture/usdt/usdt_note.h"

FUZZ(usdt_arguments)
{
	AUTO_FREE char *text = copy_text(input);
	struct probe_argument arguments[3];

	if (!usdt_parse_arguments(text, arguments, ARRAY_SIZE(arguments)))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(arguments); i++)
		check(arguments[i].reg < 32 && arguments[i].form <= ARGUMENT_MEMORY &&
		      (arguments[i].size == 4 || arguments[i].size == 8));
}

static int locate(void *context, const struct task_record *task, uint64_t time, uint64_t address,
		  uint64_t *frame)
{
	(void)context, (void)task, (void)time;
	*frame = address & UINT32_MAX;
	return 0;
}

static int check_sample(void *context, struct raw_sample *sample)
{
	(void)context;
	check(sample->user_depth <= MAX_USER_FRAMES);
	for (size_t i = 0; i < sample->user_depth; i++)
		check(sample->user_frames[i]);
	check(sample->weight.count <= sample->weight.time && sample->weight.time <= 1ULL << 54);
	check(sample->in_use.count <= sample->in_use.time && sample->in_use.time <= 1ULL << 54);
	return 0;
}

/* Each record has a byte of flags, and then all from its address on. An empty one is a cut. */
FUZZ(go_buckets)
{
	static const struct task_record task = { .identity.process = "go" };
	const size_t head = offsetof(struct go_bucket_record, address);
	CLEANUP(go_listings_deinit)
	struct go_listings listings = { locate, .on_sample = check_sample };
	CLEANUP(hashmap_deinit) struct hashmap owners = {};

	check(!hashmap_put(&owners, 1, true));
	while (input.left) {
		struct cursor bytes = take_sized(&input);
		uint8_t flags = cursor_u8(&bytes);
		size_t size = MAX(head + bytes.left, offsetof(struct go_bucket_record, words));
		AUTO_FREE struct go_bucket_record *record = calloc(1, size);

		if (flags & 2)
			go_listings_restart(&listings, 1);
		if (!bytes.left) {
			check(!go_listings_flush(&listings, &owners));
			continue;
		}
		check(record);
		memcpy((char *)record + head, bytes.at, bytes.left);
		record->header.id = flags & 1;
		record->is_exit = !!record->is_exit;
		check(!go_listings_add(&listings, record, size, &task));
	}
}
