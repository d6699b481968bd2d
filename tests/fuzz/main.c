// SPDX-License-Identifier: BSD-2-Clause
/* What libFuzzer calls. Without --target=NAME, the program lists the names. */
#include <sanitizer/common_interface_defs.h>

#include "base/text.h"
#include "tests/fuzz/fuzz.h"

/* libFuzzer leaves flags with two dashes alone, and passes them to the processes it starts. */
#define TARGET_FLAG "--target="

#define MAX_TARGETS 64

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
const char *__asan_default_options(void);
const char *__ubsan_default_options(void);

static const struct fuzz_target *targets[MAX_TARGETS], *chosen;
static size_t target_count;

/* Inputs are small, so a large quarantine would only cost page faults. */
const char *__asan_default_options(void)
{
	return "quarantine_size_mb=16:malloc_context_size=8:allocator_release_to_os_interval_ms=-1";
}

const char *__ubsan_default_options(void)
{
	return "print_stacktrace=1";
}

void fuzz_register(const struct fuzz_target *target)
{
	check(target_count < MAX_TARGETS);
	targets[target_count++] = target;
}

void check_failed(const char *file, int line, const char *condition)
{
	AUTO_FREE char *summary = format_text("%s:%d: this is false: %s", file, line, condition);

	__sanitizer_report_error_summary(summary);
	abort();
}

static ssize_t check_message(void *cookie, const char *bytes, size_t size)
{
	AUTO_FREE char *message = copy_text(cursor_over(bytes, size));

	(void)cookie;
	check(is_printable(message));
	return (ssize_t)size;
}

/* libFuzzer has a pointer of its own to the real stderr. */
static void intercept_messages(void)
{
	static char line[64 * KIB];

	stderr = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = check_message });
	check(stderr && !setvbuf(stderr, line, _IOLBF, sizeof(line)));
	setenv("NO_COLOR", "1", true);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
	const char *name = NULL;

	for (int i = 1; i < *argc; i++)
		if (starts_with((*argv)[i], TARGET_FLAG))
			name = (*argv)[i] + strlen(TARGET_FLAG);
	for (size_t i = 0; i < target_count; i++)
		if (!name)
			puts(targets[i]->name);
		else if (!strcmp(name, targets[i]->name))
			chosen = targets[i];
	if (name && !chosen)
		fprintf(stderr, "there is no target '%s'; run %s to list them\n", name, **argv);
	if (!chosen)
		exit(name ? EXIT_FAILURE : EXIT_SUCCESS);
	intercept_messages();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	chosen->run(cursor_over(data, size));
	return 0;
}

/* In a window of 4 bytes to 8 KiB, even an insertion leaves the rest of a file in its place. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	if (!chosen->keeps_layout || !size || rand_r(&seed) % 32 == 0)
		return LLVMFuzzerMutate(data, size, max_size);

	size_t start = rand_r(&seed) % size, wanted = (size_t)4 << rand_r(&seed) % 12;
	size_t length = MIN(size - start, wanted);

	LLVMFuzzerMutate(data + start, length, length);
	return size;
}
