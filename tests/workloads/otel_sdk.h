/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdint.h>

/* A library that is opened with more than a few hundred bytes gets them from the heap. */
#ifndef SDK_TLS_SIZE
#define SDK_TLS_SIZE 5
#endif

struct sdk_record {
	uint8_t trace_id[16], span_id[8];
	volatile uint8_t valid;
	uint8_t flags;
	uint16_t size;
	uint8_t attributes[612];
};

/* @keys end with NULL. */
void sdk_publish(const char *schema, const char *const *keys);
void sdk_attach(void *record);
