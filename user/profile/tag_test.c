// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/tag_test.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "base/util.h"
#include "user/profile/units.h"

struct bound {
	long double value; /* which holds any int64_t exactly */
	char unit[16];
};

/*
 * One of the comma-separated values. It is a pattern for text, and may also be a range of numbers.
 */
struct tag_choice {
	struct pattern *pattern;
	bool is_range;
	struct bound low, high;
};

/* Steps over "12" or "4kb", if that is what *@text starts with. */
static bool read_bound(const char **text, struct bound *bound)
{
	char *end;
	size_t length = 0;

	if (!isdigit((uint8_t)(*text)[**text == '-' || **text == '+']))
		return false;
	bound->value = strtoll(*text, &end, 10);
	while (isalpha((uint8_t)*end) && length + 1 < sizeof(bound->unit))
		bound->unit[length++] = *end++;
	*text = end;
	return true;
}

/* "N", "N:", ":N" or "N:M". */
static bool read_range(const char *text, struct tag_choice *choice)
{
	choice->low.value = -INFINITY;
	choice->high.value = INFINITY;

	bool has_low = read_bound(&text, &choice->low);

	if (*text != ':') {
		choice->high = choice->low;
		return has_low && !*text;
	}
	text++;
	return (read_bound(&text, &choice->high) || has_low) && !*text;
}

/* The length of the first choice. A comma that is escaped or in brackets is the pattern's own. */
static size_t choice_length(const char *text)
{
	size_t length = 0;

	for (int depth = 0; text[length] && (text[length] != ',' || depth > 0); length++) {
		if (text[length] == '\\' && text[length + 1])
			length++;
		else
			depth += !!strchr("([{", text[length]) - !!strchr(")]}", text[length]);
	}
	return length;
}

static int add_choice(struct tag_test *test, const char *start, size_t length,
		      char error[PATTERN_ERROR_SIZE])
{
	AUTO_FREE char *text = strndup(start, length);
	struct tag_choice choice = {};

	if (!text || vector_reserve(&test->choices, 1))
		return -ENOMEM;
	choice.is_range = read_range(text, &choice);

	/* A sign would be a quantifier with nothing to repeat. */
	int err = pattern_compile(text + (choice.is_range && *text == '+'), false, &choice.pattern,
				  error);

	return err ?: vector_push(&test->choices, choice);
}

int tag_test_init(struct tag_test *test, const char *text, char error[PATTERN_ERROR_SIZE])
{
	const char *at = strchr(text, '=');

	*test = (struct tag_test){};
	if (!at || at == text) {
		snprintf(error, PATTERN_ERROR_SIZE, "it is not KEY=PATTERN");
		return -EINVAL;
	}
	test->key = strndup(text, at - text);

	int err = test->key ? 0 : -ENOMEM;

	for (size_t length; !err && *at++; at += length) {
		length = choice_length(at);
		err = add_choice(test, at, length, error);
	}
	return err;
}

void tag_test_deinit(struct tag_test *test)
{
	vector_for_each(choice, &test->choices)
		pattern_destroy(choice->pattern);
	vector_deinit(&test->choices);
	free(TAKE(test->key));
}

/* NaN, which is in no range, if the bound is in a unit that the label's cannot be turned into. */
static long double bound_in(const struct bound *bound, const char *unit)
{
	double up = unit_ratio(bound->unit, unit);

	if (!*bound->unit)
		return bound->value;
	if (!up)
		return NAN;
	return up >= 1 ? bound->value * up : bound->value / unit_ratio(unit, bound->unit);
}

/* pprof's rule for a number that has no unit. */
static const char *unit_of(const struct profile *profile, const struct profile_label *label)
{
	const char *key = profile_string(profile, label->key);

	if (label->unit)
		return profile_string(profile, label->unit);
	return !strcmp(key, "request") || !strcmp(key, "alignment") ? "bytes" : key;
}

static int choice_matches(struct tag_choice *choice, const struct profile *profile,
			  const struct profile_label *label)
{
	if (label->text)
		return pattern_matches(choice->pattern, profile, label->text);
	if (choice->is_range) {
		const char *unit = unit_of(profile, label);

		return label->number >= bound_in(&choice->low, unit) &&
		       label->number <= bound_in(&choice->high, unit);
	}

	char digits[QUANTITY_SIZE];

	return pattern_matches_text(choice->pattern, digits,
				    sprintf(digits, "%" PRId64, label->number));
}

int tag_test_matches(struct tag_test *test, const struct profile *profile,
		     const struct profile_label *label)
{
	int result = 0;

	if (strcmp(profile_string(profile, label->key), test->key) != 0)
		return 0;
	vector_for_each(choice, &test->choices)
		result = result ?: choice_matches(choice, profile, label);
	return result;
}
