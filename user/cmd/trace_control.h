/* SPDX-License-Identifier: BSD-2-Clause */
/* What `stacktap ctl` does to a tracer. */
#pragma once

#include "user/control/control.h"
#include "user/trace/tracer.h"

/* The subject of trace_control_ops. */
struct controlled_tracer {
	struct tracer *tracer;
	string_list labels; /* a label list: those that the tracer has now */
};

extern const struct control_ops trace_control_ops;
