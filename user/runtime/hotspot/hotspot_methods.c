// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/hotspot/hotspot_methods.h"

#include "base/text.h"
#include "base/util.h"

/* With its NUL. A class's and a method's name share one text. */
#define MAX_SYMBOL (MAX_SOURCE_TEXT / 2)

#define HAS_LINE_TABLE 1

/* A class file has no room for more. */
#define MAX_LINE_ENTRIES UINT16_MAX

/* What a Java backtrace says in place of the file. */
#define NO_FILE "Unknown Source"

/* The code unit that the three bytes at @text stand for, or 0. */
static uint32_t read_surrogate(const char *text)
{
	if ((uint8_t)text[0] != 0xed || !text[1] || !text[2])
		return 0;
	return 0xd000 | (text[1] & 0x3f) << 6 | (text[2] & 0x3f);
}

void hotspot_tidy_text(char *text)
{
	char *to = text;

	while (*text) {
		uint32_t high = read_surrogate(text);
		uint32_t pair = high ? text_join_surrogates(high, read_surrogate(text + 3)) : 0;

		if (pair) {
			to += text_encode(pair, to);
			text += 6;
		} else {
			*to++ = *text++;
		}
	}
	*to = '\0';
}

/* If @text ends with @mark and some @digits, this cuts it after @kept bytes of that mark. */
static void cut_number(char *text, const char *mark, const char *digits, size_t kept)
{
	for (char *found = text; (found = strstr(found, mark)); found++) {
		const char *number = found + strlen(mark);

		if (*number && !number[strspn(number, digits)]) {
			found[kept] = '\0';
			return;
		}
	}
}

void hotspot_tidy_class_name(char *name)
{
	cut_number(name, "+0x", "0123456789abcdef", 0);
	cut_number(name, "$$Lambda$", "0123456789", strlen("$$Lambda"));
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
}

/* Returns false, and leaves @text empty, if the Symbol cannot be read. */
static bool read_symbol(struct hotspot_reader reader, uint64_t symbol, char text[MAX_SYMBOL])
{
	size_t length = MIN(hotspot_read(reader, symbol, SYMBOL_LENGTH), MAX_SYMBOL - 1);

	runtime_read(reader.memory, text, length, symbol + reader.jvm->fields[SYMBOL_TEXT].offset);
	text[length] = '\0';
	hotspot_tidy_text(text);
	return *text;
}

static void read_file(struct hotspot_reader reader, struct hotspot_method method, char *file)
{
	uint64_t index = hotspot_read(reader, method.pool, POOL_FILE_INDEX) ?:
				 hotspot_read(reader, method.class, CLASS_FILE_INDEX);

	if (!index || !read_symbol(reader, hotspot_pool_symbol(reader, method.pool, index), file))
		stpcpy(file, NO_FILE);
}

/*
 * The table follows the bytecode. Each entry moves the index and the line on, by the upper 5 and
 * the lower 3 bits of one byte, or by two numbers after a 0xff. The entries can be in any order.
 */
static void read_lines(struct hotspot_reader reader, uint64_t const_method, int32_t wanted,
		       struct language_frame *function)
{
	struct hotspot_stream table = { reader, const_method + reader.jvm->const_method_size +
							hotspot_read(reader, const_method,
								     CONST_METHOD_CODE_SIZE) };
	int64_t index = 0, line = 0, best = -1;
	uint8_t step;

	for (int i = 0; i < MAX_LINE_ENTRIES && (step = stream_byte(&table)); i++) {
		index += step == 0xff ? stream_signed(&table) : step >> 3;
		line += step == 0xff ? stream_signed(&table) : step & 7;
		if (!i)
			function->first_line = line;
		if (index <= wanted && (index > best || (index == best && best != wanted))) {
			best = index;
			function->line = line;
		}
	}
}

bool hotspot_describe(struct hotspot_reader reader, uint64_t method, int32_t index,
		      struct language_frame *function)
{
	uint64_t const_method = hotspot_read(reader, method, METHOD_CONST_METHOD);
	struct hotspot_method found = hotspot_read_method(reader, const_method);

	function->line = function->first_line = 0;
	if (!read_symbol(reader, found.class_name, function->name))
		return false;
	hotspot_tidy_class_name(function->name);

	char *dot = strchr(function->name, '\0');

	*dot = '.';
	read_file(reader, found, function->file);
	if (hotspot_read(reader, const_method, CONST_METHOD_FLAGS) & HAS_LINE_TABLE)
		read_lines(reader, const_method, MAX(index, 0), function);
	return read_symbol(reader, found.name, dot + 1);
}

static const char *primitive_name(char letter)
{
	static const char letters[] = "ZBCSIJFD";
	static const char *const names[] = { "boolean", "byte", "char",	 "short",
					     "int",	"long", "float", "double" };
	const char *found = letter ? strchr(letters, letter) : NULL;

	return found ? names[found - letters] : "";
}

/* An array's name has a bracket for each dimension, and then a letter, or "Lname;". */
bool hotspot_describe_class(struct hotspot_reader reader, uint64_t class,
			    struct language_frame *frame)
{
	char symbol[MAX_SYMBOL];

	read_symbol(reader, hotspot_read(reader, class, CLASS_NAME), symbol);

	size_t dimensions = strspn(symbol, "[");
	bool is_primitive = dimensions && symbol[dimensions] != 'L';
	char *element = symbol + dimensions + (dimensions && !is_primitive);

	if (dimensions > MAX_SYMBOL / 2)
		return false;
	element[strcspn(element, ";")] = '\0';
	hotspot_tidy_class_name(element);

	char *end = stpcpy(frame->name, is_primitive ? primitive_name(*element) : element);

	frame->line = frame->first_line = 0;
	*frame->file = '\0';
	while (end > frame->name && dimensions--)
		end = stpcpy(end, "[]");
	return *frame->name;
}
