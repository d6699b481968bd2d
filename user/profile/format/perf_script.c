// SPDX-License-Identifier: BSD-2-Clause
/*
 * Reads what `perf script` prints. A sample is a heading, and then its frames from the leaf up:
 *
 *	nginx 812/813 [001] 5123.400917:   10101010 cpu-clock:
 *		    7f3a1 inflate+0x41 (/usr/lib/libz.so.1)
 *
 * Without call graphs, the one frame is at the end of the heading. Each event gets a sample type.
 */
#include "user/profile/format/folded_text.h"
#include "user/profile/format/format.h"

#define MAX_EVENTS 32

/* A heading up to its event, or an event's name. */
#define MAX_HEADING 512

/* Past the comments of --header, which can be long. */
#define SNIFF_SIZE MIB

struct heading {
	char thread[MAX_HEADING], event[MAX_HEADING];
	int64_t pid, tid; /* the first is -1 if it is not given */
	int64_t time, period;
	struct substring rest;
};

struct reader {
	struct profile *profile;
	struct read_error *error;
	struct folded_lines lines;
	struct interner events, modules, frames; /* in the order of their entries in the profile */
	VECTOR(uint32_t) stack;
	struct heading heading;
	bool has_heading;
	struct time_range times;
};

#define fail(reader, format, ...) \
	read_failure((reader)->error, "line %zu: " format, (reader)->lines.number, ##__VA_ARGS__)

/* Reads "PID/TID [CPU] TIME: PERIOD EVENT:". Returns its length, or 0. */
static size_t parse_fields(const char *text, struct heading *heading)
{
	char *at, *end;

	heading->pid = -1;
	heading->tid = strtoll(text, &at, 10);
	if (at > text && *at == '/') {
		heading->pid = heading->tid;
		heading->tid = strtoll(at + 1, &at, 10);
	}
	if (at == text || *at != ' ')
		return 0;
	at += strspn(at, " ");
	if (*at == '[')
		at += strspn(at, "[-0123456789]");

	double seconds = strtod(at, &end);

	if (!memchr(at, '.', end - at) || *end != ':' || !(seconds >= 0 && seconds < 4e9))
		return 0;
	heading->time = (int64_t)(seconds * 1e6 + 0.5) * 1000;
	heading->period = strtoll(++end, &at, 10);
	if (at == end || *at != ' ') {
		heading->period = 1;
		at = end;
	}
	at += strspn(at, " ");

	int length = (int)strcspn(at, " ");

	snprintf(heading->event, sizeof(heading->event), "%.*s", MAX(length - 1, 0), at);
	return length > 1 && at[length - 1] == ':' && heading->period >= 0 ? at + length - text : 0;
}

/* A thread's name can hold spaces and digits, so each word is tried as the first field. */
static bool parse_heading(struct substring line, struct heading *heading)
{
	char text[MAX_HEADING];

	snprintf(text, sizeof(text), "%.*s", (int)MIN(substring_length(line), sizeof(text) - 1),
		 line.start);
	for (const char *space = text; (space = strchr(space, ' ')); space += strspn(space, " ")) {
		size_t length = parse_fields(space, heading);

		if (!length)
			continue;
		snprintf(heading->thread, sizeof(heading->thread), "%.*s", (int)(space - text),
			 text);
		heading->rest =
			(struct substring){ line.start + (space - text) + length, line.end };
		return true;
	}
	return false;
}

static bool recognizes(const void *data, size_t size)
{
	struct folded_lines lines = folded_lines_of(data ?: "", MIN(size, SNIFF_SIZE));
	struct substring line = {};

	while (folded_next_line(&lines, &line) && !substring_length(line))
		continue;
	return substring_length(line) && parse_heading(line, &(struct heading){});
}

/* The clocks count nanoseconds. What follows their names only says how they were sampled. */
static bool is_clock(const char *event)
{
	return starts_with(event, "cpu-clock") || starts_with(event, "task-clock");
}

static int add_type(struct profile *profile, const char *name, const char *unit)
{
	struct profile_value_type type;

	return profile_value_type(profile, name, unit, &type) ?:
		       vector_push(&profile->sample_types, type);
}

/* Returns the number of the heading's event, from 0. */
static int find_event(struct reader *reader)
{
	const char *name = is_clock(reader->heading.event) ? "cpu" : reader->heading.event;
	size_t known = interner_count(&reader->events);
	int event = interner_add(&reader->events, name, strlen(name));

	if (event < (int)known)
		return event;
	if (event == MAX_EVENTS)
		return fail(reader, "there are more events than the limit of %d", MAX_EVENTS);
	return add_type(reader->profile, name, is_clock(reader->heading.event) ? "nanoseconds" : "count") ?:
		       event;
}

/* All sample types must be known before the first sample is added. */
static int survey(struct reader *reader, size_t stored)
{
	struct profile *profile = reader->profile;
	int err = add_type(profile, "samples", "count");

	for (struct substring line; err >= 0 && folded_next_line(&reader->lines, &line);) {
		if (reader->lines.number > 8 * max_entries(stored))
			return fail(reader, "there are too many lines for a file of this size");
		if (substring_length(line) > MAX_TEXT_SIZE)
			return fail(reader, "it is longer than the limit of %zu bytes",
				    MAX_TEXT_SIZE);
		if (!substring_length(line) || !parse_heading(line, &reader->heading))
			continue;
		err = find_event(reader);
		if (!err && !profile->period) {
			profile->period_type = profile->sample_types.items[1];
			profile->default_sample_type = profile->period_type.type;
			profile->period = reader->heading.period;
		}
	}
	return MIN(err, 0);
}

/* Cuts " (MODULE)" off @text and returns it. Both a name and a path can hold brackets. */
static const char *take_module(char *text)
{
	char *last = NULL, *likely = NULL;

	if (!ends_with(text, ")"))
		return "";
	for (char *at = text; (at = strstr(at, " (")); last = at++)
		likely = strchr("/[", at[2]) ? at : likely;
	last = likely ?: last;
	if (!last)
		return "";
	text[strlen(text) - 1] = '\0';
	*last = '\0';
	return strcmp(last + 2, "inlined") ? last + 2 : "";
}

static int find_mapping(struct reader *reader, const char *module)
{
	int id = interner_add(&reader->modules, module, strlen(module));

	if (id < (int)reader->profile->mappings.count)
		return id;
	return profile_add_mapping(reader->profile, (struct profile_mapping){}, module, "");
}

/* A frame with no name gets no line, and so is shown by its file. */
static int add_location(struct reader *reader, char *name, const char *module)
{
	struct profile *profile = reader->profile;
	int mapping = *module ? find_mapping(reader, module) : 0;
	int location = mapping < 0 ? mapping : profile_add_location(profile);

	if (location < 0)
		return location;
	profile->locations.items[location].mapping =
		*module ? (uint32_t)mapping : PROFILE_NO_MAPPING;
	if (!*name || !strcmp(name, "[unknown]"))
		return 0;
	return profile_add_line(profile, location,
				&(struct profile_source){ name, .system_name = "" });
}

/* Returns 1 if @line is not "ADDRESS NAME+0xOFFSET (MODULE)". */
static int push_frame(struct reader *reader, struct substring line)
{
	AUTO_FREE char *text = strndup(line.start, substring_length(line));

	if (!text)
		return -ENOMEM;

	char *address = text + strspn(text, " "),
	     *name = address + strspn(address, "0123456789abcdef");

	if (name == address || (*name && *name != ' '))
		return 1;

	const char *module = take_module(name);
	char *offset = strrchr(name, '+');

	if (offset && starts_with(offset, "+0x"))
		*offset = '\0';
	name += strspn(name, " ");

	AUTO_FREE char *key = format_text("%s\n%s", name, module);
	int location = key ? interner_add(&reader->frames, key, strlen(key)) : -ENOMEM;
	int err = MIN(location, 0);

	if (reader->stack.count == MAX_STACK_DEPTH)
		return fail(reader, "the stack is deeper than the limit of %d frames",
			    MAX_STACK_DEPTH);
	if (!err && (size_t)location == reader->profile->locations.count)
		err = add_location(reader, name, module);
	return err ?: vector_push(&reader->stack, location);
}

/* Sets @label to a @text, or if that is NULL to a @number. */
static int set_label(struct profile *profile, struct profile_label *label, const char *key,
		     const char *text, int64_t number)
{
	int key_string = profile_add_string(profile, key);
	int text_string = profile_add_string(profile, text ?: "");
	int unit =
		profile_add_string(profile, strcmp(key, PROFILE_TIME_LABEL) ? "" : "nanoseconds");

	*label = (struct profile_label){ key_string, text_string, number, .unit = unit };
	return MIN(MIN(key_string, text_string), MIN(unit, 0));
}

static int end_sample(struct reader *reader)
{
	struct profile *profile = reader->profile;
	const struct heading *heading = &reader->heading;
	struct profile_label labels[4];
	int64_t values[1 + MAX_EVENTS] = { 1 };
	int event = reader->has_heading ? find_event(reader) : 0;
	int err = MIN(event, 0);

	if (!reader->has_heading || err)
		return err;
	if (!reader->stack.count && substring_length(heading->rest) && heading->rest.end[-1] == ')')
		err = MIN(push_frame(reader, heading->rest), 0);
	if (!err && !reader->stack.count)
		err = push_frame(reader, (struct substring){ "0", &"0"[1] });
	err = err   ?:
		      set_label(profile, &labels[0], PROFILE_ROOT_LABEL,
				*heading->thread ? heading->thread : NAMELESS, 0);
	err = err ?: set_label(profile, &labels[1], "tid", NULL, heading->tid);
	err = err   ?:
		      set_label(profile, &labels[2], PROFILE_TIME_LABEL, NULL,
				MAX(heading->time, 1));
	err = err ?: set_label(profile, &labels[3], "pid", NULL, heading->pid);
	values[1 + event] = heading->period;
	reader->times = (struct time_range){ MIN(reader->times.from, heading->time),
					     MAX(reader->times.to, heading->time) };

	struct profile_sample sample = { reader->stack.items, reader->stack.count, labels,
					 ARRAY_SIZE(labels) - (heading->pid < 0), values };

	err = err ?: MIN(profile_add_sample(profile, &sample), 0);
	reader->stack.count = 0;
	return err == -EOVERFLOW ? fail(reader, "the periods add up to more than 63 bits") : err;
}

static int read_line(struct reader *reader, struct substring line)
{
	struct heading heading;

	if (memchr(line.start, '\0', substring_length(line)))
		return fail(reader, "there is a NUL byte; the file is corrupt");
	if (parse_heading(line, &heading)) {
		int err = end_sample(reader);

		reader->heading = heading;
		reader->has_heading = true;
		return err;
	}

	int result = push_frame(reader, line);

	/* With -F +srcline, a frame is followed by FILE:LINE or FILE[ADDRESS]. */
	if (result <= 0 || memchr(line.start, ':', substring_length(line)) || line.end[-1] == ']')
		return MIN(result, 0);
	return fail(reader, "it is neither a sample nor a frame; run perf script without -F");
}

static int read_script(const void *data, size_t size, size_t stored, struct profile **profile,
		       struct read_error *error)
{
	AUTO_PROFILE struct profile *new = profile_create();
	struct reader reader = { new, error, folded_lines_of(data, size),
				 .times = { INT64_MAX, 0 } };
	int err = new ? survey(&reader, stored) : -ENOMEM;

	reader.lines = folded_lines_of(data, size);
	for (struct substring line; !err && folded_next_line(&reader.lines, &line);)
		err = substring_length(line) ? read_line(&reader, line) : 0;
	err = err ?: end_sample(&reader);
	if (!err) {
		/* perf's times count from the machine's boot, so the profile has no date. */
		new->duration = MAX(reader.times.to - reader.times.from, 0);
		*profile = TAKE(new);
	}
	interner_deinit(&reader.events);
	interner_deinit(&reader.modules);
	interner_deinit(&reader.frames);
	vector_deinit(&reader.stack);
	return err;
}

const struct format perf_script_format = {
	.content = "the text of perf script",
	.recognizes = recognizes,
	.read = read_script,
};
