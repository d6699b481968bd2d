// SPDX-License-Identifier: BSD-2-Clause
/*
 * A runtime without frames. It tells the BPF program how to find labels, and the user when a Go
 * program has a layout that is unknown.
 */
#include "user/labels/label_files.h"

#include "base/log.h"
#include "base/util.h"
#include "user/runtime/runtime.h"

struct label_files {
	const struct runtime_tools *tools;
	uint8_t warned[UINT8_MAX + 1]; /* what each release of Go has been said to lack */
};

struct label_finding {
	struct label_file file;
	struct go_verdict go;
};

_Static_assert(sizeof(struct label_finding) <= sizeof(struct finding), "a finding must hold it");

static int create(const struct runtime_tools *tools, void **self)
{
	struct label_files *new = malloc(sizeof(*new));

	if (!new)
		return -ENOMEM;
	*new = (struct label_files){ .tools = tools };
	*self = new;
	return 0;
}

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

static bool has_labels(const struct label_file *file)
{
	return file->otel.model || file->go.form;
}

static void inspect(const struct elf_file *elf, struct unwind_data *functions,
		    struct finding *finding)
{
	const GElf_Phdr *code = first_code(elf);
	struct label_finding found = {};

	(void)functions;
	if (!code || elf->header.e_ident[EI_CLASS] != ELFCLASS64)
		return;
	otel_variable_find(elf, &found.file);
	found.go = go_labels_find(elf, &found.file);
	if (!has_labels(&found.file) && !found.go.lacks)
		return;
	found.file.code_end = code->p_offset + code->p_filesz;
	count_from_code(&found.file.otel, code);
	count_from_code(&found.file.go.goroutine, code);
	memcpy(finding, &found, sizeof(found));
}

/* The cause is the release, so one of its programs speaks for all. */
static void warn_of_go(struct label_files *files, const char *path, struct go_verdict go)
{
	static const char *const lacks[] = { "frames from Go's own tables, and labels",
					     "inlined calls and their lines", "labels" };

	for (size_t i = 0; i < ARRAY_SIZE(lacks); i++)
		if (go.lacks & ~files->warned[go.release] & 1U << i)
			log_warning(
				"%s, built with Go 1.%u, has a layout that stacktap does not know, so it lacks %s",
				path, go.release, lacks[i]);
	files->warned[go.release] |= go.lacks;
}

static int learn(void *self, uint32_t file, const char *path, const struct finding *finding)
{
	struct label_files *files = self;
	struct label_finding found;

	memcpy(&found, finding, sizeof(found));
	warn_of_go(files, path, found.go);
	if (has_labels(&found.file))
		files->tools->teach(files->tools->context, "label_files", &file, &found.file);
	return 0;
}

const struct runtime labels_runtime = {
	.language = LANGUAGE_NATIVE,
	.create = create,
	.destroy = free,
	.inspect = inspect,
	.learn = learn,
};
