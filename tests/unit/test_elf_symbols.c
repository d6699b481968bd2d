// SPDX-License-Identifier: BSD-2-Clause
/* The lookup of exported symbols in the C library, against the dynamic loader's own. */
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <link.h>

#include "base/elf/elf_symbols.h"
#include "tests/unit/unit.h"

TEST(exports_are_where_the_loader_finds_them)
{
	struct elf_symbol wanted[] = { { .name = "malloc" },	   { .name = "no_such_export" },
				       { .name = "abort" },	   { .name = "getopt_long" },
				       { .name = "strftime" },	   { .name = "wordexp" },
				       { .name = "gai_strerror" }, { .name = "opendir" } };
	void *library = dlopen(LIBC_SO, RTLD_NOW);
	struct link_map *map;
	struct elf_file *elf;

	require(library && !dlinfo(library, RTLD_DI_LINKMAP, &map));

	AUTO_CLOSE int fd = open(map->l_name, O_RDONLY | O_CLOEXEC);

	require(!elf_file_open(fd, &elf));
	elf_symbols_find(elf, SHT_DYNSYM, wanted, ARRAY_SIZE(wanted));
	for (struct elf_symbol *one = wanted; one < wanted + ARRAY_SIZE(wanted); one++)
		assert_int_equal(one->is_found ? map->l_addr + one->address : 0,
				 (uintptr_t)dlsym(library, one->name));

	/* This name has the same hash as malloc. */
	struct elf_symbol twin = { .name = "mallpB" };

	assert_true(elf_may_export(elf, twin.name));
	elf_symbols_find(elf, SHT_DYNSYM, &twin, 1);
	assert_false(twin.is_found);
	elf_file_close(elf);
	dlclose(library);
}

RUN_TESTS(T(exports_are_where_the_loader_finds_them))
