// SPDX-License-Identifier: BSD-2-Clause
#include "base/time_parse.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/util.h"

#define SECOND ((int64_t)NSEC_PER_SEC)

/* As an age, this many seconds would be over thirty years. */
#define FIRST_UNIX_TIME 1000000000

/* Longer forms come first, since the others are how they start. */
static const char *const date_forms[] = {
	"%Y-%m-%dT%H:%M:%S",
	"%Y-%m-%d %H:%M:%S",
	"%Y-%m-%dT%H:%M",
	"%Y-%m-%d %H:%M",
	"%Y-%m-%d",
	"%Y%m%dT%H%M%S",
	NULL,
};
static const char *const clock_forms[] = { "%H:%M:%S", "%H:%M", NULL };

struct reading {
	struct tm parts;
	int64_t fraction;
	bool has_zone;
	long zone; /* seconds east */
};

static bool read_ending(const char *at, struct reading *reading)
{
	struct tm zone = {};

	if (*at == '.' && isdigit((uint8_t)at[1]))
		for (int64_t worth = SECOND / 10; isdigit((uint8_t) * ++at); worth /= 10)
			reading->fraction += (*at - '0') * worth;
	if (!*at)
		return true;
	at = !strcmp(at, " UTC") ? "" : strptime(at, "%z", &zone);
	reading->has_zone = true;
	reading->zone = zone.tm_gmtoff;
	return at && !*at;
}

static bool read_form(const char *text, const char *const *forms, struct reading *reading)
{
	for (; *forms; forms++) {
		*reading = (struct reading){};

		const char *rest = strptime(text, *forms, &reading->parts);

		if (rest)
			return read_ending(rest, reading);
	}
	return false;
}

static int to_time(const struct reading *reading, int64_t *moment)
{
	struct tm parts = reading->parts;

	parts.tm_isdst = -1;

	int64_t seconds = reading->has_zone ? timegm(&parts) - reading->zone : mktime(&parts);

	if (seconds < 0 || seconds >= INT64_MAX / SECOND)
		return -ERANGE;
	*moment = MAX(seconds * SECOND + reading->fraction, 1);
	return 0;
}

static bool is_real_date(struct tm parts)
{
	struct tm day = { .tm_year = parts.tm_year,
			  .tm_mon = parts.tm_mon,
			  .tm_mday = parts.tm_mday };

	timegm(&day);
	return day.tm_mon == parts.tm_mon;
}

/* Tries the day of @pivot, and then the next one in the direction @step. */
static int place_in_day(struct reading *reading, int64_t pivot, int step, int64_t *moment)
{
	time_t seconds = pivot / SECOND + reading->zone;
	struct tm day;

	if (!(reading->has_zone ? gmtime_r : localtime_r)(&seconds, &day))
		return -ERANGE;
	reading->parts.tm_year = day.tm_year;
	reading->parts.tm_mon = day.tm_mon;
	reading->parts.tm_mday = day.tm_mday;

	int err = to_time(reading, moment);

	if (err || (step > 0 ? *moment >= pivot : *moment <= pivot))
		return err;
	reading->parts.tm_mday += step;
	return to_time(reading, moment);
}

int parse_time(const char *text, int64_t now, int64_t after, int64_t *moment)
{
	struct reading reading;
	uint64_t number;

	if (!parse_number(text, FIRST_UNIX_TIME, INT64_MAX / SECOND, &number)) {
		*moment = (int64_t)number * SECOND;
		return 0;
	}
	if (read_form(text, date_forms, &reading))
		return is_real_date(reading.parts) ? to_time(&reading, moment) : -EINVAL;
	if (read_form(text, clock_forms, &reading))
		return place_in_day(&reading, after ?: now, after ? 1 : -1, moment);

	int err = parse_duration(strcmp(text, "now") ? text : "0", &number);

	if (!err)
		*moment = MAX(now - (int64_t)number, 1);
	return err;
}
