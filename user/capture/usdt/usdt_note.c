// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/usdt/usdt_note.h"

#include "base/cursor.h"
#include "base/util.h"

#define NT_STAPSDT 3

/* The programs with the most USDT probes have a few hundred KiB of notes. */
#define MAX_NOTES_SIZE (16 * MIB)

static bool to_offset(const struct elf_file *elf, uint64_t *address, uint32_t permission)
{
	const GElf_Phdr *segment = elf_file_segment_at(elf, *address);

	if (!segment || !(segment->p_flags & permission))
		return false;
	*address += segment->p_offset - segment->p_vaddr;
	return true;
}

static bool read_note(const struct elf_file *elf, struct cursor body, const char *provider,
		      const char *name, struct usdt_note *note)
{
	note->offset = cursor_u64(&body);
	cursor_u64(&body); /* a base, which only prelink made use of */
	note->semaphore = cursor_u64(&body);
	if (strcmp(cursor_string(&body), provider) != 0 || strcmp(cursor_string(&body), name) != 0)
		return false;
	note->arguments = cursor_string(&body);
	return !body.failed && to_offset(elf, &note->offset, PF_X) &&
	       (!note->semaphore || to_offset(elf, &note->semaphore, PF_W));
}

bool usdt_note_next(const struct elf_file *elf, const char *provider, const char *name,
		    struct usdt_note *note)
{
	Elf_Data *notes =
		elf_file_section_data(elf_file_section(elf, ".note.stapsdt"), MAX_NOTES_SIZE);
	GElf_Nhdr header;

	for (size_t owner, body;
	     notes && (note->next = gelf_getnote(notes, note->next, &header, &owner, &body));)
		if (header.n_type == NT_STAPSDT &&
		    read_note(elf, cursor_over((char *)notes->d_buf + body, header.n_descsz),
			      provider, name, note))
			return true;
	return false;
}

/* The register's place among the saved ones, or -1. */
static int x86_register(const char *name)
{
	static const char *const saved[] = { "15", "14", "13", "12", "bp", "bx", "11",
					     "10", "9",	 "8",  "ax", "cx", "dx", "si",
					     "di", "-",	 "-",  "-",  "-",  "sp" };
	const char *stem = name + (*name == 'r' || *name == 'e');

	for (size_t i = 0; i < ARRAY_SIZE(saved); i++) {
		size_t length = strlen(saved[i]);

		if (!strncmp(stem, saved[i], length) &&
		    (!stem[length] || !strcmp(stem + length, "d")))
			return (int)i;
	}
	return -1;
}

static int arm64_register(const char *name)
{
	char *end;
	long number = *name == 'x' || *name == 'w' ? strtol(name + 1, &end, 10) : -1;

	if (!strcmp(name, "sp"))
		return SAVED_SP;
	return number >= 0 && number < SAVED_SP && end > name + 1 && !*end ? (int)number : -1;
}

#define NAME "%7[a-z0-9]"

/* Each returns the length of the operand, or 0. A name is needed unless it is a constant. */
static int read_x86_operand(const char *text, struct probe_argument *argument, char name[8])
{
	char *rest;
	int length = 0;

	argument->form = *text == '$' ? ARGUMENT_CONSTANT :
			 *text == '%' ? ARGUMENT_REGISTER :
					ARGUMENT_MEMORY;
	argument->value = strtoll(text + (*text == '$'), &rest, 0);
	if (argument->form == ARGUMENT_CONSTANT)
		return rest > text + 1 ? (int)(rest - text) : 0;
	sscanf(rest, argument->form == ARGUMENT_MEMORY ? "(%%" NAME ")%n" : "%%" NAME "%n", name,
	       &length);
	return length ? (int)(rest - text) + length : 0;
}

static int read_arm64_operand(const char *text, struct probe_argument *argument, char name[8])
{
	char *rest;
	int length = 0;

	argument->value = strtoll(text, &rest, 0);
	if (rest > text)
		return (int)(rest - text);
	argument->form = *text == '[' ? ARGUMENT_MEMORY : ARGUMENT_REGISTER;
	sscanf(text, *text == '[' ? "[" NAME "%n" : NAME "%n", name, &length);
	if (!length || argument->form == ARGUMENT_REGISTER)
		return length;
	rest += length;
	if (*rest == ',')
		argument->value = strtoll(rest + strspn(rest, ", #"), &rest, 0);
	return *rest == ']' ? (int)(rest + 1 - text) : 0;
}

/* Returns what follows the argument, or NULL. */
static const char *parse_argument(const char *text, struct probe_argument *argument)
{
	const bool is_x86 = ABI_FRAME_RECORD_IS_TOP;
	char *operand, name[8] = "";
	uint64_t size = magnitude(strtol(text, &operand, 10));

	*argument = (struct probe_argument){ .size = size };
	if (*operand++ != '@' || (size != 4 && size != 8))
		return NULL;

	int length = (is_x86 ? read_x86_operand : read_arm64_operand)(operand, argument, name);
	int reg = argument->form == ARGUMENT_CONSTANT ?
			  0 :
			  (is_x86 ? x86_register : arm64_register)(name);

	argument->reg = reg;
	return length && reg >= 0 && strchr(" ", operand[length]) ? operand + length : NULL;
}

bool usdt_parse_arguments(const char *text, struct probe_argument *arguments, size_t count)
{
	for (size_t i = 0; text && i < count; i++)
		text = parse_argument(text, &arguments[i]);
	return text;
}
