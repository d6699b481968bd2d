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

/* A bare number from here up is a Unix time. As an age, it would be over thirty years. */
#define FIRST_UNIX_TIME 1000000000

/* Longer forms come first, because a shorter form would match the start of a longer one. */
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
	long zone; /* seconds east of UTC */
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

static int to_time(const struct reading *reading, int64_t *timestamp)
{
	struct tm parts = reading->parts;

	parts.tm_isdst = -1;

	int64_t seconds = reading->has_zone ? timegm(&parts) - reading->zone : mktime(&parts);

	if (seconds < 0 || seconds >= INT64_MAX / SECOND)
		return -ERANGE;
	*timestamp = MAX(seconds * SECOND + reading->fraction, 1);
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
static int place_in_day(struct reading *reading, int64_t pivot, int step, int64_t *timestamp)
{
	time_t seconds = pivot / SECOND + reading->zone;
	struct tm day;

	if (!(reading->has_zone ? gmtime_r : localtime_r)(&seconds, &day))
		return -ERANGE;
	reading->parts.tm_year = day.tm_year;
	reading->parts.tm_mon = day.tm_mon;
	reading->parts.tm_mday = day.tm_mday;

	int err = to_time(reading, timestamp);

	if (err || (step > 0 ? *timestamp >= pivot : *timestamp <= pivot))
		return err;
	reading->parts.tm_mday += step;
	return to_time(reading, timestamp);
}

int parse_time(const char *text, int64_t now, int64_t after, int64_t *timestamp)
{
	struct reading reading;
	uint64_t number;

	if (!parse_number(text, FIRST_UNIX_TIME, INT64_MAX / SECOND, &number)) {
		*timestamp = (int64_t)number * SECOND;
		return 0;
	}
	if (read_form(text, date_forms, &reading))
		return is_real_date(reading.parts) ? to_time(&reading, timestamp) : -EINVAL;
	if (read_form(text, clock_forms, &reading))
		return place_in_day(&reading, after ?: now, after ? 1 : -1, timestamp);

	int err = parse_duration(strcmp(text, "now") ? text : "0", &number);

	if (!err)
		*timestamp = MAX(now - (int64_t)number, 1);
	return err;
}
