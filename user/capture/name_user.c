// SPDX-License-Identifier: BSD-2-Clause
#include <inttypes.h>
#include <limits.h>

#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "symbolize/debug_file.h"
#include "symbolize/symbolize.h"
#include "user/capture/name_batch.h"
#include "user/unwind/fde_index.h"

struct source {
	const char *path;
	struct elf_file *elf; /* NULL if it cannot be read as one */
	struct fde_index *functions;
	char build_id[BUILD_ID_TEXT_SIZE];
};

/* Frames that lie in one segment of one file. */
struct run {
	struct name_batch batch;
	const struct source *source;
	const struct code_address *addresses;
};

/* Takes the first @count frames off @batch. */
static struct name_batch split(struct name_batch *batch, size_t count)
{
	struct name_batch head = *batch;

	head.count = count;
	batch->frames += count;
	batch->count -= count;
	return head;
}

static int on_symbol(void *context, size_t index, const struct symbol *symbol)
{
	const struct run *run = context;
	char placeholder[NAME_MAX + 32];

	if (symbol->name)
		return name_batch_name(&run->batch, index, symbol->name, symbol->raw_name);
	snprintf(placeholder, sizeof(placeholder), "%.*s+0x%" PRIx64, NAME_MAX,
		 base_name(run->source->path), run->addresses[index].function_start);
	return name_batch_give_up(&run->batch, index, placeholder,
				  symbol->is_stripped ? UNNAMED_IN_STRIPPED_FILE : UNNAMED);
}

/* Without a @segment, the offset in the file has to serve as the address. */
static int name_run(struct name_batch batch, const struct source *source, const GElf_Phdr *segment)
{
	AUTO_FREE struct code_address *addresses = calloc(batch.count, sizeof(*addresses));
	struct run run = { batch, source, addresses };
	struct profile_mapping range = { .limit = FRAME_MAX_OFFSET + 1 };

	if (segment)
		range = (struct profile_mapping){ .start = segment->p_vaddr,
						  .limit = segment->p_vaddr + segment->p_filesz,
						  .offset = segment->p_offset };

	int mapping = addresses ? profile_add_mapping(batch.profile, range, source->path,
						      source->build_id) :
				  -ENOMEM;

	if (mapping < 0)
		return mapping;
	for (size_t i = 0; i < batch.count; i++) {
		uint64_t address = frame_offset(batch.frames[i].key) - range.offset + range.start;

		name_batch_place(&batch, i, mapping, address);
		addresses[i] = (struct code_address){ address, address };
		if (segment)
			fde_index_function(source->functions, address,
					   &addresses[i].function_start);
		else if (on_symbol(&run, i, &(struct symbol){ .is_stripped = true }))
			return -ENOMEM;
	}
	return segment ? symbolize(source->elf, SYSTEM_DEBUG_FOLDER, addresses, batch.count,
				   on_symbol, &run) :
			 0;
}

static const GElf_Phdr *segment_of(const struct source *source, const struct hashmap_entry *frame)
{
	return source->elf ? elf_file_code_at_offset(source->elf, frame_offset(frame->key)) : NULL;
}

static int open_source(struct source *source, struct files *files, uint32_t file)
{
	int fd = files_fd(files, file);
	int err = fd < 0 ? fd : elf_file_open(fd, &source->elf);

	err = err ?: fde_index_create(source->elf, &source->functions);
	source->path = files_path(files, file);
	if (err == -ESTALE)
		log_warning("%s was overwritten during the capture, so its frames have no names",
			    source->path);
	if (!err)
		elf_file_build_id(source->elf, source->build_id);
	return err == -ENOMEM ? err : 0;
}

static int name_file(struct name_batch batch, struct files *files)
{
	struct source source = {};
	int err = open_source(&source, files, frame_file(batch.frames[0].key));

	while (!err && batch.count) {
		const GElf_Phdr *segment = segment_of(&source, &batch.frames[0]);
		size_t count = 1;

		while (count < batch.count && segment_of(&source, &batch.frames[count]) == segment)
			count++;
		err = name_run(split(&batch, count), &source, segment);
	}
	fde_index_destroy(source.functions);
	elf_file_close(source.elf);
	return err;
}

int name_user_frames(struct name_batch batch, struct files *files)
{
	int err = 0;

	while (!err && batch.count) {
		uint32_t file = frame_file(batch.frames[0].key);

		err = name_file(split(&batch, bisect(i, batch.count,
						     frame_file(batch.frames[i].key) > file)),
				files);
	}
	return err;
}
