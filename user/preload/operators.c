// SPDX-License-Identifier: BSD-2-Clause
/*
 * C++'s new and delete in libstacktap-heap.so. What they do depends on the definitions that follow
 * ours when the program starts:
 *
 *	libstdc++'s	they call malloc() and free(), which do the sampling
 *	an allocator's	they bypass malloc(), as jemalloc's do, so we sample them here
 *	none		this is a C program, which may load C++ code later, so we call malloc()
 *
 * Every operator takes at most three words. All are passed on, whether the caller has set them or
 * not.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "user/preload/sampling.h"

typedef void *new_fn(size_t size, size_t second, size_t third);
typedef void delete_fn(void *block, size_t second, size_t third);

/* Each has its mangled name. The second argument says whether an alignment follows the size. */
#define NEWS(X)                                     \
	X(_Znwm, false)                             \
	X(_Znam, false)                             \
	X(_ZnwmRKSt9nothrow_t, false)               \
	X(_ZnamRKSt9nothrow_t, false)               \
	X(_ZnwmSt11align_val_t, true)               \
	X(_ZnamSt11align_val_t, true)               \
	X(_ZnwmSt11align_val_tRKSt9nothrow_t, true) \
	X(_ZnamSt11align_val_tRKSt9nothrow_t, true)

#define DELETES(X)                             \
	X(_ZdlPv)                              \
	X(_ZdaPv)                              \
	X(_ZdlPvm)                             \
	X(_ZdaPvm)                             \
	X(_ZdlPvRKSt9nothrow_t)                \
	X(_ZdaPvRKSt9nothrow_t)                \
	X(_ZdlPvSt11align_val_t)               \
	X(_ZdaPvSt11align_val_t)               \
	X(_ZdlPvmSt11align_val_t)              \
	X(_ZdaPvmSt11align_val_t)              \
	X(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
	X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

struct next {
	const char *name;
	void *function;	    /* or NULL */
	bool is_allocators; /* it is in the same file as the next malloc() */
};

#define NUMBER(name, ...) NEXT##name,
#define ENTRY(name, ...)  { #name, NULL, false },

enum {
	NEWS(NUMBER) DELETES(NUMBER) OPERATORS
};

static struct next nexts[OPERATORS] = { NEWS(ENTRY) DELETES(ENTRY) };
static _Atomic bool is_ready;

static const void *file_of(const void *function)
{
	Dl_info info;

	return dladdr(function, &info) ? info.dli_fbase : NULL;
}

/* All are looked up at one time, so that a new and its delete always belong together. */
static __attribute__((constructor, noinline)) void find_nexts(void)
{
	if (is_ready)
		return;

	const void *first = dlsym(RTLD_NEXT, nexts[0].name);
	const void *allocator = first ? file_of(dlsym(RTLD_NEXT, "malloc")) : NULL;
	bool has_own = first && file_of(first) == allocator;

	for (struct next *next = nexts; first && next < nexts + OPERATORS; next++) {
		next->function = dlsym(RTLD_NEXT, next->name);
		next->is_allocators = has_own && file_of(next->function) == allocator;
	}
	dlerror(); /* or the program would find ours */
	is_ready = true;
}

/* Only a C++ library can call the new-handler and throw, so a failure goes to the caller's own. */
static void *fail(const char *name, const void *caller, size_t size, size_t second, size_t third)
{
	Dl_info info;
	void *file = dladdr(caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	new_fn *own = file ? dlsym(file, name) : NULL;

	if (!own || file_of(own) == file_of(nexts)) {
		file = dlopen("libstdc++.so.6", RTLD_LAZY);
		own = file ? dlsym(file, name) : NULL;
	}
	if (!own)
		abort();
	dlclose(file);
	return own(size, second, third);
}

static inline __attribute__((always_inline)) void *
operator_new(const struct next *next, bool is_aligned, size_t size, size_t second, size_t third)
{
	void *block = NULL;

	if (!is_ready)
		find_nexts();

	new_fn *function = next->function;

	if (function && next->is_allocators)
		return SAMPLED(size, function(size, second, third));
	if (function)
		return function(size, second, third);
	if (is_aligned && second > sizeof(void *))
		(void)!posix_memalign(&block, second, size ?: 1);
	else
		block = malloc(size ?: 1);
	return block ?: fail(next->name, __builtin_return_address(0), size, second, third);
}

static inline void operator_delete(const struct next *next, void *block, size_t second,
				   size_t third)
{
	if (!is_ready)
		find_nexts();
	if (next->is_allocators)
		sampling_note_free(block);
	if (next->function)
		((delete_fn *)next->function)(block, second, third);
	else
		free(block);
}

#define DEFINE_NEW(name, is_aligned)                                                      \
	__attribute__((visibility("default"))) new_fn name;                               \
	void *name(size_t size, size_t second, size_t third)                              \
	{                                                                                 \
		return operator_new(&nexts[NEXT##name], is_aligned, size, second, third); \
	}

#define DEFINE_DELETE(name)                                                \
	__attribute__((visibility("default"))) delete_fn name;             \
	void name(void *block, size_t second, size_t third)                \
	{                                                                  \
		operator_delete(&nexts[NEXT##name], block, second, third); \
	}

NEWS(DEFINE_NEW)
DELETES(DEFINE_DELETE)
