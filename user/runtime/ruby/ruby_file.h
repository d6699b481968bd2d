/* SPDX-License-Identifier: BSD-2-Clause */
/* Recognising a file as Ruby, stripped or not, and working out how to read that build. */
#pragma once

#include "user/runtime/runtime.h"

/* This is ->probe_file(). Its facts are a struct ruby_build. */
void ruby_probe_file(const struct elf_file *elf, struct unwind_data *functions,
		     struct file_probe *probe);
