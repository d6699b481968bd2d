// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/dotnet/pe_image.h"

#include "base/util.h"
#include "user/runtime/native_step.h"

#include "bpf/runtime/dotnet/dotnet.h"

#define PE_SECTION_COUNT  6
#define PE_OPTIONAL_SIZE  20
#define PE_OPTIONAL	  24
#define PE_DIRECTORIES_32 120
#define PE_MAGIC_64	  0x20b

#define DEBUG_DIRECTORY 6
#define CLI_DIRECTORY	14

/* In the CLI header. */
#define CLI_METADATA	  8
#define CLI_NATIVE_HEADER 64

#define READY_TO_RUN 0x525452 /* "RTR" */

/* A compiler makes a handful of each. */
#define MAX_ENTRIES 64

struct pe_directory {
	uint32_t start, size;
};

struct section {
	char name[8];
	uint32_t size, start, size_in_file, offset;
	uint8_t rest[16];
};

struct debug_entry {
	uint32_t flags, stamp;
	uint16_t major_version, minor_version;
	uint32_t type, size, start, offset;
};

#define DEBUG_CODEVIEW 2
#define PORTABLE_PDB   0x504d

static uint64_t header_of(const struct pe_image *image)
{
	return image->base +
	       process_memory_number(image->memory, image->base + PE_HEADER_OFFSET, 4);
}

uint64_t pe_image_address(const struct pe_image *image, uint32_t relative)
{
	if (!relative || image->is_mapped)
		return relative ? image->base + relative : 0;

	uint64_t header = header_of(image);
	uint64_t count = process_memory_number(image->memory, header + PE_SECTION_COUNT, 2);
	uint64_t sections = header + PE_OPTIONAL +
			    process_memory_number(image->memory, header + PE_OPTIONAL_SIZE, 2);
	struct section section;

	for (size_t i = 0; i < MIN(count, MAX_ENTRIES); i++) {
		process_memory_read(image->memory, &section, sizeof(section),
				    sections + i * sizeof(section));
		if (relative - section.start < section.size_in_file)
			return image->base + section.offset + (relative - section.start);
	}
	return 0;
}

static struct pe_directory directory_of(const struct pe_image *image, size_t index)
{
	uint64_t header = header_of(image);
	bool is_wide = process_memory_number(image->memory, header + PE_OPTIONAL, 2) == PE_MAGIC_64;
	struct pe_directory directory;

	process_memory_read(image->memory, &directory, sizeof(directory),
			    header + (is_wide ? PE_DIRECTORIES_64 : PE_DIRECTORIES_32) +
				    index * sizeof(directory));
	return directory;
}

static uint64_t cli_part(const struct pe_image *image, uint32_t field)
{
	uint64_t header = pe_image_address(image, directory_of(image, CLI_DIRECTORY).start);

	return header ? pe_image_address(image,
					 process_memory_number(image->memory, header + field, 4)) :
			0;
}

uint64_t pe_image_metadata(const struct pe_image *image)
{
	return cli_part(image, CLI_METADATA);
}

uint64_t pe_image_precompiled(const struct pe_image *image, uint32_t type)
{
	uint64_t at = cli_part(image, CLI_NATIVE_HEADER);
	struct {
		uint32_t magic, version, flags, count;
	} header;
	struct {
		uint32_t type, start, size;
	} section;

	process_memory_read(image->memory, &header, sizeof(header), at);
	for (size_t i = 0; header.magic == READY_TO_RUN && i < MIN(header.count, MAX_ENTRIES);
	     i++) {
		process_memory_read(image->memory, &section, sizeof(section),
				    at + sizeof(header) + i * sizeof(section));
		if (section.type == type)
			return pe_image_address(image, section.start);
	}
	return 0;
}

/* The id is the GUID that follows the entry's signature, and then the entry's stamp. */
bool pe_image_pdb_id(const struct pe_image *image, uint8_t id[PDB_ID_SIZE])
{
	struct pe_directory directory = directory_of(image, DEBUG_DIRECTORY);
	uint64_t entries = pe_image_address(image, directory.start);
	struct debug_entry entry;
	const size_t guid_size = PDB_ID_SIZE - sizeof(entry.stamp);

	for (size_t i = 0; i < MIN(directory.size / sizeof(entry), MAX_ENTRIES); i++) {
		process_memory_read(image->memory, &entry, sizeof(entry),
				    entries + i * sizeof(entry));
		if (entry.type != DEBUG_CODEVIEW || entry.minor_version != PORTABLE_PDB)
			continue;
		memcpy(id + guid_size, &entry.stamp, sizeof(entry.stamp));
		return process_memory_read(image->memory, id, guid_size,
					   pe_image_address(image, entry.start) + 4);
	}
	return false;
}
