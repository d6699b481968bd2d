/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The entries of .eh_frame and .debug_frame (DWARF 5, section 6.4.1, and the LSB's "Exception
 * Frames"). These parsers work on bytes in memory, and return false for anything malformed.
 */
#pragma once

#include "base/cursor.h"

/* Bytes that know their address, as pc-relative pointers need. */
struct cfi_bytes {
	struct cursor cursor;
	uint64_t end_address;
};

static inline uint64_t cfi_bytes_address(const struct cfi_bytes *bytes)
{
	return bytes->end_address - bytes->cursor.left;
}

/* The longest that an entry's length field can be. */
#define CFI_MAX_LENGTH_SIZE 12

struct cfi_entry {
	bool is_cie;
	uint64_t cie; /* for an FDE: an address in .eh_frame, an offset in .debug_frame */
	struct cfi_bytes body;
};

/* A Common Information Entry. */
struct cie {
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_register;
	uint8_t pointer_encoding;
	bool has_augmentation_data, is_signal_frame;
	struct cfi_bytes instructions;
};

/* A Frame Description Entry: the unwind data of one function. */
struct fde {
	const struct cie *cie;
	uint64_t start, end;
	struct cfi_bytes instructions;
};

/* The size of the entry that starts at @head, length field included; 0 at the section's end. */
uint64_t cfi_entry_size(struct cursor head);

bool cfi_parse_entry(struct cfi_bytes bytes, bool in_eh_frame, struct cfi_entry *entry);
bool cfi_parse_cie(const struct cfi_entry *entry, struct cie *cie);
bool cfi_parse_fde(const struct cfi_entry *entry, const struct cie *cie, struct fde *fde);

/* Reads a pointer in a DW_EH_PE encoding, absolute or pc-relative. */
uint64_t cfi_read_pointer(struct cfi_bytes *bytes, uint8_t encoding);
