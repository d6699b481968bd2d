/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Libraries that are loaded on demand, and whether this build can load any.
 *
 * Linking libcurl, for example, would add thirty libraries to every start of stacktap. So a module
 * lists the functions that it needs, and loads the library when the feature is first used:
 *
 *	#define CURL_FUNCTIONS(each) each(curl_, easy_init); each(curl_, easy_perform)
 *	static LIBRARY_TABLE(CURL_FUNCTIONS) curl;
 *
 *	if (library_load("libcurl.so.4", CURL_FUNCTIONS, &curl, NULL))
 *		handle = curl.easy_init();
 *
 * `make static` links the same objects into a program in which every load fails.
 */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>

#define LIBRARY_POINTER(prefix, name) typeof(prefix##name) *name
#define LIBRARY_FIND(prefix, name)    table_->name = library_find(&library_, #prefix #name)

/* The type of a struct that has a pointer to each of @functions. */
#define LIBRARY_TABLE(functions)            \
	struct {                            \
		functions(LIBRARY_POINTER); \
	}

/*
 * Loads @file, and fills in *@table. Returns the handle from dlopen(), or NULL if the library or
 * one of @functions is missing. Then *@reason, unless @reason is NULL, gets the loader's message,
 * which lasts until the next load. A lack of memory or descriptors is noted as a shortage.
 */
#define library_load(file, functions, table, reason)      \
	({                                                \
		void *library_ = dlopen(file, RTLD_LAZY); \
		__auto_type table_ = (table);             \
		functions(LIBRARY_FIND);                  \
		if (!library_)                            \
			library_note_failure(reason);     \
		library_;                                 \
	})

/* For library_load() only. A symbol that is missing sets *@library to NULL. */
void *library_find(void **library, const char *symbol);
void library_note_failure(const char **reason);

bool linkage_is_static(void);

/* The static build's error for @feature, a string literal, which needs a library to be loaded. */
#define LEFT_OUT(feature) \
	feature " is left out of this static build; use the package, or what plain make builds"
