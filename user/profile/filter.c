// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/filter.h"

#include "base/log.h"
#include "base/util.h"
#include "user/profile/merge.h"

enum {
	FOCUSED = 1,
	IGNORED = 2,
	HIDDEN = 4, /* some line of it */
	SHOWN = 8,
	EMPTIED = 16,
};

struct run {
	struct sample_filter *filter;
	uint8_t *matches; /* by location */
	uint8_t all_matches;
	bool tags_matched;
};

int filter_compile(const char *flag, const char *text, struct pattern **pattern)
{
	char error[PATTERN_ERROR_SIZE];
	int err = pattern_compile(text, false, pattern, error);

	return err == -EINVAL ? log_error(err, "%s '%s': %s", flag, text, error) : err;
}

static int compile_all(const char *flag, const string_list *texts, pattern_list *patterns)
{
	vector_for_each(text, texts) {
		int err = vector_reserve(patterns, 1) ?:
				  filter_compile(flag, *text, &patterns->items[patterns->count]);

		if (err)
			return err;
		patterns->count++;
	}
	return 0;
}

int sample_filter_init(struct sample_filter *filter, const struct filter_options *options)
{
	char error[PATTERN_ERROR_SIZE];

	*filter = (struct sample_filter){};
	vector_for_each(text, &options->tags) {
		int err = vector_reserve(&filter->tags, 1);

		err = err ?: tag_test_init(&filter->tags.items[filter->tags.count++], *text, error);
		if (err)
			return err == -EINVAL ? log_error(err, "--tag '%s': %s", *text, error) :
						err;
	}

	int err = compile_all("--focus", &options->focus, &filter->focus);

	err = err ?: compile_all("--ignore", &options->ignore, &filter->ignore);
	err = err ?: compile_all("--hide", &options->hide, &filter->hide);
	return err ?: compile_all("--show", &options->show, &filter->show);
}

static void destroy_all(pattern_list *patterns)
{
	vector_for_each(pattern, patterns)
		pattern_destroy(*pattern);
	vector_deinit(patterns);
}

void sample_filter_deinit(struct sample_filter *filter)
{
	destroy_all(&filter->focus);
	destroy_all(&filter->ignore);
	destroy_all(&filter->hide);
	destroy_all(&filter->show);
	vector_for_each(test, &filter->tags)
		tag_test_deinit(test);
	vector_deinit(&filter->tags);
}

/* By the name or the source file of its @nth function, if it has one, or by its mapping's file. */
static int line_matches(const pattern_list *patterns, const struct profile *profile,
			const struct profile_location *location, size_t nth)
{
	int result = 0;

	vector_for_each(pattern, patterns) {
		if (nth < location->line_count) {
			const struct profile_function *function = profile_function(
				profile, profile_line(profile, location, nth)->function);

			result = result ?: pattern_matches(*pattern, profile, function->name);
			result = result ?: pattern_matches(*pattern, profile, function->file);
		}
		if (!result && location->mapping != PROFILE_NO_MAPPING)
			result = pattern_matches(*pattern, profile,
						 profile->mappings.items[location->mapping].file);
	}
	return result;
}

/* Returns what matches the location. It also takes out the lines that are not to be seen. */
static int match_location(const struct sample_filter *filter, struct profile *profile,
			  struct profile_location *location)
{
	const pattern_list *lists[] = { &filter->focus, &filter->ignore, &filter->hide,
					&filter->show };
	struct profile_line *lines = profile->lines.items;
	uint32_t kept = 0;
	int all = 0;
	bool is_seen = false;

	for (size_t nth = 0; nth < MAX(location->line_count, 1); nth++) {
		int matches = 0;

		for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
			int result = line_matches(lists[i], profile, location, nth);

			if (result < 0)
				return result;
			matches |= result << i;
		}
		all |= matches;
		if (matches & HIDDEN || (filter->show.count && !(matches & SHOWN)))
			continue;
		is_seen = true;
		if (location->line_count)
			lines[location->first_line + kept++] = lines[location->first_line + nth];
	}
	location->line_count = kept;
	return all | (is_seen ? 0 : EMPTIED);
}

static int match_locations(struct run *run, struct profile *profile)
{
	for (size_t i = 0; i < profile->locations.count; i++) {
		int matches = match_location(run->filter, profile, &profile->locations.items[i]);

		if (matches < 0)
			return matches;
		run->matches[i] = matches;
		run->all_matches |= matches;
	}
	return 0;
}

static int key_holds(struct sample_filter *filter, const char *key, const struct profile *profile,
		     const struct sample_draft *draft)
{
	int result = 0;

	vector_for_each(test, &filter->tags)
		for (size_t i = 0; !result && !strcmp(test->key, key) && i < draft->labels.count;
		     i++)
			result = tag_test_matches(test, profile, &draft->labels.items[i]);
	return result;
}

static int choose(void *context, const struct profile *profile, struct sample_draft *draft)
{
	struct run *run = context;
	uint8_t matches = run->filter->focus.count ? 0 : FOCUSED;
	size_t kept = 0;

	vector_for_each(test, &run->filter->tags) {
		int result = key_holds(run->filter, test->key, profile, draft);

		if (result <= 0)
			return result;
	}
	run->tags_matched = true;
	vector_for_each(location, &draft->locations) {
		matches |= run->matches[*location];
		if (!(run->matches[*location] & EMPTIED))
			draft->locations.items[kept++] = *location;
	}
	draft->locations.count = kept;
	return (matches & (FOCUSED | IGNORED)) == FOCUSED && (kept || !(matches & EMPTIED));
}

static void warn_of_idle_options(const struct run *run)
{
	const struct sample_filter *filter = run->filter;

	if (filter->focus.count && !(run->all_matches & FOCUSED))
		log_warning("--focus matches no frame");
	if (filter->ignore.count && !(run->all_matches & IGNORED))
		log_warning("--ignore matches no frame");
	if (filter->hide.count && !(run->all_matches & HIDDEN))
		log_warning("--hide matches no frame");
	if (filter->show.count && !(run->all_matches & SHOWN))
		log_warning("--show matches no frame");
	if (filter->tags.count && !run->tags_matched)
		log_warning("--tag matches no sample");
}

int sample_filter_apply(struct sample_filter *filter, struct profile **profile)
{
	if (!filter->focus.count && !filter->ignore.count && !filter->tags.count &&
	    !filter->hide.count && !filter->show.count)
		return 0;

	AUTO_FREE uint8_t *matches = malloc((*profile)->locations.count + 1);
	struct run run = { .filter = filter, .matches = matches };
	int err = matches ? match_locations(&run, *profile) : -ENOMEM;

	err = err ?: profile_rewrite(profile, choose, &run);
	if (err)
		return err == -E2BIG ?
			       log_error(err, "a pattern backtracks too much; simplify it") :
			       err;
	if (!filter->is_quiet)
		warn_of_idle_options(&run);
	return 0;
}
