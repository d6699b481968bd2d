// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/units.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "base/util.h"

enum dimension {
	SIZE,
	TIME
};

/* Ascending within each dimension. */
static const struct unit {
	enum dimension dimension;
	double factor;
	const char *names[3]; /* the first is the one that is shown */
} units[] = {
	{ SIZE, 0x1p0, { "B", "byte" } },
	{ SIZE, 0x1p10, { "kB", "kbyte", "kilobyte" } },
	{ SIZE, 0x1p20, { "MB", "mbyte", "megabyte" } },
	{ SIZE, 0x1p30, { "GB", "gbyte", "gigabyte" } },
	{ SIZE, 0x1p40, { "TB", "tbyte", "terabyte" } },
	{ SIZE, 0x1p50, { "PB", "pbyte", "petabyte" } },
	{ TIME, 1, { "ns", "nanosecond" } },
	{ TIME, 1e3, { "us", "microsecond", "μs" } },
	{ TIME, 1e6, { "ms", "millisecond" } },
	{ TIME, 1e9, { "s", "sec", "second" } },
	{ TIME, 3600e9, { "hrs", "hr", "hour" } },
};

static const char *const count_units[] = { "count", "millicount", "microcount", "nanocount" };

const char *unit_of_counts(int decimals)
{
	return count_units[decimals / 3];
}

int unit_decimals(const char *unit)
{
	for (size_t i = 0; i < ARRAY_SIZE(count_units); i++)
		if (!strcmp(unit, count_units[i]))
			return 3 * (int)i;
	return 0;
}

static bool is_count(const char *unit)
{
	return !strcmp(unit, unit_of_counts(unit_decimals(unit)));
}

int64_t power_of_ten(int exponent)
{
	int64_t power = 1;

	while (exponent--)
		power *= 10;
	return power;
}

static bool is_spelling(const char *text, const char *name)
{
	size_t length = strlen(name);

	return !strncasecmp(text, name, length) &&
	       (!text[length] || (length > 1 && !strcasecmp(text + length, "s")));
}

static const struct unit *find_unit(const char *text)
{
	for (const struct unit *unit = units; unit < units + ARRAY_SIZE(units); unit++)
		for (size_t i = 0; i < ARRAY_SIZE(unit->names) && unit->names[i]; i++)
			if (is_spelling(text, unit->names[i]))
				return unit;
	return NULL;
}

bool unit_is_known(const char *unit)
{
	return find_unit(unit);
}

double unit_ratio(const char *from, const char *to)
{
	const struct unit *a = find_unit(from), *b = find_unit(to);

	if (a && b && a->dimension == b->dimension)
		return a->factor / b->factor;
	if (is_count(from) && is_count(to))
		return (double)power_of_ten(unit_decimals(to)) /
		       (double)power_of_ten(unit_decimals(from));
	return !strcmp(from, to);
}

static const struct unit *unit_to_show(const struct unit *from, double amount, const char *to)
{
	const struct unit *unit = to ? find_unit(to) : from;

	if (!unit || unit->dimension != from->dimension)
		return find_unit(from->dimension == TIME ? "s" : "B");
	while (!to && unit + 1 < units + ARRAY_SIZE(units) &&
	       unit[1].dimension == from->dimension && unit[1].factor <= amount)
		unit++;
	return unit;
}

int scale_value(int64_t *value, double ratio)
{
	if (ratio == 1)
		return 0;

	double scaled = round((double)*value * ratio);

	if (fabs(scaled) >= 0x1p63)
		return -EOVERFLOW;
	*value = (int64_t)scaled;
	return 0;
}

char *format_decimal(char text[QUANTITY_SIZE], int64_t value, int decimals)
{
	uint64_t one = power_of_ten(decimals), fraction = magnitude(value) % one;
	int length = sprintf(text, "%s%" PRIu64, value < 0 ? "-" : "", magnitude(value) / one);

	if (fraction)
		text[length++] = '.';
	for (; fraction; fraction %= one) {
		fraction *= 10;
		text[length++] = (char)('0' + fraction / one);
	}
	text[length] = '\0';
	return text;
}

char *format_quantity(char text[QUANTITY_SIZE], int64_t value, const char *from, const char *to)
{
	const struct unit *given = find_unit(from);

	if (!given)
		return format_decimal(text, value, unit_decimals(from));

	const struct unit *shown =
		unit_to_show(given, (double)magnitude(value) * given->factor, to);
	size_t length = snprintf(text, QUANTITY_SIZE, "%.2f",
				 (double)value * given->factor / shown->factor);

	if (ends_with(text, ".00"))
		text[length -= strlen(".00")] = '\0';
	if (!strcmp(text, "0") || !strcmp(text, "-0"))
		snprintf(text, QUANTITY_SIZE, "0");
	else
		snprintf(text + length, QUANTITY_SIZE - length, "%s", shown->names[0]);
	return text;
}
