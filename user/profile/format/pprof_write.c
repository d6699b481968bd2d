// SPDX-License-Identifier: BSD-2-Clause
/*
 * Protobuf messages merge when they are concatenated. So the profile goes out as a series of
 * Profile messages that hold one entry each, and a second copy of it never exists in memory.
 */
#include "user/profile/format/pprof_write.h"

#include <errno.h>

#include "user/profile/format/format.h"
#include "user/profile/format/gzip.h"
#include "user/profile/format/pprof.pb-c.h"
#include "user/profile/format/pprof_read.h"

struct writer {
	struct gzip_writer gzip;
	const struct profile *profile;
	const uint32_t *order; /* of the samples; some viewers take it for that of time */
	VECTOR(uint8_t) packed;
	VECTOR(uint64_t) ids;
	VECTOR(Pprof__Label) labels;
	VECTOR(Pprof__Label *) label_pointers;
	VECTOR(Pprof__Line) lines;
	VECTOR(Pprof__Line *) line_pointers;
};

#define MESSAGE(type, ...)                                                                 \
	{                                                                                  \
		.base = PROTOBUF_C_MESSAGE_INIT(&pprof__##type##__descriptor), __VA_ARGS__ \
	}

/* A Profile that holds @pointer as the only entry of its repeated @field. */
#define EMIT_ONE(writer, field, pointer)                               \
	emit(writer, &(Pprof__Profile)MESSAGE(profile, .n_##field = 1, \
					      .field = (typeof(pointer)[]){ pointer }))

static int emit(struct writer *writer, const Pprof__Profile *piece)
{
	if (vector_reserve(&writer->packed, pprof__profile__get_packed_size(piece)))
		return -ENOMEM;
	gzip_write(&writer->gzip, writer->packed.items,
		   pprof__profile__pack(piece, writer->packed.items));
	return writer->gzip.error;
}

static int write_header(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	Pprof__ValueType type = MESSAGE(value_type, .type = profile->period_type.type,
					.unit = profile->period_type.unit);
	int err = emit(writer,
		       &(Pprof__Profile)MESSAGE(
			       profile, .time_nanos = profile->time,
			       .duration_nanos = profile->duration,
			       .period_type = type.type || type.unit ? &type : NULL,
			       .period = profile->period,
			       .default_sample_type = profile->default_sample_type,
			       .drop_frames = profile->drop_frames,
			       .keep_frames = profile->keep_frames, .doc_url = profile->doc_url));

	vector_for_each(sample_type, &profile->sample_types) {
		type.type = sample_type->type;
		type.unit = sample_type->unit;
		err = err ?: EMIT_ONE(writer, sample_type, &type);
	}
	vector_for_each(comment, &profile->comments)
		err = err ?: EMIT_ONE(writer, comment, (int64_t)*comment);
	return err;
}

static int write_sample(struct writer *writer, size_t index)
{
	struct profile_sample sample = profile_sample(writer->profile, writer->order[index]);

	if (vector_reserve(&writer->ids, sample.depth) ||
	    vector_reserve(&writer->labels, sample.label_count) ||
	    vector_reserve(&writer->label_pointers, sample.label_count))
		return -ENOMEM;
	for (size_t i = 0; i < sample.depth; i++)
		writer->ids.items[i] = sample.locations[i] + 1;
	for (size_t i = 0; i < sample.label_count; i++) {
		const struct profile_label *label = &sample.labels[i];

		/* pprof drops a zero that has no unit. It takes the key for a missing unit. */
		bool is_blank = !label->text && !label->number && !label->unit;

		writer->labels.items[i] = (Pprof__Label)MESSAGE(
			label, .key = label->key, .str = label->text, .num = label->number,
			.num_unit = is_blank ? label->key : label->unit);
		writer->label_pointers.items[i] = &writer->labels.items[i];
	}

	Pprof__Sample message = MESSAGE(
		sample, .n_location_id = sample.depth, .location_id = writer->ids.items,
		.n_value = writer->profile->sample_types.count, .value = (int64_t *)sample.values,
		.n_label = sample.label_count, .label = writer->label_pointers.items);

	return EMIT_ONE(writer, sample, &message);
}

static int write_mapping(struct writer *writer, size_t index)
{
	const struct profile_mapping *mapping = &writer->profile->mappings.items[index];

	Pprof__Mapping message = MESSAGE(
		mapping, .id = index + 1, .memory_start = mapping->start,
		.memory_limit = mapping->limit, .file_offset = mapping->offset,
		.filename = mapping->file, .build_id = mapping->build_id,
		.has_functions = !mapping->is_bare, .has_filenames = mapping->has_files,
		.has_line_numbers = mapping->has_lines, .has_inline_frames = mapping->has_inlines);

	return EMIT_ONE(writer, mapping, &message);
}

static int write_location(struct writer *writer, size_t index)
{
	const struct profile_location *location = &writer->profile->locations.items[index];

	if (vector_reserve(&writer->lines, location->line_count) ||
	    vector_reserve(&writer->line_pointers, location->line_count))
		return -ENOMEM;
	for (size_t i = 0; i < location->line_count; i++) {
		const struct profile_line *line = profile_line(writer->profile, location, i);

		writer->lines.items[i] =
			(Pprof__Line)MESSAGE(line, .function_id = line->function + 1,
					     .line = line->line, .column = line->column);
		writer->line_pointers.items[i] = &writer->lines.items[i];
	}

	Pprof__Location message = MESSAGE(
		location, .id = index + 1,
		.mapping_id = location->mapping == PROFILE_NO_MAPPING ? 0 : location->mapping + 1,
		.address = location->address, .n_line = location->line_count,
		.line = writer->line_pointers.items, .is_folded = location->is_folded);

	return EMIT_ONE(writer, location, &message);
}

static int write_function(struct writer *writer, size_t index)
{
	const struct profile_function *function = profile_function(writer->profile, index);
	Pprof__Function message =
		MESSAGE(function, .id = index + 1, .name = function->name,
			.system_name = function->system_name, .filename = function->file,
			.start_line = function->start_line);

	return EMIT_ONE(writer, function, &message);
}

static int write_string(struct writer *writer, size_t index)
{
	return EMIT_ONE(writer, string_table, (char *)profile_string(writer->profile, index));
}

static int write_each(struct writer *writer, size_t count,
		      int (*write)(struct writer *writer, size_t index))
{
	int err = 0;

	for (size_t i = 0; !err && i < count; i++)
		err = write(writer, i);
	return err;
}

int pprof_write(FILE *stream, const struct profile *profile)
{
	AUTO_FREE uint32_t *order = profile_time_order(profile);
	struct writer writer = { .profile = profile, .order = order };

	if (!order)
		return -ENOMEM;
	gzip_begin(&writer.gzip, stream);

	int err = write_header(&writer);

	err = err ?: write_each(&writer, profile_sample_count(profile), write_sample);
	err = err ?: write_each(&writer, profile->mappings.count, write_mapping);
	err = err ?: write_each(&writer, profile->locations.count, write_location);
	err = err ?: write_each(&writer, interner_count(&profile->functions), write_function);
	err = err ?: write_each(&writer, interner_count(&profile->strings), write_string);

	vector_deinit(&writer.packed);
	vector_deinit(&writer.ids);
	vector_deinit(&writer.labels);
	vector_deinit(&writer.label_pointers);
	vector_deinit(&writer.lines);
	vector_deinit(&writer.line_pointers);
	return gzip_end(&writer.gzip) ?: err;
}

static int write_view(FILE *stream, const struct view *view)
{
	return pprof_write(stream, view->profile);
}

const struct format pprof_format = {
	.content = "pprof",
	.endings = ".pb.gz .gz .pb .pprof",
	.default_path = "stacktap.pb.gz",
	.media_type = "application/octet-stream", /* Alloy takes no other */
	.is_binary = true,
	.read = pprof_read,
	.write = write_view,
};
