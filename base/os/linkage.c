// SPDX-License-Identifier: BSD-2-Clause
#include "base/os/linkage.h"

#include <elf.h>
#include <stddef.h>
#include <sys/auxv.h>

#include "base/shortage.h"

void *library_find(void **library, const char *symbol)
{
	void *function = *library ? dlsym(*library, symbol) : NULL;

	if (!function)
		*library = NULL;
	return function;
}

void library_note_failure(const char **reason)
{
	/* In glibc, dlerror() sets errno, and dlopen() does not. */
	errno = 0;

	const char *message = dlerror();

	shortage_note(-errno);
	if (reason)
		*reason = message ?: "this build loads no libraries";
}

bool linkage_is_static(void)
{
	const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);

	for (size_t i = 0; i < getauxval(AT_PHNUM); i++)
		if (segments[i].p_type == PT_INTERP)
			return false;
	return true;
}
