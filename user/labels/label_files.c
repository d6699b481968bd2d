// SPDX-License-Identifier: BSD-2-Clause
#include "user/labels/label_files.h"

#include "base/log.h"
#include "base/util.h"
#include "user/decode/thread_local.h"

static void count_from_code(struct tls_access *access, const GElf_Phdr *code)
{
	if (access->model > TLS_LOCAL_EXEC)
		access->value = (int64_t)(access->value - code->p_vaddr + code->p_offset);
}

static const GElf_Phdr *first_code(const struct elf_file *elf)
{
	vector_for_each(segment, &elf->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			return segment;
	return NULL;
}

void label_probe_file(const struct elf_file *elf, struct label_probe *probe)
{
	const GElf_Phdr *code = first_code(elf);
	bool is_weak = false;

	if (!code || elf->header.e_ident[EI_CLASS] != ELFCLASS64)
		return;
	probe->file.otel = thread_local_find(elf, OTEL_THREAD_SYMBOL, &is_weak);
	probe->file.otel_is_weak = is_weak;
	probe->go = go_labels_find(elf, &probe->file);
	probe->file.code_end = code->p_offset + code->p_filesz;
	count_from_code(&probe->file.otel, code);
	count_from_code(&probe->file.go.goroutine, code);
}

/* The cause is the release, so one of its programs speaks for all. */
void label_probe_warn(const struct label_probe *probe, const char *path)
{
	static const char *const lacks[] = { "frames from Go's own tables, and labels",
					     "inlined calls and their lines", "labels" };

	for (size_t i = 0; i < ARRAY_SIZE(lacks); i++) {
		char cause[16];

		if (!(probe->go.lacks >> i & 1))
			continue;
		snprintf(cause, sizeof(cause), "%u %zu", probe->go.release, i);
		log_warning_once_per(
			cause,
			"%s, built with Go 1.%u, has a layout that stacktap does not know, so it lacks %s",
			path, probe->go.release, lacks[i]);
	}
}
