// SPDX-License-Identifier: BSD-2-Clause
/*
 * To be preloaded into stacktap. It describes each BPF program and map that the kernel accepts, as
 * a JSON file in the folder $LOADS. tests/support/bpf_budget.py reads those files. A forked child
 * inherits this library, so the programs that it loads for a runtime are described too.
 */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <dlfcn.h>
#include <err.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The log level at which the verifier prints only its closing figures. */
#define BPF_LOG_STATS 4

#define MAX_INSTRUCTIONS 1000000
#define MAX_FUNCTIONS	 256

static long (*real_syscall)(long number, ...);

__attribute__((constructor)) static void set_up(void)
{
	real_syscall = dlsym(RTLD_NEXT, "syscall");
	unsetenv("LD_PRELOAD");
}

static FILE *create_note(void)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s/XXXXXX", getenv("LOADS"));

	FILE *note = fdopen(mkstemp(path), "w");

	if (!note)
		err(1, "%s", path);
	return note;
}

static void print_hex(FILE *note, const void *bytes, size_t size)
{
	fputc('"', note);
	for (size_t i = 0; i < size; i++)
		fprintf(note, "%02x", ((const uint8_t *)bytes)[i]);
	fputc('"', note);
}

/* Prints a list of [name, first instruction, code]. */
static void print_functions(FILE *note, const struct btf *btf, const struct bpf_func_info *starts,
			    size_t count, const struct bpf_insn *code, size_t length)
{
	for (size_t i = 0; i < count; i++) {
		const struct btf_type *type = btf__type_by_id(btf, starts[i].type_id);
		size_t start = starts[i].insn_off;
		size_t end = i + 1 < count ? starts[i + 1].insn_off : length;

		fprintf(note, "%c[\"%s\", %zu, ", i ? ',' : '[',
			btf__name_by_offset(btf, type->name_off), start);
		print_hex(note, code + start, (end - start) * sizeof(*code));
		fputc(']', note);
	}
	fputc(']', note);
}

/* Prints the paths of the source files in the BTF, as one string with a space after each. */
static void print_sources(FILE *note, const struct btf *btf)
{
	const char *text;

	fputc('"', note);
	for (uint32_t at = 0; (text = btf__str_by_offset(btf, at)); at += strlen(text) + 1)
		if (!fnmatch("*/*.[ch]", text, 0) && !strpbrk(text, "\"\\\t"))
			fprintf(note, "%s ", text);
	fputc('"', note);
}

static void describe_program(int fd, const union bpf_attr *request, const char *log, double ms)
{
	struct bpf_func_info starts[MAX_FUNCTIONS];
	struct bpf_insn *code = calloc(MAX_INSTRUCTIONS, sizeof(*code));
	struct bpf_prog_info info = { .xlated_prog_len = MAX_INSTRUCTIONS * sizeof(*code),
				      .xlated_prog_insns = (uintptr_t)code,
				      .nr_func_info = MAX_FUNCTIONS,
				      .func_info_rec_size = sizeof(*starts),
				      .func_info = (uintptr_t)starts };

	if (bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) }))
		err(1, "%s", request->prog_name);

	struct btf *btf = btf__load_from_kernel_by_id(info.btf_id);
	FILE *note = create_note();

	fputs("{\"sources\": ", note);
	print_sources(note, btf);
	fprintf(note, ", \"milliseconds\": %f, \"log\": ", ms);
	print_hex(note, log, strlen(log));
	fputs(", \"given\": ", note);
	print_functions(note, btf, (void *)request->func_info, request->func_info_cnt,
			(void *)request->insns, request->insn_cnt);
	fputs(", \"kept\": ", note);
	print_functions(note, btf, starts, info.nr_func_info, code,
			info.xlated_prog_len / sizeof(*code));
	fputs("}", note);
	fclose(note);
	btf__free(btf);
	free(code);
}

static double milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static long load_program(const union bpf_attr *given, size_t size)
{
	union bpf_attr request = {};
	char log[1 << 16] = "";

	memcpy(&request, given, size);

	/* Ignore libbpf's feature probes, which have no function names, and its retries. */
	if (!request.func_info_cnt || request.log_level)
		return real_syscall(SYS_bpf, BPF_PROG_LOAD, given, size);
	request.log_level = BPF_LOG_STATS;
	request.log_buf = (uintptr_t)log;
	request.log_size = sizeof(log);

	double start = milliseconds();
	int fd = (int)real_syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));

	if (fd < 0)
		warn("%s: %s", request.prog_name, log);
	else
		describe_program(fd, &request, log, milliseconds() - start);
	return fd;
}

static void describe_map(const union bpf_attr *request)
{
	FILE *note = create_note();

	fprintf(note, "{\"map\": \"%s\", \"type\": %u, \"value_size\": %u}", request->map_name,
		request->map_type, request->value_size);
	fclose(note);
}

long syscall(long sysno, ...)
{
	long words[6];
	va_list rest;

	va_start(rest, sysno);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(rest, long);
	va_end(rest);

	int command = sysno == SYS_bpf ? (int)words[0] : -1;
	const union bpf_attr *request = (void *)words[1];

	if (command == BPF_PROG_LOAD)
		return load_program(request, (unsigned int)words[2]);
	if (command == BPF_MAP_CREATE)
		describe_map(request);
	return real_syscall(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
}
