/* SPDX-License-Identifier: BSD-2-Clause */
/* The name, the file and the lines of a Java method. */
#pragma once

#include "user/runtime/hotspot/hotspot_stream.h"
#include "user/runtime/stack.h"

/*
 * Describes the Method at @method, at bytecode @index. An index of -1 stands for its entry. Returns
 * false if it has no name.
 */
bool hotspot_describe(struct hotspot_reader reader, uint64_t method, int32_t index,
		      struct language_frame *function);

/* Names the Klass at @class as Java source does, such as "byte[]". Returns false if it cannot. */
bool hotspot_describe_class(struct hotspot_reader reader, uint64_t class,
			    struct language_frame *frame);

/*
 * Turns a class's name in the JVM into the one in a backtrace, less what differs from run to run.
 * "app/Shop$$Lambda$14+0x00007f1c" becomes "app.Shop$$Lambda".
 */
void hotspot_tidy_class_name(char *name);

/* Turns the JVM's "modified" UTF-8, which has surrogate pairs, into the real one. */
void hotspot_tidy_text(char *text);
