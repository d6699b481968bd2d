/* SPDX-License-Identifier: BSD-2-Clause */
/* What an ELF file says about where its processes keep labels. A damaged file says nothing. */
#pragma once

#include "base/elf/elf_file.h"
#include "bpf/shared/label_records.h"

/* What profiles will lack because a Go program's layout is unknown. */
enum go_lack {
	GO_LACKS_TABLES = 1,
	GO_LACKS_INLINED_CALLS = 2,
	GO_LACKS_LABELS = 4,
};

struct go_verdict {
	uint8_t release; /* 22 for go1.22.3, or 0 if it is not a Go program */
	uint8_t lacks;
};

/* Fills in Go's part of @file, if it can. Table entries get their ELF addresses. */
struct go_verdict go_labels_find(const struct elf_file *elf, struct label_file *file);

struct label_probe {
	struct label_file file; /* for the BPF program, if it has labels */
	struct go_verdict go;
};

/* In a worker: fills in a zeroed @probe. */
void label_probe_file(const struct elf_file *elf, struct label_probe *probe);

/* Warns if the file at @path is a Go program whose layout is unknown. */
void label_probe_warn(const struct label_probe *probe, const char *path);

static inline bool label_probe_has_labels(const struct label_probe *probe)
{
	return probe->file.otel.model || probe->file.go.form;
}
