/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * libmicrohttpd, loaded on demand and for good. Linking it would add GnuTLS and eight more
 * libraries, or 3 ms and 3 MiB, to the start of every subcommand.
 */
#pragma once

#include <microhttpd.h>

#include "base/os/linkage.h"

#define MHD_FUNCTIONS(each)                           \
	each(MHD_, add_response_header);              \
	each(MHD_, basic_auth_get_username_password); \
	each(MHD_, create_response_from_buffer);      \
	each(MHD_, create_response_from_fd64);        \
	each(MHD_, destroy_response);                 \
	each(MHD_, free);                             \
	each(MHD_, get_connection_info);              \
	each(MHD_, get_connection_values_n);          \
	each(MHD_, get_daemon_info);                  \
	each(MHD_, get_timeout);                      \
	each(MHD_, lookup_connection_value);          \
	each(MHD_, queue_response);                   \
	each(MHD_, resume_connection);                \
	each(MHD_, run);                              \
	each(MHD_, start_daemon);                     \
	each(MHD_, stop_daemon);                      \
	each(MHD_, suspend_connection)

typedef LIBRARY_TABLE(MHD_FUNCTIONS) mhd_table;

/* mhd.run is MHD_run(), and so on, once http_library_load() has succeeded. */
extern mhd_table mhd;

/* A failure is reported. */
int http_library_load(void);
