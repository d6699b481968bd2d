// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/hotspot/hotspot_scopes.h"

#include "base/util.h"

/* This is the same in every JDK. They are sorted, and the first and last describe nothing. */
struct stored_pc_desc {
	int32_t offset; /* in the code */
	uint32_t scope, objects, flags;
};

#define END_PC_DESCS 2

struct nmethod nmethod_at(struct hotspot_reader reader, uint64_t blob)
{
	uint64_t mutable = hotspot_part(reader, blob, NMETHOD_MUTABLE_DATA, blob);
	uint64_t immutable = hotspot_part(reader, blob, NMETHOD_IMMUTABLE_DATA, blob);
	uint64_t pc_descs = hotspot_part(reader, blob, NMETHOD_PC_DESCS, immutable);
	uint64_t size = hotspot_part(reader, blob, NMETHOD_PC_DESCS_END, immutable) - pc_descs;
	size_t count = MIN(size / sizeof(struct stored_pc_desc), HOTSPOT_MAX_OFFSET);

	/* Each call and each poll has a map of the frame's references. Nothing else has one. */
	uint64_t maps =
		hotspot_read(reader, hotspot_read(reader, blob, BLOB_OOP_MAPS), OOP_MAP_COUNT);

	return (struct nmethod){ .reader = reader,
				 .method = hotspot_read(reader, blob, NMETHOD_METHOD),
				 .code = hotspot_part(reader, blob, BLOB_CODE, blob),
				 .code_end = hotspot_part(reader, blob, NMETHOD_STUBS, blob),
				 .metadata = hotspot_part(reader, blob, NMETHOD_METADATA, mutable),
				 .scopes = hotspot_part(reader, blob, NMETHOD_SCOPES, immutable),
				 .pc_descs = pc_descs,
				 .pc_desc_count = count,
				 .is_fully_described = count > maps + END_PC_DESCS };
}

struct pc_desc nmethod_pc_desc(const struct nmethod *nmethod, size_t index)
{
	struct stored_pc_desc stored;

	if (index >= nmethod->pc_desc_count)
		return (struct pc_desc){};
	runtime_read(nmethod->reader.memory, &stored, sizeof(stored),
		     nmethod->pc_descs + index * sizeof(stored));
	return (struct pc_desc){ nmethod->code + stored.offset, stored.scope };
}

size_t nmethod_find_pc_desc(const struct nmethod *nmethod, uint64_t pc)
{
	return bisect(i, nmethod->pc_desc_count, nmethod_pc_desc(nmethod, i).pc >= pc);
}

/* A scope begins with its caller's, a number from 1 in the metadata, and the index plus 1. */
bool nmethod_read_scopes(const struct nmethod *nmethod, uint32_t scope, struct scope_chain *chain)
{
	struct scope *end = chain->scopes + ARRAY_SIZE(chain->scopes), *outermost = end;

	while (scope && outermost > chain->scopes) {
		struct hotspot_stream stream = { nmethod->reader, nmethod->scopes + scope };

		scope = stream_unsigned(&stream);

		uint64_t slot = nmethod->metadata + (stream_unsigned(&stream) - UINT64_C(1)) * 8;

		*--outermost = (struct scope){ runtime_read_word(nmethod->reader.memory, slot),
					       (int32_t)(stream_unsigned(&stream) - 1) };
	}
	chain->depth = end - outermost;
	memmove(chain->scopes, outermost, chain->depth * sizeof(*outermost));
	return !scope && chain->depth && chain->scopes[0].method == nmethod->method;
}
