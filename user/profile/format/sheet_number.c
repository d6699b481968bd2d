// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/format/sheet_number.h"

#include <string.h>

#include "base/parse.h"
#include "base/util.h"

#define DIGITS	   "0123456789"
#define MAX_DIGITS 40

/*
 * A spreadsheet keeps 15 digits, and omits trailing zeros. But it may save a number of more than 11
 * digits as it displays it, with only 6. Such a number must therefore have 12 digits to be trusted.
 */
#define SHOWN_WHOLE   11
#define ENOUGH_DIGITS 12

int parse_sheet_number(const char *text, uint64_t max, uint64_t *number)
{
	text += strspn(text, " ");

	size_t whole = strspn(text, DIGITS);
	const char *fraction = text + whole + (text[whole] == '.' || text[whole] == ',');
	size_t places = strspn(fraction, DIGITS);
	const char *rest = fraction + places;
	uint64_t exponent = 0;

	if (*rest == 'e' || *rest == 'E') {
		if (parse_number(rest + 1 + (rest[1] == '+'), 0, MAX_DIGITS, &exponent))
			return -EINVAL;
	} else if (rest[strspn(rest, " ")] || (places == 3 && whole <= 3)) {
		return -EINVAL; /* 1.000 is one or a thousand */
	}
	if (!whole || whole + MAX(places, exponent) > MAX_DIGITS)
		return -EINVAL;
	if (places > exponent && strspn(fraction + exponent, "0") < places - exponent)
		return -EINVAL;
	if (places < exponent && whole + exponent > SHOWN_WHOLE && whole + places < ENOUGH_DIGITS)
		return -EDOM;

	char digits[MAX_DIGITS + 1] = "";

	memset(digits, '0', whole + exponent);
	memcpy(digits, text, whole);
	memcpy(digits + whole, fraction, MIN(places, exponent));
	return parse_number(digits, 0, max, number);
}
