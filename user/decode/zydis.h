/* SPDX-License-Identifier: BSD-2-Clause */
/* For the x86-64 decoders: the library that instruction_prepare() has loaded. */
#pragma once

#include <Zydis/Zydis.h>
#include <stdbool.h>

bool zydis_decode(const uint8_t *code, size_t size, ZydisDecodedInstruction *decoded,
		  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT]);
