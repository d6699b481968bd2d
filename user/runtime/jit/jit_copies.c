// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/jit/jit_copies.h"

#include <sys/mman.h>

#include "base/os/capability.h"
#include "base/util.h"
#include "symbolize/jit_map.h"
#include "user/process/copier.h"

/* For all processes together. A perf map takes about 100 bytes for each function. */
#define MAX_COPIED_BYTES (16 * MIB)

/*
 * A JIT writes most when it starts, so these waits are never longer than a quarter of its age. The
 * first is between looks for files that it does not have. The other two limit the cost of copying
 * a file that keeps growing.
 */
#define LOOK_INTERVAL	       (5 * NSEC_PER_SEC)
#define COPY_INTERVAL	       (250 * NSEC_PER_MSEC)
#define COPY_INTERVAL_PER_BYTE 100

#define MAX_TIME   (10 * NSEC_PER_SEC)
#define MAX_MEMORY MIB

struct copy_order {
	struct jit_author author;
	uint64_t sizes[JIT_SOURCES];
};

static int copy_source(const struct worker_request *request, enum jit_source source)
{
	const struct copy_order *order = request->data;
	AUTO_CLOSE int file = jit_open_if_trusted(request->fds[source], &order->author);
	AUTO_CLOSE int copy = file < 0 ? -1 : memfd_create("copy", MFD_CLOEXEC);

	if (copy < 0 || copy_range(file, copy, 0, (off_t)order->sizes[source]))
		return -1;
	return take_fd(&copy);
}

/* Nothing is parsed, so the broker does all the work. Each source gets one notice. */
static int serve(void *request, struct broker_message *message)
{
	(void)message;
	if (!capabilities_confine(true))
		return -errno;
	for (int source = 0; source < JIT_SOURCES; source++) {
		AUTO_CLOSE int copy = copy_source(request, source);

		broker_notify(copy);
	}
	return BROKER_DONE;
}

static int work(struct worker_request *request, char_vector *reply)
{
	(void)request, (void)reply;
	broker_ask(NULL, NULL, &(struct broker_message){ .kind = BROKER_FIRST_FREE_KIND });
	return 0;
}

void jit_copier_init(struct jit_copier *copier)
{
	static const struct worker_type type = { .work = work, .broker = serve };

	*copier = (struct jit_copier){ .pool = { .type = &type, .epoll = -1 } };
}

void jit_copier_deinit(struct jit_copier *copier)
{
	worker_pool_deinit(&copier->pool);
}

/* Returns an O_PATH descriptor, or -1 if the file has not changed or cannot be copied now. */
static int find_changed(struct jit_copier *copier, struct jit_files *files, enum jit_source source,
			uint32_t pid, struct copy_order *order)
{
	uint64_t now = kernel_clock_ns();
	AUTO_CLOSE int fd = jit_files_find_unheld(files, source, pid, &order->author);
	struct jit_copy *copy = &files->copies[source];
	uint64_t taken = copier->bytes - copy->size + order->sizes[JIT_DUMP];
	struct file_status status;

	if (fd < 0 || file_status(fd, &status))
		return -1;
	files->next_look = now;
	copy->original_size = status.key.size;
	if (copy->original_size == copy->size)
		copy->last_matched = now;
	if (copier->files || now < files->next_copy || !status.key.size ||
	    !memcmp(&status.key, &copy->tried, sizeof(status.key)) ||
	    taken + status.key.size > MAX_COPIED_BYTES)
		return -1;
	copy->tried = status.key;
	order->sizes[source] = status.key.size;
	return take_fd(&fd);
}

void jit_copier_refresh(struct jit_copier *copier, struct jit_files *files, uint32_t pid,
			const struct jit_author *author)
{
	uint64_t now = kernel_clock_ns();
	uint64_t longest_wait = (clock_ns(CLOCK_REALTIME) - author->started) / 4;
	struct copy_order order = { .author = *author };

	if (now < files->next_look)
		return;
	files->next_look = now + MIN(longest_wait, LOOK_INTERVAL);

	AUTO_CLOSE int dump = find_changed(copier, files, JIT_DUMP, pid, &order);
	AUTO_CLOSE int map = find_changed(copier, files, JIT_PERF_MAP, pid, &order);
	uint64_t bytes = order.sizes[JIT_DUMP] + order.sizes[JIT_PERF_MAP];
	struct worker_request request = { .data = &order,
					  .size = sizeof(order),
					  .fds = { [JIT_DUMP] = dump, [JIT_PERF_MAP] = map },
					  .timeout = MAX_TIME,
					  .max_memory = MAX_MEMORY };

	if (!bytes || worker_pool_submit(&copier->pool, &request))
		return;
	copier->files = files;
	copier->began = now;
	files->next_copy = now + MIN(longest_wait, COPY_INTERVAL + bytes * COPY_INTERVAL_PER_BYTE);
}

uint64_t jit_copy_good_until(const struct jit_files *files, enum jit_source source)
{
	const struct jit_copy *copy = &files->copies[source];

	if (copy->original_size == copy->size)
		return JIT_LATEST;
	return source == JIT_PERF_MAP ? copy->size : copy->last_matched;
}

static void drop_copy(struct jit_copier *copier, struct jit_copy *copy)
{
	if (copy->size)
		hold_close(copy->fd, HOLD_DETACHED);
	copier->bytes -= copy->size;
	copy->size = 0;
}

void jit_copier_poll(struct jit_copier *copier)
{
	struct worker_result result;

	if (!copier->files || !worker_pool_take(&copier->pool, &result))
		return;
	for (int source = 0; source < JIT_SOURCES; source++) {
		struct jit_copy *copy = &copier->files->copies[source];

		if (result.fds[source] < 0)
			continue;
		drop_copy(copier, copy);
		copy->fd = take_fd(&result.fds[source]);
		copy->size = copy->tried.size;
		copy->last_matched = copier->began;
		copier->bytes += copy->size;
	}
	worker_result_deinit(&result);
	copier->files = NULL;
}

void jit_copier_drop(struct jit_copier *copier, struct jit_files *files)
{
	if (copier->files == files) {
		worker_pool_deinit(&copier->pool);
		copier->files = NULL;
	}
	for (int source = 0; source < JIT_SOURCES; source++)
		drop_copy(copier, &files->copies[source]);
}
