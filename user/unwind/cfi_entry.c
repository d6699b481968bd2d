// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/cfi_entry.h"

#include <dwarf.h>

#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE	0x70

static uint64_t read_encoded_number(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	case DW_EH_PE_udata2:
		return cursor_unsigned(cursor, 2);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
	case DW_EH_PE_sdata2:
		return cursor_signed(cursor, 2);
	case DW_EH_PE_sdata4:
		return cursor_signed(cursor, 4);
	case DW_EH_PE_sleb128:
		return cursor_sleb(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

uint64_t cfi_read_pointer(struct cfi_bytes *bytes, uint8_t encoding)
{
	uint64_t here = cfi_bytes_address(bytes);
	uint64_t value = read_encoded_number(&bytes->cursor, encoding);

	if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
		return here + value;
	if (encoding & ENCODING_BASE)
		cursor_fail(&bytes->cursor);
	return value;
}

static uint64_t read_length(struct cursor *cursor, bool *wide)
{
	uint32_t length = cursor_u32(cursor);

	*wide = length == UINT32_MAX;
	return *wide ? cursor_u64(cursor) : length;
}

uint64_t cfi_entry_size(struct cursor head)
{
	bool wide;
	uint64_t length = read_length(&head, &wide);

	return length && length <= UINT32_MAX ? length + (wide ? CFI_MAX_LENGTH_SIZE : 4) : 0;
}

bool cfi_parse_entry(struct cfi_bytes bytes, bool in_eh_frame, struct cfi_entry *entry)
{
	bool wide;
	uint64_t length = read_length(&bytes.cursor, &wide);
	uint64_t here = cfi_bytes_address(&bytes);

	entry->body = (struct cfi_bytes){ cursor_split(&bytes.cursor, length), here + length };
	if (in_eh_frame) {
		uint32_t back = cursor_u32(&entry->body.cursor);

		entry->is_cie = !back;
		entry->cie = here - back;
	} else {
		entry->cie = cursor_unsigned(&entry->body.cursor, wide ? 8 : 4);
		entry->is_cie = entry->cie == (wide ? UINT64_MAX : UINT32_MAX);
	}
	return !entry->body.cursor.failed;
}

static bool parse_augmentation(const char *letters, struct cursor data, struct cie *cie)
{
	for (; *letters; letters++) {
		switch (*letters) {
		case 'R':
			cie->pointer_encoding = cursor_u8(&data);
			break;
		case 'P': /* the personality routine */
			read_encoded_number(&data, cursor_u8(&data));
			break;
		case 'L': /* the encoding of exception tables */
			cursor_u8(&data);
			break;
		case 'S':
			cie->is_signal_frame = true;
			break;
		case 'B': /* arm64: the other key signs return addresses */
		case 'G': /* arm64: the stack is tagged */
			break;
		default:
			return false;
		}
	}
	return !data.failed;
}

bool cfi_parse_cie(const struct cfi_entry *entry, struct cie *cie)
{
	*cie = (struct cie){ .instructions = entry->body };

	struct cursor *cursor = &cie->instructions.cursor;
	uint8_t version = cursor_u8(cursor);
	const char *augmentation = cursor_string(cursor);

	if (!entry->is_cie || (version != 1 && version != 3 && version != 4))
		return false;
	if (version == 4) {
		uint8_t address_size = cursor_u8(cursor);

		if (address_size != sizeof(uint64_t) || cursor_u8(cursor))
			return false;
	}
	cie->code_alignment = cursor_uleb(cursor);
	cie->data_alignment = cursor_sleb(cursor);
	cie->return_register = version == 1 ? cursor_u8(cursor) : cursor_uleb(cursor);
	cie->has_augmentation_data = augmentation[0] == 'z';
	if (!cie->has_augmentation_data)
		return !augmentation[0] && !cursor->failed;
	return parse_augmentation(augmentation + 1, cursor_split(cursor, cursor_uleb(cursor)), cie);
}

bool cfi_parse_fde(const struct cfi_entry *entry, const struct cie *cie, struct fde *fde)
{
	*fde = (struct fde){ .cie = cie, .instructions = entry->body };

	struct cursor *cursor = &fde->instructions.cursor;

	fde->start = cfi_read_pointer(&fde->instructions, cie->pointer_encoding);
	fde->end = fde->start + read_encoded_number(cursor, cie->pointer_encoding);
	if (cie->has_augmentation_data)
		cursor_skip(cursor, cursor_uleb(cursor));
	return !entry->is_cie && !cursor->failed && fde->start < fde->end;
}
