// SPDX-License-Identifier: BSD-2-Clause
/* many_rows SECONDS: main() calls functions whose unwind tables take 2 MB together. */
#include "work.h"

#define FUNCTIONS 32
#define SPACING	  65536

#ifdef __x86_64__
#define SPARE "%rbx"
#else
#define SPARE "x19"
#endif

/* Each instruction has a row of its own. */
__asm__(".text\n.balign 65536\n.type rows, %function\nrows:\n"
	".rept 32\n.balign 65536\n.cfi_startproc\n"
	".rept 8000\nnop\n.cfi_undefined " SPARE "\nnop\n.cfi_same_value " SPARE "\n.endr\n"
	"ret\n.cfi_endproc\n.endr\n.size rows, . - rows");
extern const char rows[] __attribute__((visibility("hidden")));

int main(int argc, char **argv)
{
	FOR_SECONDS(argument(argc, argv, 1, 1))
		for (size_t i = 0; i < 100 * (size_t)FUNCTIONS; i++)
			((void (*)(void))(rows + i % FUNCTIONS * SPACING))();
	return 0;
}
