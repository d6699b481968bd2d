// SPDX-License-Identifier: BSD-2-Clause
/*
 * bpf_user SECONDS: loads a socket filter that is attached to nothing, and prints its tag. After a
 * line on stdin, has the kernel run it for that long and prints "done". Ends with stdin.
 */
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

#define LENGTH 4000

/* Builds that differ in this have different tags, and code of the same size. */
#ifndef FACTOR
#define FACTOR 3
#endif

static int bpf(int command, union bpf_attr *attributes)
{
	return (int)syscall(SYS_bpf, command, attributes, sizeof(*attributes));
}

static int load(void)
{
	static struct bpf_insn code[LENGTH] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 } };
	static union bpf_attr attributes;

	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = FACTOR };
	code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
	attributes.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attributes.insn_cnt = LENGTH;
	attributes.insns = (uintptr_t)code;
	attributes.license = (uintptr_t) "BSD";
	memcpy(attributes.prog_name, "busy_filter", sizeof("busy_filter"));
	return bpf(BPF_PROG_LOAD, &attributes);
}

int main(int argc, char **argv)
{
	static union bpf_attr query, run;
	static char packet[64];
	struct bpf_prog_info info = {};

	query.info.bpf_fd = run.test.prog_fd = load();
	query.info.info_len = sizeof(info);
	query.info.info = (uintptr_t)&info;
	if (bpf(BPF_OBJ_GET_INFO_BY_FD, &query))
		return 1;
	for (size_t i = 0; i < sizeof(info.tag); i++)
		printf("%02x", info.tag[i]);
	puts("");
	fflush(stdout);
	getchar();

	run.test.data_in = (uintptr_t)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = 1000;
	FOR_SECONDS(argument(argc, argv, 1, 1))
		if (bpf(BPF_PROG_TEST_RUN, &run))
			return 1;
	puts("done");
	fflush(stdout);
	getchar();
	return 0;
}
