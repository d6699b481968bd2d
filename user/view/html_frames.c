// SPDX-License-Identifier: BSD-2-Clause
#include "user/view/html_frames.h"

#include <errno.h>

#include "base/text.h"
#include "base/util.h"

static bool is_marker(const char *name)
{
	return !strcmp(name, PROFILE_TRUNCATED) || !strcmp(name, PROFILE_INCOMPLETE) ||
	       !strcmp(name, PROFILE_LOST) || !strcmp(name, PROFILE_GAP) ||
	       !strcmp(name, PROFILE_RARE_STACKS);
}

/* The kernel and its modules are named in brackets, but so are a few parts of a process. */
static bool is_kernel_module(const char *file)
{
	static const char *const of_processes[] = {
		"[vdso", "[vsyscall]", "[heap]",    "[stack",
		"[anon", "[jit]",      "[unknown]", "[uprobes]"
	};

	if (file[0] != '[')
		return ends_with(file, ".ko") || starts_with(base_name(file), "vmlinux");
	for (size_t i = 0; i < ARRAY_SIZE(of_processes); i++)
		if (starts_with(file, of_processes[i]))
			return false;
	return true;
}

/* A profile does not say which language a frame is in, but the name of its source file does. */
static enum html_kind language_of(const char *file)
{
	static const struct {
		enum html_kind kind;
		const char *start, *endings[10];
	} languages[] = {
		{ HTML_WASM, "wasm://", {} },
		{ HTML_JAVA, "Unknown Source", { ".java", ".kt", ".scala", ".groovy", ".clj" } },
		{ HTML_JAVASCRIPT,
		  "node:",
		  { ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", "<anonymous>" } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(languages); i++) {
		bool fits = starts_with(file, languages[i].start);

		for (const char *const *ending = languages[i].endings; *ending; ending++)
			fits |= ends_with(file, *ending);
		if (fits)
			return languages[i].kind;
	}
	return HTML_INTERPRETER;
}

static enum html_kind classify(const struct profile *profile,
			       const struct profile_location *location,
			       const struct html_frame *frame)
{
	const char *name = profile_string(profile, frame->name);
	const char *module = profile_string(profile, frame->module);
	bool is_native = location->mapping != PROFILE_NO_MAPPING || location->address;

	if (location->is_label)
		return HTML_LABEL;
	if (is_marker(name))
		return HTML_MARKER;
	if (!strcmp(name, PROFILE_JIT) || !strcmp(module, PROFILE_JIT) ||
	    (frame->file && !is_native))
		return language_of(profile_string(profile, frame->file));
	if (is_kernel_module(module) || !strcmp(name, PROFILE_KERNEL) || ends_with(name, "_[k]"))
		return HTML_KERNEL;
	return HTML_USER;
}

static int find_frame(struct html_frames *table, const struct profile_location *location,
		      size_t nth)
{
	const struct profile *profile = table->profile;
	uint32_t *known = &table->of_line[location->first_line + nth];

	if (*known)
		return (int)*known - 1;

	const struct profile_line *line = profile_line(profile, location, nth);
	const struct profile_function *function = profile_function(profile, line->function);
	struct html_frame frame = { .name = function->name,
				    .file = function->file,
				    .line = line->line,
				    .inlined = nth + 1 < location->line_count };

	if (location->mapping != PROFILE_NO_MAPPING)
		frame.module = profile->mappings.items[location->mapping].file;
	frame.kind = classify(profile, location, &frame);

	int id = interner_add(&table->frames, &frame, sizeof(frame));

	if (id >= 0)
		*known = id + 1;
	return id;
}

int html_frames_of(struct html_frames *table, const struct profile_sample *sample,
		   html_stack *stack)
{
	const struct profile *profile = table->profile;

	if (!table->of_line)
		table->of_line = calloc(profile->lines.count + 1, sizeof(*table->of_line));
	if (!table->of_line)
		return -ENOMEM;

	stack->count = 0;
	for (size_t i = sample->depth; i--;) {
		const struct profile_location *location =
			&profile->locations.items[sample->locations[i]];

		for (size_t nth = location->line_count; nth--;) {
			int frame = find_frame(table, location, nth);

			if (frame < 0 || vector_push(stack, frame))
				return -ENOMEM;
		}
	}
	return 0;
}

void html_frames_deinit(struct html_frames *table)
{
	interner_deinit(&table->frames);
	free(TAKE(table->of_line));
}
