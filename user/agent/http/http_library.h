/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * libmicrohttpd, loaded on demand and for good. Linking it would add GnuTLS and eight more
 * libraries, or 3 ms and 3 MiB, to the start of every subcommand.
 */
#pragma once

#include <microhttpd.h>

#define MHD_FUNCTIONS(each)                     \
	each(add_response_header);              \
	each(basic_auth_get_username_password); \
	each(create_response_from_buffer);      \
	each(create_response_from_fd64);        \
	each(destroy_response);                 \
	each(free);                             \
	each(get_connection_info);              \
	each(get_connection_values_n);          \
	each(get_daemon_info);                  \
	each(get_timeout);                      \
	each(lookup_connection_value);          \
	each(queue_response);                   \
	each(resume_connection);                \
	each(run);                              \
	each(start_daemon);                     \
	each(stop_daemon);                      \
	each(suspend_connection)

#define MHD_POINTER(name) typeof(MHD_##name) *name

/* mhd.run is MHD_run(), and so on, once http_library_load() has succeeded. */
extern struct http_library {
	MHD_FUNCTIONS(MHD_POINTER);
} mhd;

/* A failure is reported. */
int http_library_load(void);
