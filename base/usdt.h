/* SPDX-License-Identifier: BSD-2-Clause */
/* Defines USDT probes. Each is a nop, and an ELF note in SystemTap's format that gives its address.
 */
#pragma once

#include <stdint.h>

/*
 * The kernel increments a semaphore for each attached uprobe, through the first writable mapping of
 * its page of the file. It is page-aligned because some linkers would otherwise share the page with
 * an earlier segment, and the kernel would increment that segment's copy.
 */
#define USDT_SEMAPHORE(name)                                    \
	__attribute__((section(".probes"), aligned(4096), used, \
		       visibility("hidden"))) volatile uint16_t name

/* The text of an asm statement. @arguments reads like "8@%0 8@%1". */
/* clang-format off */
#define USDT_ASM(provider, name, semaphore, arguments) \
	"1:	nop\n" \
	"	.pushsection .note.stapsdt, \"\", %%note\n" \
	"	.balign 4\n" \
	"	.4byte 8, 3f - 2f, 3\n" \
	"	.asciz \"stapsdt\"\n" \
	"2:	.8byte 1b, _.stapsdt.base, " #semaphore "\n" \
	"	.asciz \"" provider "\", \"" name "\", \"" arguments "\"\n" \
	"3:	.balign 4\n" \
	"	.popsection\n" \
	"	.ifndef _.stapsdt.base\n" \
	"	.pushsection .stapsdt.base, \"aG\", %%progbits, .stapsdt.base, comdat\n" \
	"	.weak _.stapsdt.base\n" \
	"	.hidden _.stapsdt.base\n" \
	"_.stapsdt.base: .space 1\n" \
	"	.popsection\n" \
	"	.endif\n"
/* clang-format on */
