/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs the planner in a confined worker, which parses the target's files, and checks the reply. */
#pragma once

#include "user/trace/plan.h"

/* Fills the zeroed @plan. Reports failures, and warns of anything that is left out. */
int plan_make(const struct plan_request *request, struct plan *plan);
