// SPDX-License-Identifier: BSD-2-Clause
/*
 * Encodes a request of OTLP profiles. Each part of the batch is a resource, and all of them share
 * one dictionary.
 *
 * Each table of the dictionary is an interner of packed messages, so equal entries get one index,
 * whichever part they come from. Other lists are written an entry at a time, since protobuf reads
 * messages that are joined end to end as one. A failed allocation is only checked at the end.
 */
#include "user/agent/push/otlp_write.h"

#include "user/agent/push/otlp.pb-c.h"
#include "user/agent/push/protocol.h"
#include "user/profile/format/gzip.h"
#include "user/profile/frame_kind.h"
#include "user/profile/label_budget.h"

#define TRACE_ID_SIZE 16
#define SPAN_ID_SIZE  8

/* For one part. A heap profile has this many sample types. */
#define MAX_PROFILES 4

enum table {
	MAPPINGS,
	LOCATIONS,
	FUNCTIONS,
	LINKS,
	STRINGS,
	ATTRIBUTES,
	STACKS,
	TABLES
};

struct builder {
	struct interner tables[TABLES];
	byte_vector packed;
	bool has_failed;

	/* The part that is being added, and the dictionary's index of each of its locations. */
	const struct profile *profile;
	VECTOR(int32_t) locations;
};

#define MESSAGE(Type, type, ...) (&((Otlp__##Type)PROTO(otlp__##type, __VA_ARGS__)).base)

/* Adds a message to a table of the dictionary, and gives its index. */
#define ADD(builder, table, ...) add_message(builder, table, MESSAGE(__VA_ARGS__))

/* The values of profile.frame.type. Markers, and code in any other language, count as native. */
static const char *const frame_types[CODE_KINDS] = {
	[CODE_KERNEL] = "kernel", [CODE_JAVA] = "jvm",	     [CODE_JAVASCRIPT] = "v8js",
	[CODE_WASM] = "v8js",	  [CODE_PYTHON] = "cpython", [CODE_PHP] = "php",
	[CODE_RUBY] = "ruby",	  [CODE_PERL] = "perl",	     [CODE_DOTNET] = "dotnet",
	[CODE_ERLANG] = "beam",
};

static void append(struct builder *builder, byte_vector *to, const ProtobufCMessage *message)
{
	if (vector_reserve(to, protobuf_c_message_get_packed_size(message) + 1))
		builder->has_failed = true;
	else
		to->count += protobuf_c_message_pack(message, to->items + to->count);
}

static int32_t add_bytes(struct builder *builder, enum table table, const void *data, size_t size)
{
	int index = interner_add(&builder->tables[table], data, size);

	builder->has_failed |= index < 0;
	return MAX(index, 0);
}

static int32_t add_message(struct builder *builder, enum table table,
			   const ProtobufCMessage *message)
{
	builder->packed.count = 0;
	append(builder, &builder->packed, message);
	return builder->has_failed ?
		       0 :
		       add_bytes(builder, table, builder->packed.items, builder->packed.count);
}

static int32_t add_text(struct builder *builder, const char *text)
{
	return add_bytes(builder, STRINGS, text, strlen(text));
}

static int32_t add_string(struct builder *builder, uint32_t string)
{
	return add_text(builder, profile_string(builder->profile, string));
}

static Otlp__Value text_value(const char *text)
{
	return (Otlp__Value)PROTO(otlp__value, .kind_case = OTLP__VALUE__KIND_TEXT,
				  .text = (char *)text);
}

static Otlp__Value label_value(const struct profile *profile, const struct profile_label *label)
{
	if (label->text)
		return text_value(profile_string(profile, label->text));
	return (Otlp__Value)PROTO(otlp__value, .kind_case = OTLP__VALUE__KIND_NUMBER,
				  .number = label->number);
}

static int32_t add_attribute(struct builder *builder, const char *key, Otlp__Value value)
{
	return ADD(builder, ATTRIBUTES, Attribute, attribute, .key = add_text(builder, key),
		   .value = &value);
}

static int32_t add_mapping(struct builder *builder, uint32_t index)
{
	if (index == PROFILE_NO_MAPPING)
		return 0;

	const struct profile_mapping *mapping = &builder->profile->mappings.items[index];
	const char *id = profile_string(builder->profile, mapping->build_id);
	int32_t attribute =
		*id ? add_attribute(builder, "process.executable.build_id.gnu", text_value(id)) : 0;

	return ADD(builder, MAPPINGS, Mapping, mapping, .start = mapping->start,
		   .limit = mapping->limit, .offset = mapping->offset,
		   .file = add_string(builder, mapping->file), .n_attribute = attribute != 0,
		   .attribute = &attribute);
}

static int32_t add_function(struct builder *builder, uint32_t index)
{
	const struct profile_function *function = profile_function(builder->profile, index);

	return ADD(builder, FUNCTIONS, Function, function,
		   .name = add_string(builder, function->name),
		   .system_name = add_string(builder, function->system_name),
		   .file = add_string(builder, function->file), .start_line = function->start_line);
}

static int32_t add_location(struct builder *builder, const struct profile_location *location)
{
	const struct profile *profile = builder->profile;
	enum code_kind kind = location->line_count ? frame_kind(profile, location, 0) : CODE_NATIVE;
	int32_t type = add_attribute(builder, "profile.frame.type",
				     text_value(frame_types[kind] ?: "native"));
	AUTO_FREE Otlp__Line *lines = calloc(location->line_count + 1, sizeof(*lines));
	AUTO_FREE void **list = calloc(location->line_count + 1, sizeof(*list));

	builder->has_failed |= !lines || !list;
	for (size_t i = 0; lines && list && i < location->line_count; i++) {
		const struct profile_line *line = profile_line(profile, location, i);

		lines[i] = (Otlp__Line)PROTO(otlp__line, .line = line->line,
					     .function = add_function(builder, line->function));
		list[i] = &lines[i];
	}
	if (builder->has_failed)
		return 0;
	return ADD(builder, LOCATIONS, Location, location,
		   .mapping = add_mapping(builder, location->mapping), .address = location->address,
		   .n_line = location->line_count, .line = (Otlp__Line **)list, .n_attribute = 1,
		   .attribute = &type);
}

static int32_t add_stack(struct builder *builder, const struct profile_sample *sample)
{
	int32_t indexes[MAX_PART_DEPTH];
	size_t depth = MIN(sample->depth, ARRAY_SIZE(indexes));

	for (size_t i = 0; i < depth; i++)
		indexes[i] = builder->locations.items[sample->locations[i]];
	return ADD(builder, STACKS, Stack, stack, .n_location = depth, .location = indexes);
}

/* Whether @sample's label called @key is @size bytes in hexadecimal, and not all of them zero. */
static bool read_id(const struct profile *profile, const struct profile_sample *sample,
		    const char *key, uint8_t *id, size_t size)
{
	const struct profile_label *label = sample_label(sample, profile_find_string(profile, key));
	const char *text = profile_string(profile, label ? label->text : 0);

	if (strlen(text) != 2 * size || text[strspn(text, "0123456789abcdefABCDEF")] ||
	    !text[strspn(text, "0")])
		return false;
	for (size_t i = 0; i < size; i++)
		id[i] = strtoul((char[]){ text[2 * i], text[2 * i + 1], '\0' }, NULL, 16);
	return true;
}

static int32_t add_link(struct builder *builder, uint8_t *trace, uint8_t *span)
{
	return ADD(builder, LINKS, Link, link, .trace_id = { TRACE_ID_SIZE, trace },
		   .span_id = { SPAN_ID_SIZE, span });
}

static int32_t add_link_of(struct builder *builder, const struct profile_sample *sample)
{
	uint8_t trace[TRACE_ID_SIZE], span[SPAN_ID_SIZE];

	if (!read_id(builder->profile, sample, TRACE_ID_LABEL, trace, sizeof(trace)) ||
	    !read_id(builder->profile, sample, SPAN_ID_LABEL, span, sizeof(span)))
		return 0;
	return add_link(builder, trace, span);
}

/*
 * A sample has one value and one time, because Pyroscope refuses more. Except under --timeline, all
 * that is known of the time is the window, so it is the window's start.
 */
static void add_sample(struct builder *builder, byte_vector *packed,
		       const struct profile_sample *sample, int64_t value)
{
	const struct profile *profile = builder->profile;
	int32_t attributes[MAX_SERIES_LABELS], link = add_link_of(builder, sample);
	int64_t time = profile->time, last = time + MAX(profile->duration - 1, 0);
	size_t count = 0;

	for (size_t i = 0; i < sample->label_count; i++) {
		const struct profile_label *label = &sample->labels[i];
		const char *key = profile_string(profile, label->key);
		bool is_linked =
			link && (!strcmp(key, TRACE_ID_LABEL) || !strcmp(key, SPAN_ID_LABEL));

		if (!label->text && !strcmp(key, PROFILE_TIME_LABEL))
			time = MIN(MAX(label->number, profile->time), last);
		else if (!is_linked && count < ARRAY_SIZE(attributes))
			attributes[count++] =
				add_attribute(builder, key, label_value(profile, label));
	}

	Otlp__Sample *message = &(Otlp__Sample)PROTO(
		otlp__sample, .stack = add_stack(builder, sample), .n_attribute = count,
		.attribute = attributes, .link = link, .n_value = 1, .value = &value, .n_time = 1,
		.time = &(uint64_t){ time });

	append(builder, packed, MESSAGE(Profile, profile, .n_sample = 1, .sample = &message));
}

static Otlp__ValueType value_type(struct builder *builder, struct profile_value_type type)
{
	return (Otlp__ValueType)PROTO(otlp__value_type, .type = add_string(builder, type.type),
				      .unit = add_string(builder, type.unit));
}

static void pack_profile(struct builder *builder, byte_vector *packed, size_t column)
{
	const struct profile *profile = builder->profile;
	Otlp__ValueType sample_type = value_type(builder, profile->sample_types.items[column]);
	Otlp__ValueType period_type = value_type(builder, profile->period_type);

	append(builder, packed,
	       MESSAGE(Profile, profile, .sample_type = &sample_type, .period_type = &period_type,
		       .period = profile->period, .time = profile->time,
		       .duration = profile->duration));
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		if (sample.values[column])
			add_sample(builder, packed, &sample, sample.values[column]);
	}
}

static bool measures(const struct profile *profile, const char *period_type)
{
	return !strcmp(profile_string(profile, profile->period_type.type), period_type);
}

size_t otlp_profile_count(const struct profile *window)
{
	return measures(window, "space") ? MIN(window->sample_types.count, MAX_PROFILES) : 1;
}

/* For CPU time, servers expect counts and a period. */
static size_t first_column(const struct profile *profile)
{
	if (measures(profile, "space") || measures(profile, "cpu"))
		return 0;
	return profile_default_sample_type(profile);
}

static void append_source(struct builder *builder, byte_vector *request, Otlp__Resource *resource)
{
	size_t count = otlp_profile_count(builder->profile);
	ProtobufCBinaryData profiles[MAX_PROFILES];

	for (size_t i = 0; i < count; i++) {
		byte_vector packed = {};

		pack_profile(builder, &packed, first_column(builder->profile) + i);
		profiles[i] = (ProtobufCBinaryData){ packed.count, packed.items };
	}

	Otlp__Scope scope = PROTO(otlp__scope, .name = "stacktap", .version = STACKTAP_VERSION);
	Otlp__ScopeProfiles scoped = PROTO(otlp__scope_profiles, .scope = &scope,
					   .n_profile = count, .profile = profiles);
	Otlp__Source *source =
		&(Otlp__Source)PROTO(otlp__source, .resource = resource, .profiles = &scoped);

	append(builder, request, MESSAGE(Request, request, .n_source = 1, .source = &source));
	for (size_t i = 0; i < count; i++)
		free(profiles[i].data);
}

static const char *resource_key(const char *key)
{
	if (!strcmp(key, SERVICE_LABEL))
		return "service.name";
	return strcmp(key, HOST_LABEL) ? key : "host.name";
}

static void append_part(struct builder *builder, byte_vector *request, const struct profile *window,
			const struct part *part)
{
	Otlp__Value values[MAX_RESOURCE_LABELS];
	Otlp__Pair pairs[MAX_RESOURCE_LABELS], *list[MAX_RESOURCE_LABELS];

	for (size_t i = 0; i < part->resource_size; i++) {
		const char *key = resource_key(profile_string(window, part->resource[i].key));

		values[i] = label_value(window, &part->resource[i]);
		pairs[i] = (Otlp__Pair)PROTO(otlp__pair, .key = (char *)key, .value = &values[i]);
		list[i] = &pairs[i];
	}
	builder->profile = part->profile;
	builder->locations.count = 0;
	vector_for_each(location, &part->profile->locations)
		builder->has_failed |=
			vector_push(&builder->locations, add_location(builder, location)) != 0;
	if (!builder->has_failed)
		append_source(builder, request,
			      &(Otlp__Resource)PROTO(otlp__resource, .n_pair = part->resource_size,
						     .pair = list));
}

/* The caller frees the list. */
static ProtobufCBinaryData *list_table(struct builder *builder, enum table table)
{
	const struct interner *entries = &builder->tables[table];
	ProtobufCBinaryData *list = calloc(interner_count(entries), sizeof(*list));

	builder->has_failed |= !list;
	for (size_t i = 0; list && i < interner_count(entries); i++)
		list[i] = (ProtobufCBinaryData){ interner_size(entries, i),
						 (uint8_t *)interner_data(entries, i) };
	return list;
}

#define FIELD(name, table) .n_##name = interner_count(&builder->tables[table]), .name = lists[table]

static void append_dictionary(struct builder *builder, byte_vector *request)
{
	ProtobufCBinaryData *lists[TABLES];

	for (enum table table = 0; table < TABLES; table++)
		lists[table] = list_table(builder, table);

	Otlp__Dictionary dictionary =
		PROTO(otlp__dictionary, FIELD(mapping, MAPPINGS), FIELD(location, LOCATIONS),
		      FIELD(function, FUNCTIONS), FIELD(link, LINKS), FIELD(text, STRINGS),
		      FIELD(attribute, ATTRIBUTES), FIELD(stack, STACKS));

	if (!builder->has_failed)
		append(builder, request, MESSAGE(Request, request, .dictionary = &dictionary));
	for (enum table table = 0; table < TABLES; table++)
		free(lists[table]);
}

static void builder_deinit(struct builder *builder)
{
	for (enum table table = 0; table < TABLES; table++)
		interner_deinit(&builder->tables[table]);
	vector_deinit(&builder->packed);
	vector_deinit(&builder->locations);
}

int otlp_write(const struct batch *batch, FILE *stream)
{
	CLEANUP(builder_deinit) struct builder builder = {};
	AUTO_VECTOR byte_vector request = {};
	uint8_t zeroes[TRACE_ID_SIZE] = {};
	struct gzip_writer gzip;

	/* Every table starts with a blank entry. */
	add_link(&builder, zeroes, zeroes);
	for (enum table table = 0; table < TABLES; table++)
		if (table != LINKS)
			add_bytes(&builder, table, "", 0);
	vector_for_each(part, &batch->parts)
		append_part(&builder, &request, batch->window, part);
	if (!builder.has_failed)
		append_dictionary(&builder, &request);
	if (builder.has_failed)
		return -ENOMEM;
	gzip_begin(&gzip, stream);
	gzip_write(&gzip, request.items, request.count);
	return gzip_end(&gzip);
}
