// SPDX-License-Identifier: BSD-2-Clause
/*
 * false_labels SEED SECONDS: publishes labels in both layouts, and then damages them at random.
 * Now and then it points them at its environment. It starts once stdin has ended.
 */
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../bpf/shared/label_layout.h"
#include "otel_sdk.h"
#include "work.h"

static __thread struct thread_labels thread;
static struct directory *directory;
static struct sdk_record record;

static void *find_context(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512] = "";

	while (fgets(line, sizeof(line), maps) && !strstr(line, "OTEL_CTX"))
		continue;
	fclose(maps);
	return (void *)strtoull(line, NULL, 16);
}

static void make_sound(void)
{
	static const struct label_block block = { { .valid = 1, .size = 6 }, "\0\1a\1\1b" };

	directory->head =
		(struct directory_head){ signature_of(DIRECTORY_NAME), DIRECTORY_VERSION, 8, 1,
					 .threads.offset = (char *)&thread -
							   (char *)__builtin_thread_pointer() };
	memcpy(directory->keys, "one\0two", 8);
	directory->process[1] = thread.blocks[0] = block;
	thread.current = thread.blocks;
	record = (struct sdk_record){ { 1 }, { 2 }, .valid = 1, .size = 3, .attributes = "\0\1c" };
	sdk_attach(&record);
}

static void damage(void *start, size_t size)
{
	for (long count = random() % 3; count--;)
		((volatile uint8_t *)start)[random() % size] =
			random() % 2 ? random() : random() % 4;
}

FRAME void lie(struct otel_process *context, double seconds)
{
	const struct otel_process sound = *context;
	char *payload = (char *)sound.payload, *secret = getenv("SECRET");
	char copy[4096];
	uint64_t time = 1;

	memcpy(copy, payload, sound.payload_size);
	FOR_SECONDS(seconds) {
		make_sound();
		*context = sound;
		context->published_at = time++;
		memcpy(payload, copy, sound.payload_size);
		damage(payload + sound.payload_size - 100, 100);
		damage(&context->payload_size, 4);
		damage(&directory->head.keys_size, sizeof(directory->head) - 12);
		damage(directory->keys, 8);
		damage(&directory->process[1], 40);
		damage(&thread, 48);
		damage(&record, 40);
		if (secret && random() % 4 == 0) {
			/* A block that starts in the environment, and is sound but for that. */
			memcpy(secret, &(struct otel_thread){ .valid = 1, .size = 9 }, 28);
			memcpy(secret + 28, (uint8_t[]){ 0, 7 }, 2);
			sdk_attach(secret);
		}
		spin(50000);
	}
}

int main(int argc, char **argv)
{
	int fd = memfd_create(DIRECTORY_NAME, 0);

	if (fd < 0 || ftruncate(fd, sizeof(*directory)))
		return 1;
	directory = mmap(NULL, sizeof(*directory), PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	madvise(directory, sizeof(*directory), MADV_DONTDUMP);
	srandom((unsigned int)argument(argc, argv, 1, 1));
	sdk_publish("tls_v1", (const char *[]){ "three", NULL });
	make_sound();
	while (!poll(&(struct pollfd){ .events = POLLIN }, 1, 0))
		spin(50000);
	lie(find_context(), argument(argc, argv, 2, 1));
	return 0;
}
