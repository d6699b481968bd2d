// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/dotnet/portable_pdb.h"

#include "base/util.h"
#include "user/runtime/dotnet/metadata.h"

/* Columns. */
#define LINES_DOCUMENT 0
#define LINES_POINTS   1
#define DOCUMENT_NAME  0

#define MAX_PATH_PARTS_READ 256

struct point {
	uint32_t document;
	int64_t line;
};

/*
 * The last sequence point up to @il_offset, or else the first. Each record has differences from the
 * one before. One without an extent is hidden, and one without a step changes the document.
 */
static struct point find_point(struct cursor points, uint32_t document, uint32_t il_offset)
{
	struct point found = {};
	uint64_t offset = 0;
	int64_t line = -1;

	metadata_unsigned(&points);
	document = document ?: metadata_unsigned(&points);
	for (bool is_first = true; points.left; is_first = false) {
		uint32_t step = metadata_unsigned(&points), lines = metadata_unsigned(&points);

		if (!step && !is_first) {
			document = lines;
			continue;
		}
		offset += step;
		if (offset > il_offset && found.document)
			break;

		/* Either kind of number is 0 only if all of its bits are. */
		if (!(metadata_unsigned(&points) | lines))
			continue;
		line = line < 0 ? metadata_unsigned(&points) : line + metadata_signed(&points);
		metadata_unsigned(&points);
		if (!points.failed)
			found = (struct point){ document, line };
	}
	return found;
}

/* A name is a separator, and the blobs that go between. */
static void read_path(const struct metadata *pdb, uint32_t document, char path[MAX_SOURCE_TEXT])
{
	AUTO_VECTOR byte_vector name = {};
	AUTO_VECTOR byte_vector part = {};

	metadata_blob(pdb, metadata_cell(pdb, TABLE_DOCUMENT, document, DOCUMENT_NAME), &name);

	struct cursor parts = cursor_over(name.items, name.count);
	const char separator[] = { (char)cursor_u8(&parts), '\0' };

	*path = '\0';
	for (size_t i = 0; parts.left && i < MAX_PATH_PARTS_READ; i++) {
		size_t length = strlen(path);

		metadata_blob(pdb, metadata_unsigned(&parts), &part);
		snprintf(path + length, MAX_SOURCE_TEXT - length, "%s%.*s", i ? separator : "",
			 (int)part.count, part.count ? (char *)part.items : "");
	}
}

bool portable_pdb_find(int fd, const uint8_t id[PDB_ID_SIZE], uint32_t method, uint32_t il_offset,
		       struct language_frame *function)
{
	const struct process_memory file = { fd, .cache = &(struct memory_cache){} };
	AUTO_VECTOR byte_vector points = {};
	uint8_t own_id[PDB_ID_SIZE];
	struct metadata pdb;

	if (!metadata_open(&pdb, &file, 0) ||
	    !process_memory_read(&file, own_id, sizeof(own_id), pdb.pdb.start) ||
	    memcmp(id, own_id, sizeof(own_id)) != 0)
		return false;
	metadata_blob(&pdb, metadata_cell(&pdb, TABLE_METHOD_LINES, method, LINES_POINTS), &points);

	struct point point = find_point(
		cursor_over(points.items, points.count),
		metadata_cell(&pdb, TABLE_METHOD_LINES, method, LINES_DOCUMENT), il_offset);

	if (point.document) {
		function->line = point.line;
		read_path(&pdb, point.document, function->file);
	}
	return true;
}
