/* SPDX-License-Identifier: BSD-2-Clause */
/* What sort of code a frame is in. A profile does not say, but its mappings and files show it. */
#pragma once

#include "user/profile/profile.h"

/* Keep this in the order of KINDS in user/view/page/profile.js. */
enum code_kind {
	CODE_NATIVE,
	CODE_KERNEL,
	CODE_JAVA,
	CODE_JAVASCRIPT,
	CODE_WASM,
	CODE_PYTHON,
	CODE_PHP,
	CODE_RUBY,
	CODE_PERL,
	CODE_DOTNET,
	CODE_ERLANG,
	CODE_INTERPRETED, /* in any other language, or generated */
	CODE_MARKER,
	CODE_LABEL,
	CODE_KINDS,
};

/* Of the @nth line of @location. */
enum code_kind frame_kind(const struct profile *profile, const struct profile_location *location,
			  size_t nth);

/* A language has the name that --language takes. */
const char *code_kind_name(enum code_kind kind);

static inline bool code_is_runtimes(enum code_kind kind)
{
	return kind > CODE_KERNEL && kind <= CODE_INTERPRETED;
}

/* The path of the location's program or library, or "". */
const char *frame_module(const struct profile *profile, const struct profile_location *location);
