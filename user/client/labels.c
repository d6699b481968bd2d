// SPDX-License-Identifier: BSD-2-Clause
/*
 * Stores labels in the layout of bpf/shared/label_layout.h, from which the profiler reads them. The
 * mappings are made when the library loads, so setting a label needs no system call.
 *
 * A set of labels is a block. A change never edits the current block: it writes a new one, and then
 * publishes that with a single store. So a sample that interrupts the thread finds complete labels
 * at any instruction, and a reader on another CPU can tell from the count of changes whether its
 * block was reused. The child of a fork finds complete labels for the same reason, so fork() needs
 * to take none of the locks.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "user/client/check.h"
#include "user/client/mapping.h"
#include "user/client/otel.h"
#include "user/client/tls_place.h"

/* Each value in a block follows two bytes: its key's index, and its length. */
#define ENTRY_HEAD 2

/* The hash table of keys is at most half full, so that searches are short. */
#define KEY_SLOTS (2 * STACKTAP_KEYS_MAX)

/* A lock is held for nanoseconds. Only if its holder has lost the CPU is it worth sleeping. */
#define LOCK_TRIES 10000

_Static_assert(STACKTAP_LABEL_BYTES_MAX + STACKTAP_LABELS_MAX * ENTRY_HEAD <=
		       sizeof(((struct label_block *)0)->attributes),
	       "a block must hold the labels of a scope");
_Static_assert((size_t)STACKTAP_KEYS_MAX *(STACKTAP_KEY_MAX + 1) <=
		       sizeof(((struct directory *)0)->keys),
	       "the directory must hold all keys");

struct key_slot {
	const char *_Atomic text; /* points into the directory; set once, after ->index */
	uint8_t index;
};

/* A value of NULL removes the label. */
struct change {
	uint8_t index, length;
	const char *value;
};

/* Take ->keys before ->process. A zeroed mutex is unlocked. */
struct locks {
	pthread_mutex_t keys, process;
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static struct locks *locks;
static struct directory *directory;
static struct key_slot key_slots[KEY_SLOTS];
static __thread struct thread_labels thread_labels;

static void take_lock(pthread_mutex_t *lock)
{
	for (int i = 0; i < LOCK_TRIES; i++)
		if (!pthread_mutex_trylock(lock))
			return;
	pthread_mutex_lock(lock);
}

static struct label_block *process_block(uint64_t ahead)
{
	return &directory->process[(directory->head.changes + ahead) % PROCESS_BLOCKS];
}

/* Faults in @memory, which must be smaller than a page. */
static void touch(const volatile void *memory, size_t size)
{
	(void)((const volatile char *)memory)[0];
	(void)((const volatile char *)memory)[size - 1];
}

/*
 * The child inherits the directory but not the OpenTelemetry process context, so it publishes a new
 * one. It also touches its labels: on some arm64 processors the child's first access to any page
 * faults, and a BPF program cannot take that fault.
 */
static void after_fork_in_child(void)
{
	int saved_errno = errno;

	*locks = (struct locks){};
	stacktap_otel_publish(directory);
	touch(process_block(0), sizeof(struct label_block));
	if (!directory->head.threads.module)
		touch(&thread_labels, sizeof(thread_labels));
	errno = saved_errno;
}

static void *locate_thread_labels(void)
{
	return &thread_labels;
}

static void set_up(void)
{
	/*
	 * If a sandbox forbids the mappings, these stand in, so the calls work but no profiler sees
	 * the labels.
	 */
	static struct directory unseen;
	static struct locks unwiped;
	int saved_errno = errno;

	/*
	 * The kernel zeroes the locks in a child. A child can set a label before our fork handler
	 * has run, and after _Fork() the handler never runs.
	 */
	locks = stacktap_map_wiped(sizeof(*locks)) ?: &unwiped;

	/* MADV_DONTDUMP sets a VMA flag, which the profiler can test faster than the name. */
	directory =
		stacktap_map_named(DIRECTORY_NAME, sizeof(*directory), MADV_DONTDUMP) ?: &unseen;
	directory->head.version = DIRECTORY_VERSION;
	directory->head.threads = stacktap_tls_place(locate_thread_labels);
	stacktap_tls_reveal();
	stacktap_otel_publish(directory);
	__atomic_store_n(&directory->head.signature, signature_of(DIRECTORY_NAME),
			 __ATOMIC_RELEASE);
	pthread_atfork(NULL, NULL, after_fork_in_child);
	errno = saved_errno;
}

/*
 * In a static link, a program's constructor can run before this one, so adding a key calls start()
 * too.
 */
__attribute__((constructor(101))) static void start(void)
{
	pthread_once(&once, set_up);
}

/* Returns the index of @key, or -ENOENT with *@slot at the place for it. It takes no lock. */
static int find_key(const char *key, struct key_slot **slot)
{
	unsigned int hash = 0;

	for (size_t i = 0; key[i] && i < STACKTAP_KEY_MAX; i++)
		hash = hash * 31 + (unsigned char)key[i];
	for (;; hash++) {
		*slot = &key_slots[hash % KEY_SLOTS];

		const char *text = atomic_load_explicit(&(*slot)->text, memory_order_acquire);

		if (!text)
			return -ENOENT;
		if (!strcmp(text, key))
			return (*slot)->index;
	}
}

/*
 * Counts the keys in the directory. A separate counter could be out of step with it in the child of
 * a fork.
 */
static unsigned int count_keys(void)
{
	unsigned int count = 0;

	for (size_t at = 0; at < directory->head.keys_size; at += strlen(directory->keys + at) + 1)
		count++;
	return count;
}

/* The caller holds locks->keys. @index is the number of keys so far. */
static int add_key(struct key_slot *slot, const char *key, uint8_t length, uint8_t index)
{
	uint32_t size = directory->head.keys_size;

	if (index == STACKTAP_KEYS_MAX)
		return -ENOSPC;
	memcpy(directory->keys + size, key, length + 1);
	__atomic_store_n(&directory->head.keys_size, size + length + 1, __ATOMIC_RELEASE);
	stacktap_otel_add_key(key, length);
	slot->index = index;
	atomic_store_explicit(&slot->text, directory->keys + size, memory_order_release);
	return 0;
}

/* Fills @to with the labels of @from, which may be NULL, and @change. */
static int rewrite(const struct label_block *from, struct label_block *to, struct change change)
{
	size_t size = 0, count = 0;

	for (size_t at = 0, step; from && at < from->head.size; at += step) {
		step = ENTRY_HEAD + from->attributes[at + 1];
		if (from->attributes[at] != change.index) {
			memcpy(to->attributes + size, from->attributes + at, step);
			size += step;
			count++;
		}
	}
	if (change.value) {
		if (count == STACKTAP_LABELS_MAX ||
		    size - count * ENTRY_HEAD + change.length > STACKTAP_LABEL_BYTES_MAX)
			return -ENOSPC;
		to->attributes[size] = change.index;
		to->attributes[size + 1] = change.length;
		memcpy(to->attributes + size + ENTRY_HEAD, change.value, change.length);
		size += ENTRY_HEAD + change.length;
	}
	to->head.size = size;
	to->head.valid = 1;
	return 0;
}

static int change_thread(struct change change)
{
	struct thread_labels *labels = &thread_labels;
	struct label_block *next = &labels->blocks[labels->current == &labels->blocks[0]];
	int err = rewrite(labels->current, next, change);

	if (err)
		return err;
	atomic_signal_fence(memory_order_seq_cst);
	__atomic_store_n(&labels->current, next, __ATOMIC_RELAXED);
	stacktap_otel_show(labels);
	return 0;
}

/* The caller holds locks->process. */
static int change_process(struct change change)
{
	int err = rewrite(process_block(0), process_block(1), change);

	if (!err)
		__atomic_store_n(&directory->head.changes, directory->head.changes + 1,
				 __ATOMIC_RELEASE);
	return err;
}

static int apply(enum stacktap_scope scope, struct change change)
{
	if (scope == STACKTAP_THREAD)
		return change_thread(change);
	take_lock(&locks->process);

	int err = change_process(change);

	pthread_mutex_unlock(&locks->process);
	return err;
}

/* A call that fails must not use up a key, so the change is tried out first. */
static int apply_with_new_key(enum stacktap_scope scope, const char *key, struct change change)
{
	bool is_thread = scope == STACKTAP_THREAD;
	int length = stacktap_check_key(key);
	struct label_block trial;
	struct key_slot *slot;

	if (length < 0)
		return length;
	start();
	take_lock(&locks->keys);
	if (!is_thread)
		take_lock(&locks->process);

	/* Another thread may just have added it. */
	bool is_new = find_key(key, &slot) < 0;

	change.index = is_new ? count_keys() : slot->index;

	int err = rewrite(is_thread ? thread_labels.current : process_block(0), &trial, change);

	if (!err && is_new)
		err = add_key(slot, key, length, change.index);
	if (!err)
		err = is_thread ? change_thread(change) : change_process(change);
	if (!is_thread)
		pthread_mutex_unlock(&locks->process);
	pthread_mutex_unlock(&locks->keys);
	return err;
}

int stacktap_label_set(enum stacktap_scope scope, const char *key, const char *value)
{
	int length = check_text(value, STACKTAP_VALUE_MAX);
	struct key_slot *slot;

	if (!key || !is_scope(scope))
		return -EINVAL;
	if (length < 0)
		return length;

	int index = find_key(key, &slot);
	struct change change = { index, length, value };

	return index < 0 ? apply_with_new_key(scope, key, change) : apply(scope, change);
}

int stacktap_label_clear(enum stacktap_scope scope, const char *key)
{
	struct key_slot *slot;

	if (!key || !is_scope(scope))
		return -EINVAL;

	int index = find_key(key, &slot);

	if (index >= 0)
		return apply(scope, (struct change){ .index = index });

	int length = stacktap_check_key(key);

	return length < 0 ? length : 0;
}
