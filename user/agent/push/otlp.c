// SPDX-License-Identifier: BSD-2-Clause
/*
 * OTLP profiles over HTTP: the request, the names of attributes, and what an answer means.
 *
 * Every table starts with a blank entry, so the profile's functions, locations and stacks go out
 * with their indexes one higher. Mappings, attributes and strings are added as they are needed.
 */
#include "user/agent/push/otlp.pb-c.h"
#include "user/agent/push/protocol.h"
#include "user/profile/format/gzip.h"

#define BUILD_ID_KEY "process.executable.build_id.gnu"

struct builder {
	const struct profile *profile;
	VECTOR(void *) memory;
	Otlp__Dictionary dictionary;
	struct interner strings, attributes, mappings; /* in the dictionary's order */
};

#define ARRAY(builder, type, count) ((type *)allocate(builder, (count) * sizeof(type)))
#define KEEP(builder, value)	    ((typeof(value) *)keep(builder, &(value), sizeof(value)))
#define NEW(builder, Type, type, ...) \
	KEEP(builder, ((Otlp__##Type)PROTO(otlp__##type, __VA_ARGS__)))

/* The list of a repeated field that has one message. */
#define ONLY(builder, message) \
	((typeof(message) *)keep(builder, (void *[]){ message }, sizeof(void *)))

/*
 * Exits if an allocation has failed, which spares every expression below a check. This runs in a
 * packer, and the agent counts the samples of a dead packer as dropped.
 */
static void need_memory(bool is_there)
{
	if (!is_there)
		_exit(EXIT_FAILURE);
}

static void *allocate(struct builder *builder, size_t size)
{
	void *block = malloc(size ?: 1);

	need_memory(block && !vector_push(&builder->memory, block));
	return block;
}

static void *keep(struct builder *builder, const void *data, size_t size)
{
	return memcpy(allocate(builder, size), data, size);
}

/* Returns the index of @data in the dictionary's table. Index 0 is the blank entry. */
static int32_t number(struct interner *table, const void *data, size_t size)
{
	int index = interner_add(table, data, size);

	need_memory(index >= 0);
	return index + 1;
}

static int32_t text_index(struct builder *builder, const char *text)
{
	return *text ? number(&builder->strings, text, strlen(text)) : 0;
}

static int32_t string_index(struct builder *builder, uint32_t string)
{
	return text_index(builder, profile_string(builder->profile, string));
}

/* The label's key is a string of the dictionary, and its text one of the profile. */
static int32_t attribute_index(struct builder *builder, struct profile_label label)
{
	return number(&builder->attributes, &label, sizeof(label));
}

static Otlp__Value *text_value(struct builder *builder, const char *text)
{
	return NEW(builder, Value, value, .kind_case = OTLP__VALUE__KIND_TEXT,
		   .text = (char *)text);
}

static Otlp__ValueType *value_type(struct builder *builder, struct profile_value_type type)
{
	return NEW(builder, ValueType, value_type, .type = string_index(builder, type.type),
		   .unit = string_index(builder, type.unit));
}

static void *make_stack(struct builder *builder, size_t index)
{
	const uint32_t *locations = interner_data(&builder->profile->stacks, index);
	size_t depth = interner_size(&builder->profile->stacks, index) / sizeof(*locations);
	int32_t *indexes = ARRAY(builder, int32_t, depth);

	for (size_t i = 0; i < depth; i++)
		indexes[i] = (int32_t)locations[i] + 1;
	return NEW(builder, Stack, stack, .n_location = depth, .location = indexes);
}

static void *make_location(struct builder *builder, size_t index)
{
	const struct profile_location *location = &builder->profile->locations.items[index];
	Otlp__Location *message =
		NEW(builder, Location, location, .address = location->address,
		    .n_line = location->line_count,
		    .line = (Otlp__Line **)ARRAY(builder, void *, location->line_count));

	for (size_t i = 0; i < location->line_count; i++) {
		const struct profile_line *line = profile_line(builder->profile, location, i);

		message->line[i] = NEW(builder, Line, line, .function = (int32_t)line->function + 1,
				       .line = line->line);
	}
	if (location->mapping != PROFILE_NO_MAPPING)
		message->mapping =
			number(&builder->mappings, &location->mapping, sizeof(location->mapping));
	return message;
}

static void *make_function(struct builder *builder, size_t index)
{
	const struct profile_function *function = profile_function(builder->profile, index);

	return NEW(builder, Function, function, .name = string_index(builder, function->name),
		   .system_name = string_index(builder, function->system_name),
		   .file = string_index(builder, function->file),
		   .start_line = function->start_line);
}

static void *make_mapping(struct builder *builder, size_t index)
{
	const uint32_t *ours = interner_data(&builder->mappings, index);
	const struct profile_mapping *mapping = &builder->profile->mappings.items[*ours];
	Otlp__Mapping *message =
		NEW(builder, Mapping, mapping, .start = mapping->start, .limit = mapping->limit,
		    .offset = mapping->offset, .file = string_index(builder, mapping->file));

	if (mapping->build_id) {
		struct profile_label label = { .key = text_index(builder, BUILD_ID_KEY),
					       .text = mapping->build_id };
		int32_t attribute = attribute_index(builder, label);

		message->n_attribute = 1;
		message->attribute = KEEP(builder, attribute);
	}
	return message;
}

static void *make_attribute(struct builder *builder, size_t index)
{
	const struct profile_label *label = interner_data(&builder->attributes, index);
	Otlp__Value *value;

	if (label->text)
		value = text_value(builder, profile_string(builder->profile, label->text));
	else
		value = NEW(builder, Value, value, .kind_case = OTLP__VALUE__KIND_NUMBER,
			    .number = label->number);
	return NEW(builder, Attribute, attribute, .key = (int32_t)label->key, .value = value);
}

static void *make_text(struct builder *builder, size_t index)
{
	return (void *)interner_data(&builder->strings, index);
}

/* Returns the list, and sets *@length. */
static void *make_table(struct builder *builder, void *blank, size_t count,
			void *(*make)(struct builder *builder, size_t index), size_t *length)
{
	void **table = ARRAY(builder, void *, count + 1);

	table[0] = blank;
	for (size_t i = 0; i < count; i++)
		table[i + 1] = make(builder, i);
	*length = count + 1;
	return table;
}

#define TABLE(builder, name, blank, count) \
	((builder)->dictionary.name =      \
		 make_table(builder, blank, count, make_##name, &(builder)->dictionary.n_##name))

/* The order matters: filling one table adds entries to the later ones. */
static void fill_dictionary(struct builder *builder)
{
	static uint8_t zeroes[16];
	const struct profile *profile = builder->profile;
	Otlp__Link *no_link =
		NEW(builder, Link, link, .trace_id = { 16, zeroes }, .span_id = { 8, zeroes });

	builder->dictionary.n_link = 1;
	builder->dictionary.link = ONLY(builder, no_link);
	TABLE(builder, stack, NEW(builder, Stack, stack), interner_count(&profile->stacks));
	TABLE(builder, location, NEW(builder, Location, location), profile->locations.count);
	TABLE(builder, function, NEW(builder, Function, function),
	      interner_count(&profile->functions));
	TABLE(builder, mapping, NEW(builder, Mapping, mapping), interner_count(&builder->mappings));
	TABLE(builder, attribute, NEW(builder, Attribute, attribute),
	      interner_count(&builder->attributes));
	TABLE(builder, text, "", interner_count(&builder->strings));
}

static Otlp__Sample *make_sample(struct builder *builder, size_t index, size_t column)
{
	const struct profile *profile = builder->profile;
	struct profile_sample sample = profile_sample(profile, index);
	int stack = interner_find(&profile->stacks, sample.locations,
				  sample.depth * sizeof(*sample.locations));
	int32_t *attributes = ARRAY(builder, int32_t, sample.label_count);

	for (size_t i = 0; i < sample.label_count; i++) {
		struct profile_label label = sample.labels[i];

		label.key = string_index(builder, label.key);
		attributes[i] = attribute_index(builder, label);
	}
	return NEW(builder, Sample, sample, .stack = stack + 1, .n_attribute = sample.label_count,
		   .attribute = attributes, .n_value = 1,
		   .value = (int64_t *)&sample.values[column]);
}

static Otlp__Profile *make_profile(struct builder *builder, size_t column)
{
	const struct profile *profile = builder->profile;
	Otlp__Sample **samples =
		(Otlp__Sample **)ARRAY(builder, void *, profile_sample_count(profile));
	size_t count = 0;

	for (size_t i = 0; i < profile_sample_count(profile); i++)
		if (profile_sample(profile, i).values[column])
			samples[count++] = make_sample(builder, i, column);
	return NEW(builder, Profile, profile, .n_sample = count, .sample = samples,
		   .sample_type = value_type(builder, profile->sample_types.items[column]),
		   .period_type = value_type(builder, profile->period_type),
		   .period = profile->period, .time = profile->time, .duration = profile->duration);
}

/*
 * An OTLP profile has room for one sample type. For CPU time, servers expect counts and a period.
 * Each type of a heap profile gets a profile of its own.
 */
static Otlp__Batch *make_batch(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	const char *measure = profile_string(profile, profile->period_type.type);
	bool is_heap = !strcmp(measure, "space");
	size_t first =
		is_heap || !strcmp(measure, "cpu") ? 0 : profile_default_sample_type(profile);
	size_t count = is_heap ? profile->sample_types.count : 1;
	Otlp__Profile **profiles = (Otlp__Profile **)ARRAY(builder, void *, count);
	Otlp__Scope *scope =
		NEW(builder, Scope, scope, .name = "stacktap", .version = STACKTAP_VERSION);

	for (size_t i = 0; i < count; i++)
		profiles[i] = make_profile(builder, first + i);
	return NEW(builder, Batch, batch, .scope = scope, .n_profile = count, .profile = profiles);
}

static Otlp__Source *make_source(struct builder *builder, const struct part *part)
{
	Otlp__Pair *pairs[] = {
		NEW(builder, Pair, pair, .key = "service.name",
		    .value = text_value(builder, part->service)),
		NEW(builder, Pair, pair, .key = "host.name",
		    .value = text_value(builder, part->host)),
	};
	Otlp__Resource *resource =
		NEW(builder, Resource, resource, .n_attribute = ARRAY_SIZE(pairs),
		    .attribute = keep(builder, pairs, sizeof(pairs)));
	Otlp__Batch *batch = make_batch(builder);

	return NEW(builder, Source, source, .resource = resource, .n_batch = 1,
		   .batch = ONLY(builder, batch));
}

static int write_request(struct builder *builder, Otlp__Source *source, FILE *stream)
{
	Otlp__Request request = PROTO(otlp__request, .n_source = 1, .source = &source,
				      .dictionary = &builder->dictionary);
	uint8_t *packed = allocate(builder, otlp__request__get_packed_size(&request));
	struct gzip_writer gzip;

	gzip_begin(&gzip, stream);
	gzip_write(&gzip, packed, otlp__request__pack(&request, packed));
	return gzip_end(&gzip);
}

/* Writes a gzipped request with one part. Only a packer may call it, since it can exit. */
static int otlp_write(const struct part *part, FILE *stream)
{
	struct builder builder = { .profile = part->profile,
				   .dictionary = PROTO(otlp__dictionary) };
	Otlp__Source *source = make_source(&builder, part);

	fill_dictionary(&builder);

	int err = write_request(&builder, source, stream);

	vector_for_each(block, &builder.memory)
		free(*block);
	vector_deinit(&builder.memory);
	interner_deinit(&builder.strings);
	interner_deinit(&builder.attributes);
	interner_deinit(&builder.mappings);
	return err;
}

/* Those of our labels that OpenTelemetry's conventions have a name for. */
static const char *const conventions[][2] = {
	{ "pid", "process.pid" },
	{ "tid", "thread.id" },
	{ "cpu", "cpu.logical_number" },
	{ "process", "process.executable.name" },
	{ "thread", "thread.name" },
	{ "exe", "process.executable.path" },
	{ "cgroup", "process.linux.cgroup" },
	{ "container_id", "container.id" },
	{ "pod_uid", "k8s.pod.uid" },
	{ "pod", "k8s.pod.name" },
	{ "namespace", "k8s.namespace.name" },

	/* These name the resource. A label with either key must not be sent a second time. */
	{ "service.name", SERVICE_LABEL },
	{ "host.name", HOST_LABEL },
};

static const char *convert_key(char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(conventions); i++)
		if (!strcmp(key, conventions[i][0]))
			return conventions[i][1];
	return key;
}

static void set_message(struct answer *answer, const char *text)
{
	snprintf(answer->body, sizeof(answer->body), "%s", text);
}

/* A request holds one profile, so a success that rejects any has rejected all. */
static enum verdict classify_success(struct answer *answer)
{
	Otlp__Response *response =
		otlp__response__unpack(NULL, answer->size, (uint8_t *)answer->body);
	const Otlp__PartialSuccess *partial = response ? response->partial_success : NULL;
	enum verdict verdict = partial && partial->rejected ? VERDICT_REJECTED : VERDICT_ACCEPTED;

	/* A login page also returns 200, and its text can parse as unknown fields. */
	bool is_known = response && !response->base.n_unknown_fields;

	if (answer->is_web_page || !(is_known || answer->is_protobuf))
		verdict = VERDICT_RETRY;
	set_message(answer, partial ? partial->text : "");
	otlp__response__free_unpacked(response, NULL);
	return verdict;
}

static enum verdict classify(struct answer *answer)
{
	if (answer->status / 100 == 2)
		return classify_success(answer);

	/* Pyroscope and proxies answer in plain text instead, which stays as it is. */
	Otlp__Status *status = otlp__status__unpack(NULL, answer->size, (uint8_t *)answer->body);

	if (status && status->text[0])
		set_message(answer, status->text);
	otlp__status__free_unpacked(status, NULL);
	return classify_failure(answer);
}

const struct protocol otlp_protocol = {
	.endpoint = { "/v1development/profiles",
		      { "Content-Type: application/x-protobuf", "Content-Encoding: gzip" } },
	.labels = { .convert_key = convert_key, .has_numbers = true },
	.encode = otlp_write,
	.classify = classify,
};
