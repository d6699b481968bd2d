/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The header for each architecture has V8's registers, and recognises places in its code:
 *
 *	frame_sign()			what one instruction shows about the frame
 *	frameless_return()		the return address, if the leaf is sure to have no frame
 *	builtin_return()		the return address that a builtin has if it has no frame
 *	popped_frame()			where the frame was, in an epilogue; its slots are intact
 *	returns_to_interpreter()	whether a pc is where the interpreter's handlers return to
 */
#pragma once

#include "bpf/shared/abi.h"

#if ABI_FRAME_RECORD_IS_TOP /* which only x86-64 has */
#include "bpf/runtime/v8/v8_x86_64.h"
#else
#include "bpf/runtime/v8/v8_arm64.h"
#endif
