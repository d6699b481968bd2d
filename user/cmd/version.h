/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

/* To stdout: the version on a line of its own, and then what is built in and what is left out. */
void version_print(void);
