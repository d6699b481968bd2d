/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the BPF program and its loader tell each other about the labels that programs publish. */
#pragma once

#include "bpf/shared/label_layout.h"
#include "bpf/shared/records.h"
#include "bpf/shared/tls.h"

enum go_label_form {
	GO_NO_LABELS,
	GO_LABEL_MAP,
	GO_LABEL_SLICE,
};

struct go_layout {
	struct tls_access goroutine; /* TLS_NONE where it is in a register */
	uint32_t current_at;	     /* of the goroutine that a thread works for, in the thread */
	uint16_t labels_at;	     /* in a goroutine */
	uint16_t form;
};

/* What a file says about the labels of the processes that run it. */
struct label_file {
	uint64_t code_end; /* the offset at which the segment ends that entries are counted by */
	struct tls_access otel; /* its entry is counted from where the code puts the file's start */
	uint64_t otel_is_weak;	/* as libstacktap's is, so another file may know better */
	struct go_layout go;
};

/* A key's first label wins. */
enum label_source {
	FROM_THREAD,
	FROM_SDK,
	FROM_GO, /* each label is the lengths of key and value, a byte each, and then both */
	FROM_PROCESS,
	LABEL_SOURCES,
};

/* Three times what OTEP 4947 recommends. */
#define MAX_SOURCE_SIZE UINT64_C(2048)
#define MAX_LABELS_SIZE (LABEL_SOURCES * MAX_SOURCE_SIZE)

/* A key map at its largest, if keys are of a usual length, and as much again for the resource. */
#define MAX_KEYS_SIZE 32768

/* The sources' bytes follow each other. Only the used part is sent. */
struct labels_record {
	struct record_header header;
	uint64_t library_keys, sdk_keys; /* ids of records that were sent before */
	struct otel_ids ids;
	uint16_t sizes[LABEL_SOURCES];
	uint64_t is_partial; /* some could not be read */
	uint8_t bytes[MAX_LABELS_SIZE + MAX_SOURCE_SIZE];
};

/* RECORD_KEYS has them as a directory does. RECORD_OTEL_KEYS has a process context's payload. */
struct keys_record {
	struct record_header header;
	uint64_t size;
	uint8_t bytes[];
};
