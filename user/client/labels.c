// SPDX-License-Identifier: BSD-2-Clause
/*
 * Labels, in the layout of bpf/label_layout.h. All system calls are made when the library loads.
 *
 * No block is changed while it is current. A reader that interrupts a thread therefore finds whole
 * labels at any instruction, and one on another CPU can tell if it was overtaken.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "user/client/check.h"
#include "user/client/mapping.h"
#include "user/client/otel.h"
#include "user/client/tls_place.h"

/* Before a value come its key's index and its length. */
#define ENTRY_HEAD 2

/* Half of them stay empty, so that searches are short. */
#define KEY_SLOTS (2 * STACKTAP_KEYS_MAX)

/* The lock is held for nanoseconds. Only if its holder has lost the CPU is it worth sleeping. */
#define LOCK_TRIES 10000

_Static_assert(STACKTAP_LABEL_BYTES_MAX + STACKTAP_LABELS_MAX * ENTRY_HEAD <=
		       sizeof(((struct label_block *)0)->attributes),
	       "a block must hold the labels of a scope");
_Static_assert((size_t)STACKTAP_KEYS_MAX *(STACKTAP_KEY_MAX + 1) <=
		       sizeof(((struct directory *)0)->keys),
	       "the directory must hold all keys");

struct key_slot {
	const char *_Atomic text; /* in the directory; set last, and once */
	uint8_t index;
};

/* A value of NULL removes the label. */
struct change {
	uint8_t index, length;
	const char *value;
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for new keys and process labels */
static struct directory *directory;
static struct key_slot key_slots[KEY_SLOTS];
static unsigned int key_count;
static __thread struct thread_labels thread_labels;

static void take_lock(void)
{
	for (int i = 0; i < LOCK_TRIES; i++)
		if (!pthread_mutex_trylock(&lock))
			return;
	pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
	pthread_mutex_unlock(&lock);
}

/* The child has a copy of the directory, but none of the process context. */
static void after_fork_in_child(void)
{
	int saved_errno = errno;

	stacktap_otel_publish();
	drop_lock();
	errno = saved_errno;
}

static void *locate_thread_labels(void)
{
	return &thread_labels;
}

static void set_up(void)
{
	/* Where a sandbox forbids named memory, the calls still behave, though nobody can look. */
	static struct directory unseen;
	int saved_errno = errno;

	/* The advice sets it apart from other mappings by a flag, which is quicker than a name. */
	directory =
		stacktap_map_named(DIRECTORY_NAME, sizeof(*directory), MADV_DONTDUMP) ?: &unseen;
	directory->head.version = DIRECTORY_VERSION;
	directory->head.threads = stacktap_tls_place(locate_thread_labels);
	stacktap_otel_publish();
	__atomic_store_n(&directory->head.signature, signature_of(DIRECTORY_NAME),
			 __ATOMIC_RELEASE);
	pthread_atfork(take_lock, drop_lock, after_fork_in_child);
	errno = saved_errno;
}

/* In a static link, a program's own constructor can still come first. */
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

/* Under the lock. The key's index is the number of keys before it. */
static int add_key(struct key_slot *slot, const char *key, uint8_t length)
{
	uint32_t size = directory->head.keys_size;

	if (key_count == STACKTAP_KEYS_MAX)
		return -ENOSPC;
	memcpy(directory->keys + size, key, length + 1);
	__atomic_store_n(&directory->head.keys_size, size + length + 1, __ATOMIC_RELEASE);
	stacktap_otel_add_key(key, length);
	slot->index = key_count++;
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

static struct label_block *process_block(uint64_t ahead)
{
	return &directory->process[(directory->head.changes + ahead) % PROCESS_BLOCKS];
}

/* Under the lock. */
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
	take_lock();

	int err = change_process(change);

	drop_lock();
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
	take_lock();

	/* Another thread may just have added it. */
	bool is_new = find_key(key, &slot) < 0;

	change.index = is_new ? key_count : slot->index;

	int err = rewrite(is_thread ? thread_labels.current : process_block(0), &trial, change);

	if (!err && is_new)
		err = add_key(slot, key, length);
	if (!err)
		err = is_thread ? change_thread(change) : change_process(change);
	drop_lock();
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
