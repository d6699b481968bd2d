// SPDX-License-Identifier: BSD-2-Clause
#include "user/view/hottest.h"

#include <errno.h>

#include "base/text.h"
#include "base/util.h"

#define NAME_WIDTH 100

struct entry {
	const char *name;
	uint64_t self, total;
	size_t last_sample; /* plus one, so that recursion counts once */
};

static uint64_t add_up(const struct profile *profile, struct entry *by_name)
{
	uint64_t all = 0;

	for (size_t index = 0; index < profile_sample_count(profile); index++) {
		struct profile_sample sample = profile_sample(profile, index);

		all += sample.values[0];
		for (size_t depth = 0; depth < sample.depth; depth++) {
			const struct profile_location *location =
				&profile->locations.items[sample.locations[depth]];

			for (size_t nth = 0; nth < location->line_count; nth++) {
				uint32_t name = profile_frame_name(profile, location, nth);
				struct entry *entry = &by_name[name];

				entry->name = profile_string(profile, name);
				entry->self += !depth && !nth ? sample.values[0] : 0;
				entry->total +=
					entry->last_sample != index + 1 ? sample.values[0] : 0;
				entry->last_sample = index + 1;
			}
		}
	}
	return all;
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(b->self, a->self) ?: a->self ? strcmp(a->name, b->name) : 0;
}

int hottest_print(FILE *stream, const struct profile *profile, size_t limit)
{
	size_t count = interner_count(&profile->strings);
	AUTO_FREE struct entry *entries = calloc(count, sizeof(*entries));

	if (!entries)
		return -ENOMEM;

	uint64_t all = add_up(profile, entries);

	qsort(entries, count, sizeof(*entries), compare_entries);
	if (all)
		fprintf(stream, "%7s %7s  %s\n", "self", "total", "function");
	for (size_t i = 0; i < MIN(limit, count) && entries[i].self; i++) {
		char name[NAME_WIDTH + 1];
		size_t length = text_escape(name, sizeof(name), entries[i].name, TEXT_TERMINAL);

		fprintf(stream, "%6.1f%% %6.1f%%  %s%s\n", percent(entries[i].self, all),
			percent(entries[i].total, all), name,
			length < strlen(entries[i].name) ? "..." : "");
	}
	return 0;
}
