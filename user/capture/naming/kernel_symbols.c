// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/naming/kernel_symbols.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <inttypes.h>

#include "base/shortage.h"
#include "base/util.h"

#include "bpf/symbols.skel.h"

/*
 * The bounds of the kernel's text and of its init text. An idle CPU's stack reaches into the
 * latter.
 */
enum bound {
	TEXT_START,
	TEXT_END,
	INIT_START,
	INIT_END,
	BOUNDS,
};

static const char *const bound_names[BOUNDS] = { "_stext", "_etext", "_sinittext", "_einittext" };

struct kernel_symbols {
	struct symbols_bpf *bpf;
	uint64_t bounds[BOUNDS];
};

/* Reads on to the line of @name, and returns its address, or 0. */
static uint64_t read_up_to(FILE *kallsyms, const char *name)
{
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	while (kallsyms && getline(&line, &size, kallsyms) > 0) {
		line[strcspn(line, "\n")] = '\0';

		const char *last = strrchr(line, ' ');

		if (last && !strcmp(last + 1, name))
			return strtoull(line, NULL, 16);
	}
	if (kallsyms && !feof(kallsyms))
		shortage_note(-errno);
	return 0;
}

static bool run(const struct bpf_program *program)
{
	LIBBPF_OPTS(bpf_test_run_opts, outcome);

	return !bpf_prog_test_run_opts(bpf_program__fd(program), &outcome) &&
	       (int)outcome.retval >= 0;
}

static uint64_t find(struct symbols_bpf *bpf, const char *name)
{
	memset(bpf->bss->text, 0, sizeof(bpf->bss->text));
	memcpy(bpf->bss->text, name, strlen(name) + 1);
	return run(bpf->progs.stacktap_find) ? bpf->bss->address : 0;
}

static int load(struct kernel_symbols *symbols, bool with_find)
{
	symbols_bpf__destroy(symbols->bpf);
	symbols->bpf = symbols_bpf__open();
	if (!symbols->bpf)
		return -ENOMEM;
	bpf_program__set_autoload(symbols->bpf->progs.stacktap_find, with_find);

	int err = symbols_bpf__load(symbols->bpf);

	/* With no memory for the program's BTF, libbpf silently leaves its variables unmapped. */
	if (!err && !symbols->bpf->bss)
		err = -ENOMEM;
	shortage_note(err);
	return err;
}

/*
 * _stext is near the top of /proc/kallsyms. If BPF cannot look up the other bounds by name, as on
 * an old kernel, we read on until we have found them.
 */
static int prepare(struct kernel_symbols *symbols)
{
	AUTO_FCLOSE FILE *kallsyms = fopen("/proc/kallsyms", "re");

	if (!kallsyms && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
		return -errno;
	symbols->bounds[TEXT_START] = read_up_to(kallsyms, bound_names[TEXT_START]);
	if (!symbols->bounds[TEXT_START])
		return -EACCES;

	bool can_find = !getenv("STACKTAP_READ_KALLSYMS") && !load(symbols, true);

	for (int i = TEXT_END; i < BOUNDS; i++)
		symbols->bounds[i] = can_find ? find(symbols->bpf, bound_names[i]) :
						read_up_to(kallsyms, bound_names[i]);
	if (!symbols->bounds[TEXT_END])
		return -ENOENT;
	return can_find ? 0 : load(symbols, false);
}

int kernel_symbols_open(struct kernel_symbols **symbols)
{
	struct kernel_symbols *new = calloc(1, sizeof(*new));
	int err = new ? prepare(new) : -ENOMEM;

	if (err)
		kernel_symbols_close(new);
	else
		*symbols = new;
	return err;
}

void kernel_symbols_close(struct kernel_symbols *symbols)
{
	if (symbols)
		symbols_bpf__destroy(symbols->bpf);
	free(symbols);
}

static bool is_between(const struct kernel_symbols *symbols, uint64_t address, enum bound start)
{
	return address >= symbols->bounds[start] && address < symbols->bounds[start + 1];
}

bool kernel_symbols_in_core(const struct kernel_symbols *symbols, uint64_t address)
{
	return is_between(symbols, address, TEXT_START) || is_between(symbols, address, INIT_START);
}

/* Writes the line of the symbol at @address, and returns where that ends. */
static uint64_t describe(struct symbols_bpf *bpf, uint64_t address, FILE *excerpt)
{
	bpf->bss->address = address;

	const char *text = bpf->bss->text;
	const char *plus = run(bpf->progs.stacktap_name) ? strchr(text, '+') : NULL;
	char *rest = NULL;
	uint64_t start = plus ? address - strtoull(plus + 1, &rest, 16) : 0;

	/* An unknown address is listed as data, so that the symbol before it does not cover it. */
	if (!plus || *rest != '/') {
		fprintf(excerpt, "%" PRIx64 " d unknown\n", address);
		return address;
	}

	uint64_t size = strtoull(rest + 1, &rest, 16);

	fprintf(excerpt, "%" PRIx64 " t %.*s%s%s\n", start, (int)(plus - text), text,
		*rest ? "\t" : "", *rest ? rest + 1 : "");
	return start + size;
}

void kernel_symbols_excerpt(struct kernel_symbols *symbols, const uint64_t *addresses, size_t count,
			    FILE *excerpt)
{
	uint64_t done = 0;

	/*
	 * The kernel does not say which symbols are code. Those between its text and its init text
	 * are not.
	 */
	for (size_t i = 0; i < count; i++)
		if (addresses[i] >= done && !is_between(symbols, addresses[i], TEXT_END))
			done = describe(symbols->bpf, addresses[i], excerpt);

	/* The bounds come last, so that a function at the same address wins. */
	for (int i = 0; i < BOUNDS; i++)
		fprintf(excerpt, "%" PRIx64 " d %s\n", symbols->bounds[i], bound_names[i]);
}
