// SPDX-License-Identifier: BSD-2-Clause
/* A runtime without frames. It only tells the BPF program how to find labels. */
#include "user/runtime/label_files.h"

#include "user/runtime/runtime.h"

_Static_assert(sizeof(struct label_file) <= sizeof(struct finding), "a finding must hold it");

static int create(const struct runtime_tools *tools, void **self)
{
	*self = (void *)tools;
	return 0;
}

static void destroy(void *self)
{
	(void)self;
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

static void inspect(const struct elf_file *elf, struct unwind_data *functions,
		    struct finding *finding)
{
	const GElf_Phdr *code = first_code(elf);
	struct label_file file = {};

	(void)functions;
	if (!code || elf->header.e_ident[EI_CLASS] != ELFCLASS64)
		return;
	otel_variable_find(elf, &file);
	go_labels_find(elf, &file);
	if (!file.otel.model && !file.go.form)
		return;
	file.code_end = code->p_offset + code->p_filesz;
	count_from_code(&file.otel, code);
	count_from_code(&file.go.goroutine, code);
	memcpy(finding, &file, sizeof(file));
}

static int learn(void *self, uint32_t file, const char *path, const struct finding *finding)
{
	const struct runtime_tools *tools = self;

	(void)path;
	tools->teach(tools->context, "label_files", &file, finding);
	return 0;
}

const struct runtime labels_runtime = {
	.language = LANGUAGE_NATIVE,
	.create = create,
	.destroy = destroy,
	.inspect = inspect,
	.learn = learn,
};
