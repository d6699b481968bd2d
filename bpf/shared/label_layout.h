/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How programs publish labels in their own memory. Programs outlive the profiler that they were
 * built with, so nothing here can change without a new version.
 */
#pragma once

#include <stdint.h>

/* OpenTelemetry's process context (OTEP 4719). It starts a mapping named as it is signed. */
#define OTEL_NAME    "OTEL_CTX"
#define OTEL_VERSION 2

struct otel_process {
	uint64_t signature;
	uint32_t version, payload_size;
	uint64_t published_at; /* 0 during an update */
	uint64_t payload;      /* a protobuf message, which names the keys */
};

#define OTEL_SCHEMA_KEY	 "threadlocal.schema_version"
#define OTEL_SCHEMA	 "tlsdesc_v1_dev"
#define OTEL_NEXT_SCHEMA "tls_v1" /* the name that is announced for the same layout */
#define OTEL_KEY_MAP_KEY "threadlocal.attribute_key_map"

/* The numbers of the fields on the way to those two. */
enum {
	OTEL_CONTEXT_ATTRIBUTES = 2,
	OTEL_ATTRIBUTE_KEY = 1,
	OTEL_ATTRIBUTE_VALUE = 2,
	OTEL_VALUE_STRING = 1,
	OTEL_VALUE_ARRAY = 5,
	OTEL_ARRAY_VALUES = 1,
};

/* OpenTelemetry's thread context (OTEP 4947). A thread-local variable of this name points to it. */
#define OTEL_THREAD_SYMBOL "otel_thread_ctx_v1"

struct otel_ids {
	uint8_t trace[16], span[8];
};

/* Attributes follow: a byte for the key's index, a byte for the value's length, and the value. */
struct otel_thread {
	struct otel_ids ids;
	uint8_t valid, trace_flags;
	uint16_t size;
};

/* libstacktap keeps labels of both scopes in that form, at the size that OTEP 4947 recommends. */
struct label_block {
	struct otel_thread head;
	uint8_t attributes[640 - sizeof(struct otel_thread)];
};

/* A change is made in the other block, and takes effect with one store. */
struct thread_labels {
	struct label_block *current;
	struct label_block blocks[2];
};

/* A thread-local variable's place in a module's block, or for module 0 from the thread pointer. */
struct tls_place {
	uint64_t module;
	int64_t offset;
};

/*
 * A process has one process context and each thread one variable, and an SDK may need both. So
 * libstacktap has a directory of its own, in a mapping that is named in the same way.
 */
#define DIRECTORY_NAME	  "STACKTAP"
#define DIRECTORY_VERSION 1

/* A reader on another CPU has until the writer comes round to its block again. */
#define PROCESS_BLOCKS 16

struct directory_head {
	uint64_t signature;
	uint32_t version;
	uint32_t keys_size;	  /* it only grows */
	uint64_t changes;	  /* to the process's labels; this picks their block */
	struct tls_place threads; /* of struct thread_labels */
};

/* Its own process context is signed twice, so that stacktap need not read the same labels again. */
struct signed_process {
	struct otel_process otel;
	uint64_t library; /* DIRECTORY_NAME */
};

struct directory {
	struct directory_head head;
	struct label_block process[PROCESS_BLOCKS];
	char keys[8192]; /* in the order of their indexes, each ending in NUL */
};

/* The eight bytes of a name, as a signature holds them. */
static inline uint64_t signature_of(const char *name)
{
	uint64_t word;

	__builtin_memcpy(&word, name, sizeof(word));
	return word;
}
