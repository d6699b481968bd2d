// SPDX-License-Identifier: BSD-2-Clause
/*
 * The C allocation functions of libstacktap-heap.so. Each passes its call on to the next definition
 * in the loader's order, so the program keeps its own allocator, and every block is as it would be.
 */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "user/preload/sampling.h"

#define EXPORT __attribute__((visibility("default")))

EXPORT void free_sized(void *block, size_t size);
EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size);

static struct {
	void *(*malloc)(size_t size);
	void *(*calloc)(size_t count, size_t size);
	void *(*realloc)(void *block, size_t size);
	void (*free)(void *block);
	int (*posix_memalign)(void **block, size_t alignment, size_t size);
	void *(*aligned_alloc)(size_t alignment, size_t size);
	void *(*memalign)(size_t alignment, size_t size);
	void *(*valloc)(size_t size);
} next;

static _Atomic bool is_ready;

/*
 * Other libraries' constructors allocate before ours would run, so the first call looks them up. In
 * glibc before 2.34, dlsym() itself calls calloc(), and copes if that fails.
 */
static __attribute__((noinline)) bool find_next(void)
{
	static THREAD_LOCAL volatile bool is_finding;

	if (is_finding)
		return false;
	is_finding = true;
	next.malloc = dlsym(RTLD_NEXT, "malloc");
	next.calloc = dlsym(RTLD_NEXT, "calloc");
	next.realloc = dlsym(RTLD_NEXT, "realloc");
	next.free = dlsym(RTLD_NEXT, "free");
	next.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
	next.aligned_alloc = dlsym(RTLD_NEXT, "aligned_alloc");
	next.memalign = dlsym(RTLD_NEXT, "memalign");
	next.valloc = dlsym(RTLD_NEXT, "valloc");
	sampling_seed();
	is_finding = false;
	is_ready = true;
	return true;
}

static inline bool get_ready(void)
{
	return __builtin_expect(is_ready, 1) || find_next();
}

#define ALLOCATE(size, call) (get_ready() ? SAMPLED(size, next.call) : NULL)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

/* An unsampled call ends in a jump to the allocator. */
EXPORT void *malloc(size_t size)
{
	if (!get_ready())
		return NULL;
	return sampling_is_due(size) ? sampling_take(next.malloc(size), size) : next.malloc(size);
}

/* If the product overflows, the allocator fails, and nothing is sampled. */
EXPORT void *calloc(size_t count, size_t size)
{
	return ALLOCATE(count * size, calloc(count, size));
}

/* It counts as a free and an allocation. If it fails, the old block is no longer followed. */
EXPORT void *realloc(void *block, size_t size)
{
	sampling_note_free(block);
	return ALLOCATE(size, realloc(block, size));
}

EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
	if (!__builtin_mul_overflow(count, size, &size))
		return realloc(block, size);
	errno = ENOMEM;
	return NULL;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return ALLOCATE(size, aligned_alloc(alignment, size));
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return ALLOCATE(size, memalign(alignment, size));
}

EXPORT void *valloc(size_t size)
{
	return ALLOCATE(size, valloc(size));
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	int error = ENOMEM;

	if (get_ready())
		SAMPLED(size, (error = next.posix_memalign(block, alignment, size),
			       error ? NULL : *block));
	return error;
}

EXPORT void free(void *block)
{
	sampling_note_free(block);
	if (get_ready())
		next.free(block);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

void free_sized(void *block, size_t size)
{
	(void)size;
	free(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t size)
{
	(void)alignment;
	(void)size;
	free(block);
}
