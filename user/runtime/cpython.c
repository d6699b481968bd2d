// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/runtime.h"

const struct runtime cpython_runtime = { .language = LANGUAGE_PYTHON };
