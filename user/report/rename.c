// SPDX-License-Identifier: BSD-2-Clause
#include "user/report/rename.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/os/sandbox.h"
#include "symbolize/side_file.h"
#include "user/profile/format/input.h"
#include "user/report/by_build_id.h"

/* For one file. Nothing else is waiting, so a slow disk may take its time. */
#define OFFLINE_STALL_TIMEOUT (30 * NSEC_PER_SEC)
#define MAX_TIME	      (120 * NSEC_PER_SEC)
#define MAX_MEMORY	      (4096 * MIB)

#define MAX_WARNINGS 10

struct unnamed {
	uint32_t mapping, location;
	struct code_address code;
};

typedef VECTOR(struct unnamed) unnamed_frames;

/* Whether it has no name or one like FILE+0xSTART, which also says where its function starts. */
static bool is_unnamed(const struct profile *profile, const struct profile_location *location,
		       struct code_address *code)
{
	uint32_t outermost = location->line_count ? profile_frame_name(profile, location,
								       location->line_count - 1) :
						    0;
	const char *name = profile_string(profile, outermost), *plus = strrchr(name, '+');
	char *end;

	*code = (struct code_address){ location->address, location->address };
	if (!plus || !starts_with(plus, "+0x"))
		return !*name;
	code->function_start = MIN(strtoull(plus + 1, &end, 16), location->address);
	return !*end;
}

static int compare_unnamed(const void *left, const void *right)
{
	const struct unnamed *a = left, *b = right;

	return COMPARE(a->mapping, b->mapping) ?: COMPARE(a->code.address, b->code.address);
}

static int list_unnamed(const struct profile *profile, unnamed_frames *frames)
{
	for (size_t i = 0; i < profile->locations.count; i++) {
		const struct profile_location *location = &profile->locations.items[i];
		struct unnamed frame = { .mapping = location->mapping, .location = i };

		if (frame.mapping == PROFILE_NO_MAPPING ||
		    !is_unnamed(profile, location, &frame.code))
			continue;

		const struct profile_mapping *mapping = &profile->mappings.items[frame.mapping];

		if (location->address >= mapping->start && location->address < mapping->limit &&
		    vector_push(frames, frame))
			return -ENOMEM;
	}
	vector_sort(frames, compare_unnamed);
	return 0;
}

/* Leaves *@answer NULL if there is no file with that build id. */
static int ask(struct lookup_request *request, struct profile **answer)
{
	struct worker_request order = { .data = request,
					.timeout = MAX_TIME,
					.stall_timeout = OFFLINE_STALL_TIMEOUT,
					.max_memory = MAX_MEMORY };
	AUTO_VECTOR char_vector reply = {};
	struct read_error error;
	int err = worker_call(&lookup_worker, &order, &reply);

	if (!err && reply.count)
		err = profile_parse((const uint8_t *)reply.items, reply.count, answer, &error);
	return err ?: *answer && (*answer)->locations.count != request->count ? -EBADMSG : 0;
}

static int take_lines(struct profile *profile, uint32_t location, const struct profile *answer,
		      const struct profile_location *found)
{
	int err = 0;

	profile->locations.items[location].line_count = 0;
	for (size_t i = 0; !err && i < found->line_count; i++) {
		const struct profile_line *line = profile_line(answer, found, i);
		const struct profile_function *function = profile_function(answer, line->function);
		struct profile_source source = { profile_string(answer, function->name),
						 profile_string(answer, function->system_name),
						 profile_string(answer, function->file), line->line,
						 function->start_line };

		err = profile_add_line(profile, location, &source);
	}
	return err;
}

/* Returns how many of the frames got a name, or a negative errno. */
static int rename_mapping(struct profile *profile, const struct unnamed *frames, size_t count,
			  const string_list *folders)
{
	struct profile_mapping *mapping = &profile->mappings.items[frames[0].mapping];
	AUTO_FREE struct code_address *addresses = calloc(count + 1, sizeof(*addresses));
	struct lookup_request request = { mapping,
					  profile_string(profile, mapping->file),
					  profile_string(profile, mapping->build_id),
					  folders,
					  addresses,
					  count };
	AUTO_PROFILE struct profile *answer = NULL;
	int named = 0;

	if (!addresses)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		addresses[i] = frames[i].code;

	int err = is_build_id(request.build_id) ? ask(&request, &answer) : 0;

	for (size_t i = 0; !err && answer && i < count; i++) {
		if (!answer->locations.items[i].line_count)
			continue;
		err = take_lines(profile, frames[i].location, answer, &answer->locations.items[i]);
		mapping->is_bare = false;
		named++;
	}
	return err ?: named;
}

static void warn(const struct profile *profile, const struct profile_mapping *mapping, int result)
{
	const char *path = profile_string(profile, mapping->file);

	if (result)
		log_warning("no names for %s: its debug file cannot be read", path);
	else if (mapping->build_id)
		log_warning("no names for %s: no file with symbols has the build id %s", path,
			    profile_string(profile, mapping->build_id));
	else
		log_warning("no names for %s: it has no build id", path);
}

int rename_unnamed(struct profile *profile, const string_list *debug_folders)
{
	AUTO_VECTOR unnamed_frames frames = {};
	const char *problem = sandbox_problem();
	size_t failures = 0;

	if (problem)
		return log_error(-ENOTSUP, "%s", problem);

	int err = list_unnamed(profile, &frames);

	for (size_t first = 0, next; !err && first < frames.count; first = next) {
		uint32_t mapping = frames.items[first].mapping;

		next = bisect(i, frames.count, frames.items[i].mapping > mapping);

		int result =
			rename_mapping(profile, frames.items + first, next - first, debug_folders);

		if (result == -ENOMEM)
			err = result;
		else if (result <= 0 && failures++ < MAX_WARNINGS)
			warn(profile, &profile->mappings.items[mapping], result);
	}
	if (failures > MAX_WARNINGS)
		log_warning("no names for %zu more files", failures - MAX_WARNINGS);
	return err;
}
