/* SPDX-License-Identifier: BSD-2-Clause */
/* Names a method from its assembly's tables. */
#pragma once

#include "user/runtime/dotnet/metadata.h"
#include "user/runtime/stack.h"

/*
 * Sets the name of @function, such as Shop.Cart.Total, and gives it the assembly's name as its
 * file. Returns false if the assembly has no method in that @row.
 */
bool method_name_read(const struct metadata *assembly, uint32_t row,
		      struct language_frame *function);
