// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/dotnet/metadata.h"

#include "base/util.h"

#define SIGNATURE 0x424a5342 /* "BSJB" */

#define MAX_STREAMS	8
#define MAX_STREAM_NAME 32
#define MAX_BLOB	MIB

/* In the header of the tables. */
#define HEADER_WIDE_HEAPS 6
#define HEADER_PRESENT	  8
#define HEADER_ROWS	  24

#define WIDE_STRINGS 1
#define WIDE_GUIDS   2
#define WIDE_BLOBS   4

#define T(table) (UINT64_C(1) << (table))

/* A reference has a tag of so many bits, which says into which of some tables it leads. */
static const struct reference {
	uint64_t tables;
	uint8_t tag_bits;
} references['z' + 1] = {
	['t'] = { T(0x02), 0 },			    /* TypeDef */
	['f'] = { T(0x04), 0 },			    /* Field */
	['m'] = { T(0x06), 0 },			    /* MethodDef */
	['p'] = { T(0x08), 0 },			    /* Param */
	['e'] = { T(0x14), 0 },			    /* Event */
	['y'] = { T(0x17), 0 },			    /* Property */
	['o'] = { T(0x1a), 0 },			    /* ModuleRef */
	['a'] = { T(0x23), 0 },			    /* AssemblyRef */
	['d'] = { T(0x30), 0 },			    /* Document */
	['T'] = { T(0x01) | T(0x02) | T(0x1b), 2 }, /* TypeDefOrRef */
	['C'] = { T(0x04) | T(0x08) | T(0x17), 2 }, /* HasConstant */
	['A'] = { UINT64_C(0x1dc90c924757), 5 },    /* HasCustomAttribute: 22 tables */
	['F'] = { T(0x04) | T(0x08), 1 },	    /* HasFieldMarshal */
	['D'] = { T(0x02) | T(0x06) | T(0x20), 2 }, /* HasDeclSecurity */
	['P'] = { T(0x01) | T(0x02) | T(0x06) | T(0x1a) | T(0x1b), 3 }, /* MemberRefParent */
	['S'] = { T(0x14) | T(0x17), 1 },				/* HasSemantics */
	['M'] = { T(0x06) | T(0x0a), 1 },				/* MethodDefOrRef */
	['W'] = { T(0x04) | T(0x06), 1 },				/* MemberForwarded */
	['I'] = { T(0x23) | T(0x26) | T(0x27), 2 },			/* Implementation */
	['Y'] = { T(0x06) | T(0x0a), 3 },				/* CustomAttributeType */
	['R'] = { T(0x00) | T(0x01) | T(0x1a) | T(0x23), 2 },		/* ResolutionScope */
};

/*
 * The columns of each table, up to the last ones that we read. A digit is a number of that size,
 * s, g and b are a string, a GUID and a blob, and any other letter is a reference.
 */
/* clang-format off */
static const char *const columns[METADATA_TABLES] = {
	[0x00] = "2sggg", "Rss", "4ssTfm", "f", "2sb", "m", "422sbp", "p",
	[0x08] = "22s", "tT", "Psb", "2Cb", "AYb", "Fb", "2Db", "24t",
	[0x10] = "4f", "b", "te", "e", "2sT", "ty", "y", "2sb",
	[0x18] = "2mS", "tMM", "s", "b", "2Wso", "4f", "44", "4",
	[0x20] = "422224bss", "4", "444", "22224bssb", "4a", "444a", "4sb", "44ssI",
	[0x28] = "44sI", "tt",
	[0x30] = "bgbg", "db",
};
/* clang-format on */

static uint32_t width_of(const struct metadata *metadata, char column)
{
	const struct reference *reference = &references[(uint8_t)column];
	const char *heap = strchr("sgb", column);

	if (heap)
		return metadata->wide_heaps & (*heap == 's' ? WIDE_STRINGS :
					       *heap == 'g' ? WIDE_GUIDS :
							      WIDE_BLOBS) ?
			       4 :
			       2;
	for (uint64_t tables = reference->tables; tables; tables &= tables - 1)
		if (metadata->rows[__builtin_ctzll(tables)] >> (16 - reference->tag_bits))
			return 4;
	return reference->tables ? 2 : column - '0';
}

static void find_tables(struct metadata *metadata, uint64_t header)
{
	uint64_t present = process_memory_word(metadata->memory, header + HEADER_PRESENT);
	uint64_t at = header + HEADER_ROWS;

	metadata->wide_heaps =
		process_memory_number(metadata->memory, header + HEADER_WIDE_HEAPS, 1);
	for (; present; present &= present - 1, at += sizeof(uint32_t))
		metadata->rows[__builtin_ctzll(present)] =
			process_memory_number(metadata->memory, at, sizeof(uint32_t));
	for (size_t table = 0; table < METADATA_TABLES; table++) {
		for (const char *column = columns[table]; column && *column; column++)
			metadata->row_sizes[table] += width_of(metadata, *column);
		metadata->starts[table] = at;
		at += (uint64_t)metadata->rows[table] * metadata->row_sizes[table];
	}
}

bool metadata_open(struct metadata *metadata, const struct process_memory *memory, uint64_t address)
{
	/* The root has the length of a version at 12, then that version, flags and a count. */
	uint64_t at = address + 16 + process_memory_number(memory, address + 12, 4), tables = 0;
	uint64_t count = process_memory_number(memory, at + 2, 2);

	*metadata = (struct metadata){ .memory = memory };
	if (process_memory_number(memory, address, 4) != SIGNATURE)
		return false;
	at += 4;
	for (size_t i = 0; i < MIN(count, MAX_STREAMS); i++) {
		struct metadata_stream stream = { address + process_memory_number(memory, at, 4),
						  process_memory_number(memory, at + 4, 4) };
		char name[MAX_STREAM_NAME];

		process_memory_string(memory, name, sizeof(name), at + 8);
		at += 8 + roundup(strlen(name) + 1, 4);
		if (!strcmp(name, "#~"))
			tables = stream.start;
		else if (!strcmp(name, "#Strings"))
			metadata->strings = stream;
		else if (!strcmp(name, "#Blob"))
			metadata->blobs = stream;
		else if (!strcmp(name, "#Pdb"))
			metadata->pdb = stream;
	}
	if (tables)
		find_tables(metadata, tables);
	return tables;
}

uint32_t metadata_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
		       size_t column)
{
	uint64_t at = metadata->starts[table] + (uint64_t)(row - 1) * metadata->row_sizes[table];

	if (!row || row > metadata->rows[table])
		return 0;
	for (size_t i = 0; i < column; i++)
		at += width_of(metadata, columns[table][i]);
	return process_memory_number(metadata->memory, at,
				     width_of(metadata, columns[table][column]));
}

uint32_t metadata_search(const struct metadata *metadata, enum metadata_table table, size_t column,
			 uint32_t value)
{
	return bisect(i, metadata->rows[table],
		      metadata_cell(metadata, table, i + 1, column) > value);
}

void metadata_string(const struct metadata *metadata, uint32_t index, char *text, size_t size)
{
	*text = '\0';
	if (index < metadata->strings.size)
		process_memory_string(metadata->memory, text, size,
				      metadata->strings.start + index);
}

void metadata_blob(const struct metadata *metadata, uint32_t index, byte_vector *blob)
{
	uint64_t room = index < metadata->blobs.size ? metadata->blobs.size - index : 0;
	uint8_t head[4] = {};
	struct cursor length = cursor_over(head, MIN(sizeof(head), room));

	process_memory_read(metadata->memory, head, length.left, metadata->blobs.start + index);

	uint32_t size = metadata_unsigned(&length);
	size_t used = length.at - head;

	blob->count = 0;
	if (size && size <= MIN(room - used, MAX_BLOB) && !vector_reserve(blob, size) &&
	    process_memory_read(metadata->memory, blob->items, size,
				metadata->blobs.start + index + used))
		blob->count = size;
}

/* The first byte has the highest bits, after 0, 10 or 110 for the length. */
static uint32_t take_number(struct cursor *blob, size_t *bits)
{
	uint32_t value = cursor_u8(blob);
	size_t size = value < 0x80 ? 1 : value < 0xc0 ? 2 : 4;

	*bits = size == 4 ? 29 : 7 * size;
	while (--size)
		value = value << 8 | cursor_u8(blob);
	return blob->failed ? 0 : value & ((1U << *bits) - 1);
}

uint32_t metadata_unsigned(struct cursor *blob)
{
	return take_number(blob, &(size_t){ 0 });
}

/* The sign has been rotated into the lowest bit. */
int32_t metadata_signed(struct cursor *blob)
{
	size_t bits;
	uint32_t value = take_number(blob, &bits);

	return (int32_t)(value >> 1) - (int32_t)((value & 1) << (bits - 1));
}
