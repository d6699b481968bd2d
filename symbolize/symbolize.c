// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/symbolize.h"

#include <errno.h>

#include "base/interner.h"
#include "base/os/sandbox.h"
#include "base/text.h"
#include "base/util.h"
#include "symbolize/demangle.h"
#include "symbolize/dwarf_frames.h"
#include "symbolize/go_frames.h"
#include "symbolize/mini_debug.h"
#include "symbolize/plt.h"

/* Longer symbols are cut. */
#define MAX_SYMBOL_LENGTH 65535

struct symbolizer {
	const struct elf_file *elf;
	enum symbol_detail detail;
	struct elf_file *debug, *shared, *mini;
	struct debug_search search;
	struct debug_place place;
	int cache_error;
	bool fell_back, is_innermost;

	/* Each name is demangled once. */
	struct interner raw_names;
	VECTOR(struct symbol_frame) names;
};

struct batch {
	struct symbolizer *symbolizer;
	struct symtab_query *symbols;
	bool *is_done;
	bool in_go;
	symbol_fn *found;
	void *context;
};

static bool has_dwarf(const struct elf_file *elf)
{
	return elf &&
	       (elf_file_section(elf, ".debug_info") || elf_file_section(elf, ".zdebug_info"));
}

static bool has_symtab(const struct elf_file *elf)
{
	return elf && elf_file_section(elf, ".symtab");
}

static const struct elf_file *symtab_file(const struct symbolizer *symbolizer)
{
	if (has_symtab(symbolizer->debug))
		return symbolizer->debug;
	return symbolizer->mini ?: symbolizer->elf;
}

static const struct elf_file *dwarf_file(const struct symbolizer *symbolizer)
{
	if (has_dwarf(symbolizer->elf))
		return symbolizer->elf;
	return has_dwarf(symbolizer->debug) ? symbolizer->debug : NULL;
}

static struct side_files side_files_of(struct symbolizer *symbolizer)
{
	return (struct side_files){ symbolizer->elf->fd, &symbolizer->search, &symbolizer->place };
}

static void find_debug_files(struct symbolizer *symbolizer, const struct download_source *servers)
{
	const struct elf_file *elf = symbolizer->elf;
	struct side_files files = side_files_of(symbolizer);
	bool full = symbolizer->detail == SYMBOLS_FULL;
	char id[BUILD_ID_TEXT_SIZE];

	elf_file_build_id(elf, id);
	if (!has_symtab(elf) || (full && !has_dwarf(elf)))
		symbolizer->debug =
			debug_file_open(elf, files.search, files.place) ?:
				download_debug_file(servers, id, &symbolizer->cache_error);
	if (!has_symtab(elf) && !has_symtab(symbolizer->debug))
		symbolizer->mini = mini_debug_open(elf);

	const struct elf_file *dwarf = full ? dwarf_file(symbolizer) : NULL;

	if (!dwarf)
		return;
	debug_file_shared_id(dwarf, id);
	symbolizer->shared = debug_file_open_shared(dwarf, &files) ?:
				     download_debug_file(servers, id, &symbolizer->cache_error);
}

int symbolizer_open(const struct elf_file *elf, const struct symbolizer_options *options,
		    struct symbolizer **symbolizer)
{
	struct symbolizer *new = malloc(sizeof(*new));

	if (!new)
		return -ENOMEM;
	*new = (struct symbolizer){ .elf = elf,
				    .detail = options->detail,
				    .search = options->search };
	if (options->detail != SYMBOLS_NONE)
		find_debug_files(new, &options->download);
	*symbolizer = new;
	return 0;
}

void symbolizer_close(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	vector_for_each(name, &symbolizer->names) {
		free((void *)name->name);
		free((void *)name->source.name);
	}
	vector_deinit(&symbolizer->names);
	interner_deinit(&symbolizer->raw_names);
	elf_file_close(symbolizer->debug);
	elf_file_close(symbolizer->shared);
	elf_file_close(symbolizer->mini);
	free(symbolizer);
}

int symbolizer_list(const struct symbolizer *symbolizer, symbol_list *list)
{
	int err = symtab_list(symbolizer->elf, SHT_DYNSYM, list);

	err = err ?: symtab_list(symtab_file(symbolizer), SHT_SYMTAB, list);
	symtab_sort(list);
	return err;
}

void symbolizer_set_innermost(struct symbolizer *symbolizer, bool is_innermost)
{
	symbolizer->is_innermost = is_innermost;
}

bool symbolizer_is_stripped(const struct symbolizer *symbolizer)
{
	return symbolizer->detail != SYMBOLS_NONE && !has_symtab(symtab_file(symbolizer));
}

int symbolizer_cache_error(const struct symbolizer *symbolizer)
{
	return symbolizer->cache_error;
}

bool symbolizer_fell_back(const struct symbolizer *symbolizer)
{
	return symbolizer->fell_back;
}

/* Go's names are readable as they are, and an @ in one is part of a module's path. */
static char *readable_name(const char *raw, bool in_go)
{
	char *plain = strndup(raw, in_go ? strlen(raw) : 1 + strcspn(raw + 1, "@"));
	char *demangled = plain && !in_go ? demangle(plain) : NULL;

	if (!demangled)
		return plain;
	free(plain);
	return demangled;
}

/* Sets both of @frame's names from @raw, which is not empty. */
static int set_name(const struct batch *batch, const char *raw, struct symbol_frame *frame)
{
	struct symbolizer *symbolizer = batch->symbolizer;
	size_t length = strnlen(raw, MAX_SYMBOL_LENGTH);
	int err = vector_reserve(&symbolizer->names, 1);
	int id = err ?: interner_add(&symbolizer->raw_names, raw, length);

	if (id < 0)
		return id;

	struct symbol_frame *known = &symbolizer->names.items[id];

	if ((size_t)id == symbolizer->names.count) {
		symbolizer->names.count++;
		known->source.name = strndup(raw, length);
		known->name =
			known->source.name ? readable_name(known->source.name, batch->in_go) : NULL;
	}
	frame->name = known->name;
	frame->source.name = known->source.name;
	return frame->name ? 0 : -ENOMEM;
}

static int on_frames(void *context, size_t index, const struct source_frame *sources, size_t count)
{
	const struct batch *batch = context;
	struct symbol_frame frames[MAX_INLINE_DEPTH];
	size_t kept = 0;

	if (batch->is_done[index] || !count)
		return 0;
	batch->is_done[index] = true;
	count = batch->in_go && batch->symbolizer->is_innermost ? 1 : count;
	for (size_t i = count - MIN(count, MAX_INLINE_DEPTH); i < count; i++) {
		bool is_last = i + 1 == count;

		/* The symbol table tells apart the clones and parts that DWARF gives one name. */
		const char *symbol = is_last && !batch->in_go ? batch->symbols[index].name : NULL;
		const char *raw = symbol ?: sources[i].name;

		frames[kept] = (struct symbol_frame){ .source = sources[i] };
		if (raw && *raw && set_name(batch, raw, &frames[kept]))
			return -ENOMEM;
		kept += frames[kept].name || is_last;
	}
	return batch->found(batch->context, index, frames, kept);
}

static int report_stub(const struct batch *batch, size_t index, const char *target)
{
	struct symbol_frame frame = {};
	AUTO_FREE char *name = NULL;
	AUTO_FREE char *raw = NULL;

	if (set_name(batch, target, &frame))
		return -ENOMEM;
	name = format_text("%s@plt", frame.name);
	raw = format_text("%s@plt", frame.source.name);
	if (!name || !raw)
		return -ENOMEM;
	batch->is_done[index] = true;
	return batch->found(batch->context, index, &(struct symbol_frame){ name, { .name = raw } },
			    1);
}

static int report_stubs(const struct batch *batch, size_t count)
{
	CLEANUP(plt_deinit)
	struct plt plt = { .elf = batch->symbolizer->elf,
			   .symbols = symtab_file(batch->symbolizer) };
	int err = 0;

	for (size_t i = 0; !err && i < count; i++) {
		const char *target =
			batch->is_done[i] ? NULL : plt_target(&plt, batch->symbols[i].address);

		err = target && *target ? report_stub(batch, i, target) : 0;
	}
	return err;
}

static int open_split_unit(void *symbolizer, const char *path)
{
	struct side_files files = side_files_of(symbolizer);

	return debug_file_open_split(dwarf_file(symbolizer), &files, path);
}

/* The sources of names are tried in turn. Each gets the addresses that are still unnamed. */
static int consult_sources(struct batch *batch, const struct code_address *addresses, size_t count)
{
	struct symbolizer *symbolizer = batch->symbolizer;
	bool full = symbolizer->detail == SYMBOLS_FULL;

	batch->in_go = true;

	int err = go_frames(symbolizer->elf, addresses, count, on_frames, batch);

	batch->in_go = false;
	err = err ?: report_stubs(batch, count);
	if (err || !memchr(batch->is_done, false, count))
		return err;

	symtab_search(symbolizer->elf, SHT_DYNSYM, batch->symbols, count);
	symtab_search(symtab_file(symbolizer), SHT_SYMTAB, batch->symbols, count);

	struct dwarf_source dwarf = { dwarf_file(symbolizer), symbolizer->shared };

	sandbox_redirect_open(open_split_unit, symbolizer);
	if (full && dwarf.debug)
		err = dwarf_frames(&dwarf, addresses, count, on_frames, batch);
	sandbox_redirect_open(NULL, NULL);
	symbolizer->fell_back |= err == -EBADMSG;
	return err == -EBADMSG ? 0 : err;
}

int symbolize(struct symbolizer *symbolizer, const struct code_address *addresses, size_t count,
	      symbol_fn *found, void *context)
{
	AUTO_FREE struct symtab_query *symbols = calloc(count + 1, sizeof(*symbols));
	AUTO_FREE bool *is_done = calloc(count + 1, sizeof(*is_done));
	struct batch batch = { symbolizer, symbols, is_done, false, found, context };

	if (!symbols || !is_done)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		symbols[i].address = addresses[i].address;
		symbols[i].function_start = addresses[i].function_start;
	}

	int err =
		symbolizer->detail == SYMBOLS_NONE ? 0 : consult_sources(&batch, addresses, count);

	for (size_t i = 0; !err && i < count; i++)
		err = on_frames(&batch, i, &(struct source_frame){}, 1);
	return err;
}
