/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <jansson.h>

#include "user/history/history.h"
#include "user/profile/view.h"

/*
 * Describes the view's history for page/history.js, with times in microseconds from @start. Returns
 * NULL if out of memory.
 */
json_t *html_history(const struct view *view, int64_t start);
