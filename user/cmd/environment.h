/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

/*
 * If we have privileges that our caller lacks, as by file capabilities, removes the variables that
 * steer us or the libraries that we load. The dynamic loader has done the same for its own.
 */
void environment_distrust(void);
