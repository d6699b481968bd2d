/* SPDX-License-Identifier: BSD-2-Clause */
/* The subcommands. Each takes its own name as argv[0] and returns the exit status. */
#pragma once

int record_main(int argc, char **argv);
int report_main(int argc, char **argv);
int agent_main(int argc, char **argv);
int ctl_main(int argc, char **argv);
int top_main(int argc, char **argv);
int dump_main(int argc, char **argv);
int trace_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
