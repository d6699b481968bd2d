// SPDX-License-Identifier: BSD-2-Clause
#include "base/parse.h"

#include <ctype.h>
#include <errno.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"

#define NSEC_PER_DAY (86400 * NSEC_PER_SEC)
#define MAX_DURATION (36525 * NSEC_PER_DAY)

/* No machine has this many CPUs, so a longer list is a typing mistake. */
#define MAX_IDS 65536

static int scan_number(const char **text, uint64_t min, uint64_t max, uint64_t *number)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return -EINVAL;
	errno = 0;
	*number = strtoull(*text, &end, 10);
	*text = end;
	return errno || *number < min || *number > max ? -ERANGE : 0;
}

int parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number)
{
	int err = scan_number(&text, min, max, number);

	return *text ? -EINVAL : err;
}

int parse_size(const char *text, uint64_t min, uint64_t max, uint64_t *size)
{
	static const char units[] = "KMG";
	int err = scan_number(&text, 0, max, size);

	if (err)
		return err;
	if (*text) {
		const char *unit = strchr(units, toupper((unsigned char)*text));

		if (!unit || text[1])
			return -EINVAL;
		if (__builtin_mul_overflow(*size, KIB << 10 * (unit - units), size))
			return -ERANGE;
	}
	return *size < min || *size > max ? -ERANGE : 0;
}

/* Returns the unit's length in nanoseconds, or 0. */
static uint64_t scan_unit(const char **text)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = {
		{ "ms", NSEC_PER_MSEC },      { "s", NSEC_PER_SEC }, { "m", 60 * NSEC_PER_SEC },
		{ "h", 3600 * NSEC_PER_SEC }, { "d", NSEC_PER_DAY },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (starts_with(*text, units[i].name)) {
			*text += strlen(units[i].name);
			return units[i].ns;
		}
	}
	return 0;
}

/* Reads one part, such as the "30m" of "1h30m". The unit is optional if the part stands @alone. */
static int scan_duration_part(const char **text, bool alone, uint64_t *ns)
{
	uint64_t whole;
	int err = scan_number(text, 0, UINT64_MAX, &whole);

	if (err)
		return err;

	const char *fraction = *text;

	if (**text == '.') {
		fraction = ++*text;
		*text += strspn(fraction, "0123456789");
		if (*text == fraction)
			return -EINVAL;
	}

	uint64_t unit = alone && !**text ? NSEC_PER_SEC : scan_unit(text);

	if (!unit)
		return -EINVAL;
	if (whole > MAX_DURATION / unit)
		return -ERANGE;
	for (*ns = whole * unit; isdigit((unsigned char)*fraction); fraction++) {
		unit /= 10;
		*ns += (*fraction - '0') * unit;
	}
	return 0;
}

int parse_duration(const char *text, uint64_t *ns)
{
	const char *start = text;

	*ns = 0;
	do {
		uint64_t part;
		int err = scan_duration_part(&text, text == start, &part);

		if (err)
			return err;
		*ns += part;
		if (*ns > MAX_DURATION)
			return -ERANGE;
	} while (*text);
	return 0;
}

static size_t id_position(const id_list *list, uint32_t id)
{
	return bisect(i, list->count, list->items[i] >= id);
}

bool id_list_has(const id_list *list, uint32_t id)
{
	size_t position = id_position(list, id);

	return position < list->count && list->items[position] == id;
}

static int add_range(id_list *list, uint64_t first, uint64_t last)
{
	for (uint64_t next = first; next <= last; next++) {
		uint32_t id = next;

		if (id_list_has(list, id))
			continue;
		if (list->count == MAX_IDS)
			return -ERANGE;
		if (vector_splice(list, id_position(list, id), 0, &id, 1))
			return -ENOMEM;
	}
	return 0;
}

int parse_id_list(const char *text, uint32_t min, uint32_t max, id_list *list)
{
	for (;; text++) {
		uint64_t first = 0;
		int err = scan_number(&text, min, max, &first);
		uint64_t last = first;

		if (!err && *text == '-') {
			text++;
			err = scan_number(&text, first, max, &last);
		}
		if (!err)
			err = add_range(list, first, last);
		if (err || *text != ',')
			return err ?: *text ? -EINVAL : 0;
	}
}

void string_list_free(string_list *list)
{
	vector_for_each(text, list)
		free((char *)*text);
	vector_deinit(list);
}
