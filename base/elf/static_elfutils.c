// SPDX-License-Identifier: BSD-2-Clause
/*
 * The static libraries of elfutils 0.192, which Debian 13 has, call these wrappers of tsearch(3)
 * but do not define them. Only `make static` needs them. In elfutils, a tree is a root pointer
 * followed by a lock. The lock is ignored here, since we use libdw from one thread.
 */
#include <elfutils/version.h>
#include <search.h>
#include <stddef.h>

#if _ELFUTILS_VERSION == 192

void eu_search_tree_init(void **root);
void eu_search_tree_fini(void **root, void (*free_key)(void *));
void *eu_tsearch(const void *key, void **root, __compar_fn_t compare);
void *eu_tfind(const void *key, void **root, __compar_fn_t compare);
void *eu_tdelete(const void *key, void **root, __compar_fn_t compare);

__attribute__((weak)) void eu_search_tree_init(void **root)
{
	*root = NULL;
}

__attribute__((weak)) void eu_search_tree_fini(void **root, void (*free_key)(void *))
{
	tdestroy(*root, free_key);
}

__attribute__((weak)) void *eu_tsearch(const void *key, void **root, __compar_fn_t compare)
{
	return tsearch(key, root, compare);
}

__attribute__((weak)) void *eu_tfind(const void *key, void **root, __compar_fn_t compare)
{
	return tfind(key, root, compare);
}

__attribute__((weak)) void *eu_tdelete(const void *key, void **root, __compar_fn_t compare)
{
	return tdelete(key, root, compare);
}

#endif
