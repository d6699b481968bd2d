// SPDX-License-Identifier: BSD-2-Clause
#include "user/trace/planner.h"

#include <stdarg.h>

#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "user/trace/exits.h"
#include "user/trace/landings.h"
#include "user/trace/locate.h"
#include "user/trace/names.h"

/* In a message, a name gets this much, which leaves room for the remedy. */
#define SHOWN "%.200s"

struct planner {
	const struct plan_request *request;
	struct plan *plan;
	struct plan_remarks *remarks;
	struct object *objects[MAX_TRACED_FILES + 1]; /* and the program */
	size_t object_count;
};

/* The result of matching one pattern. */
struct outcome {
	bool has_match;
	char obstacle[PLAN_MESSAGE_SIZE / 2]; /* of the first function that it had to leave out */
};

PRINTF_LIKE(2) static int refuse(struct planner *planner, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(planner->remarks->problem, PLAN_MESSAGE_SIZE, format, arguments);
	va_end(arguments);
	return -EINVAL;
}

/* Returns the index of the object for @found, which is opened if it is new. */
static int find_object(struct planner *planner, const struct located *found)
{
	struct stat status;

	if (fstat(found->fd, &status))
		return -errno;
	for (size_t i = 0; i < planner->object_count; i++)
		if (planner->objects[i]->status.st_dev == status.st_dev &&
		    planner->objects[i]->status.st_ino == status.st_ino)
			return (int)i;

	AUTO_CLOSE int fd = locate_open_last();
	struct object **object = &planner->objects[planner->object_count];
	int err = fd < 0 ? fd : object_open(found->fd, fd, found->path, object);

	return err ?: (int)planner->object_count++;
}

static int explain_file(struct planner *planner, const char *file, int err)
{
	switch (-err) {
	case ENOMEM:
		return err;
	case ENOTSUP:
		return refuse(
			planner,
			SHOWN
			" is a Go program, whose stacks move and whose functions restart, so its calls cannot be counted; use stacktap record",
			file);
	case ENOEXEC:
		return refuse(
			planner,
			SHOWN
			" is not a 64-bit ELF file for this machine; name the program or library to trace, as in PATH:GLOB",
			file);
	case EACCES:
	case EPERM:
		return refuse(planner, "cannot read " SHOWN ": %s; run with sudo", file,
			      strerror(-err));
	default:
		return refuse(planner, "cannot read " SHOWN ": %s; check the path", file,
			      strerror(-err));
	}
}

static int open_library(struct planner *planner, size_t nth, const char *library)
{
	CLEANUP(located_deinit) struct located found;
	int err = locate(planner->request, nth, library, &found);

	if (err == -ENOENT && library && !strchr(library, '/'))
		return refuse(planner, "the target loads no library '" SHOWN "'; give its path",
			      library);
	if (err)
		return explain_file(planner, library ?: "the target's program", err);

	int index = find_object(planner, &found);

	if (index == MAX_TRACED_FILES)
		return refuse(planner, "the patterns name more than %d files; trace fewer",
			      MAX_TRACED_FILES);
	return index < 0 ? explain_file(planner, found.path, index) : index;
}

static int add_text(char_vector *text, const char *string, uint32_t *offset)
{
	*offset = text->count;
	return vector_splice(text, text->count, 0, string, strlen(string) + 1);
}

static int add_function(struct planner *planner, uint32_t file, const struct code_symbol *symbol,
			const char *name)
{
	struct plan *plan = planner->plan;
	struct plan_function function = { .address = symbol->address, .file = file };
	int err = add_text(&plan->text, name, &function.name);

	err = err ?: add_text(&plan->text, symbol->name, &function.system_name);
	if (!err)
		err = hashmap_put(&planner->objects[file]->traced, symbol->address,
				  plan->functions.count);
	return err ?: vector_push(&plan->functions, function);
}

static int take_match(struct planner *planner, uint32_t file, const struct code_symbol *symbol,
		      const char *name, struct outcome *outcome)
{
	struct object *object = planner->objects[file];
	const char *obstacle = "it is an ifunc, which only picks the function that does the work";
	bool is_known = !symbol->is_ifunc && hashmap_find(&object->traced, symbol->address);
	int err =
		is_known || symbol->is_ifunc ? 0 : exits_check(object, symbol->address, &obstacle);

	if (err)
		return err;
	if (is_known || !obstacle) {
		outcome->has_match = true;
		return is_known ? 0 : add_function(planner, file, symbol, name);
	}
	if (!outcome->obstacle[0])
		snprintf(outcome->obstacle, sizeof(outcome->obstacle), SHOWN ": %s", name,
			 obstacle);
	if (!planner->remarks->left_out++)
		snprintf(planner->remarks->first_left_out, PLAN_MESSAGE_SIZE, "%s",
			 outcome->obstacle);
	return 0;
}

static int match_symbols(struct planner *planner, uint32_t file, const char *glob,
			 struct outcome *outcome)
{
	const struct code_symbol *last = NULL;

	vector_for_each(symbol, &planner->objects[file]->symbols) {
		AUTO_FREE char *name = NULL;

		/* Aliases are one function, under the best name that matches. */
		if (last && last->address == symbol->address && last->is_ifunc == symbol->is_ifunc)
			continue;

		int result = names_match(glob, symbol->name, &name);

		if (result > 0) {
			last = symbol;
			result = take_match(planner, file, symbol, name, outcome);
		}
		if (result)
			return result;
		if (planner->plan->functions.count > MAX_TRACED_FUNCTIONS)
			return refuse(planner,
				      "'" SHOWN "' brings the functions to more than %d; narrow it",
				      glob, MAX_TRACED_FUNCTIONS);
	}
	return 0;
}

static int apply_in_program(struct planner *planner, size_t nth, const char *pattern,
			    bool *has_match)
{
	const char *colon = names_separator(pattern), *glob = colon ? colon + 1 : pattern;
	AUTO_FREE char *library = colon ? strndup(pattern, colon - pattern) : NULL;
	struct outcome outcome = {};
	int file = colon && !library ? -ENOMEM : open_library(planner, nth, library);
	int err = file < 0 ? file : match_symbols(planner, file, glob, &outcome);

	*has_match = outcome.has_match;
	if (err || outcome.has_match)
		return err;
	if (outcome.obstacle[0])
		return refuse(planner, "cannot trace %s; trace another function", outcome.obstacle);

	const struct object *object = planner->objects[file];
	const char *remedy = "it may have been inlined, or need its namespace, or LIBRARY:GLOB";

	if (symbolizer_is_stripped(object->symbolizer))
		remedy = "it is stripped, so install its debug package, or use LIBRARY:GLOB";
	if (ends_with(glob, ")") && !ends_with(glob, "operator()"))
		remedy = "leave out the parameters";
	return refuse(planner, "no function in " SHOWN " matches '" SHOWN "'; %s", object->path,
		      glob, remedy);
}

/* It has to match in one of the programs. If it does in none, the first one's problem is told. */
static int apply_pattern(struct planner *planner, const char *pattern)
{
	char first[PLAN_MESSAGE_SIZE] = "";
	bool has_any = false;
	int first_error = 0;

	for (size_t nth = 0; nth < MAX(planner->request->pids.count, 1); nth++) {
		size_t known = planner->object_count;
		bool has_match = false;
		int err = apply_in_program(planner, nth, pattern, &has_match);

		if (err == -ENOMEM ||
		    (err && (has_match || planner->object_count > MAX_TRACED_FILES)))
			return err;
		if (err && planner->object_count > known)
			object_close(planner->objects[--planner->object_count]);
		if (err && !first_error)
			memcpy(first, planner->remarks->problem, sizeof(first));
		first_error = first_error ?: err;
		has_any |= has_match;
	}
	snprintf(planner->remarks->problem, PLAN_MESSAGE_SIZE, "%s", has_any ? "" : first);
	return has_any ? 0 : first_error;
}

/* An interpreter does not prove that a file is a program: libc has one, since it can be run. */
static bool is_library(const struct object *object)
{
	bool has_interpreter = false;

	vector_for_each(segment, &object->elf->segments)
		has_interpreter |= segment->p_type == PT_INTERP;
	return object->elf->header.e_type == ET_DYN &&
	       (!has_interpreter || strstr(base_name(object->path), ".so"));
}

/*
 * If a library is traced, the program calls into it and may need landings (landings.h). Those are
 * optional, so a failure here is ignored. If no library is traced, the program may be just a shell
 * that starts the traced one, and every other shell on the machine would pay for its probes.
 */
static void open_program(struct planner *planner)
{
	bool has_library = false;

	for (size_t i = 0; i < planner->object_count; i++)
		has_library |= is_library(planner->objects[i]);
	for (size_t nth = 0; has_library && nth < MAX(planner->request->pids.count, 1) &&
			     planner->object_count <= MAX_TRACED_FILES;
	     nth++) {
		CLEANUP(located_deinit) struct located found;

		if (!locate(planner->request, nth, NULL, &found))
			find_object(planner, &found);
	}
}

static int add_landings(struct planner *planner, const struct interner *names, size_t *room)
{
	int err = 0;

	for (size_t i = 0; !err && i < planner->object_count; i++)
		err = landings_add_probes(planner->objects[i], names, room);
	planner->remarks->lacks_landings |= err == -E2BIG;
	return err == -E2BIG ? 0 : err;
}

static int add_probes(struct planner *planner)
{
	CLEANUP(interner_deinit) struct interner open = {};
	CLEANUP(interner_deinit) struct interner catchers = {};
	size_t room = planner->request->max_probes;
	int err = landings_name_catchers(&catchers);

	for (size_t i = 0; !err && i < planner->object_count; i++) {
		struct object *object = planner->objects[i];

		err = exits_add_probes(object, room) ?: landings_name_open(object, &open);
		room -= MIN(room, object->probes.count);
	}
	if (err == -E2BIG)
		return refuse(
			planner,
			"the %zu functions that match need more than %zu probes, the limit on this kernel; narrow the patterns",
			planner->plan->functions.count, planner->request->max_probes);
	if (err == -EILSEQ)
		return refuse(planner, "a file changed while it was read; try again");
	err = err ?: add_landings(planner, &open, &room);
	return err ?: add_landings(planner, &catchers, &room);
}

static int add_file(struct plan *plan, struct object *object)
{
	struct plan_file file = { .modified = object->status.st_mtim,
				  .first_probe = plan->probes.count,
				  .probe_count = object->probes.count };

	memcpy(file.path, object->path, sizeof(file.path));
	elf_file_build_id(object->elf, file.build_id);
	vector_for_each(segment, &object->elf->segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		if (!file.limit) {
			file.start = segment->p_vaddr;
			file.offset = segment->p_offset;
		}
		file.limit = segment->p_vaddr + segment->p_memsz;
	}
	vector_for_each(probe, &object->probes) {
		const GElf_Phdr *segment = elf_file_segment_at(object->elf, probe->address);
		uint64_t offset = probe->address - segment->p_vaddr + segment->p_offset;

		if (vector_push(&plan->probes, probe->probe) || vector_push(&plan->offsets, offset))
			return -ENOMEM;
	}
	if (vector_push(&plan->files, file))
		return -ENOMEM;
	plan->files.items[plan->files.count - 1].fd = take_fd(&object->path_fd);
	return 0;
}

int planner_run(const struct plan_request *request, struct plan *plan, struct plan_remarks *remarks)
{
	struct planner planner = { .request = request, .plan = plan, .remarks = remarks };
	const char *missing = instruction_prepare();
	int err = missing ? refuse(&planner, "%s", missing) : 0;

	vector_for_each(pattern, &request->patterns)
		err = err ?: apply_pattern(&planner, *pattern);
	if (!err)
		open_program(&planner);
	err = err ?: add_probes(&planner);
	for (size_t i = 0; i < planner.object_count; i++) {
		err = err ?: add_file(plan, planner.objects[i]);
		object_close(planner.objects[i]);
	}
	return err;
}
