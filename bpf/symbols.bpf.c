// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Questions to the kernel's own symbol table. They are not attached: the loader runs them. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* The kernel's longest symbol, with an offset, a size and the name of a module. */
char text[640];
__u64 address;

/* From the address to "name+0xOFFSET/0xSIZE [module]", or to a plain number. */
SEC("syscall")
int stacktap_name(void)
{
	static const char format[] = "%pS";

	return (int)bpf_snprintf(text, sizeof(text), format, &address, sizeof(address));
}

/* From a name in the text to its address, or to 0. It needs Linux 5.16. */
SEC("syscall")
int stacktap_find(void)
{
	address = 0;
	return (int)bpf_kallsyms_lookup_name(text, sizeof(text), 0, &address);
}
