// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/filter.h"

#include "base/log.h"
#include "base/util.h"
#include "user/profile/merge.h"

enum {
	FOCUSED = 1,
	IGNORED = 2
};

struct run {
	struct sample_filter *filter;
	uint8_t *matches; /* by location */
	uint8_t all_matches;
	bool tags_matched;
};

static int compile_all(const char *flag, const string_list *texts, pattern_list *patterns)
{
	char error[PATTERN_ERROR_SIZE];

	vector_for_each(text, texts) {
		struct pattern *pattern;
		int err = vector_reserve(patterns, 1) ?:
				  pattern_compile(*text, false, &pattern, error);

		if (err)
			return err == -EINVAL ? log_error(err, "%s '%s': %s", flag, *text, error) :
						err;
		patterns->items[patterns->count++] = pattern;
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

	return err ?: compile_all("--ignore", &options->ignore, &filter->ignore);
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
	vector_for_each(test, &filter->tags)
		tag_test_deinit(test);
	vector_deinit(&filter->tags);
}

/* By the name or the source file of any of its functions, or by its mapping's file. */
static int location_matches(const pattern_list *patterns, const struct profile *profile,
			    const struct profile_location *location)
{
	int result = 0;

	vector_for_each(pattern, patterns) {
		for (size_t i = 0; !result && i < location->line_count; i++) {
			const struct profile_function *function = profile_function(
				profile, profile_line(profile, location, i)->function);

			result = pattern_matches(*pattern, profile, function->name);
			result = result ?: pattern_matches(*pattern, profile, function->file);
		}
		if (!result && location->mapping != PROFILE_NO_MAPPING)
			result = pattern_matches(*pattern, profile,
						 profile->mappings.items[location->mapping].file);
	}
	return result;
}

static int match_locations(struct run *run, const struct profile *profile)
{
	for (size_t i = 0; i < profile->locations.count; i++) {
		const struct profile_location *location = &profile->locations.items[i];
		int focused = location_matches(&run->filter->focus, profile, location);
		int ignored = location_matches(&run->filter->ignore, profile, location);

		if (focused < 0 || ignored < 0)
			return MIN(focused, ignored);
		run->matches[i] = (focused ? FOCUSED : 0) | (ignored ? IGNORED : 0);
		run->all_matches |= run->matches[i];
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

	vector_for_each(test, &run->filter->tags) {
		int result = key_holds(run->filter, test->key, profile, draft);

		if (result <= 0)
			return result;
	}
	run->tags_matched = true;
	vector_for_each(location, &draft->locations)
		matches |= run->matches[*location];
	return matches == FOCUSED;
}

int sample_filter_apply(struct sample_filter *filter, struct profile **profile)
{
	if (!filter->focus.count && !filter->ignore.count && !filter->tags.count)
		return 0;

	AUTO_FREE uint8_t *matches = malloc((*profile)->locations.count + 1);
	struct run run = { .filter = filter, .matches = matches };
	int err = matches ? match_locations(&run, *profile) : -ENOMEM;

	err = err ?: profile_rewrite(profile, choose, &run);
	if (err)
		return err == -E2BIG ?
			       log_error(err, "a pattern backtracks too much; simplify it") :
			       err;
	if (filter->focus.count && !(run.all_matches & FOCUSED))
		log_warning("--focus matches no frame");
	if (filter->ignore.count && !(run.all_matches & IGNORED))
		log_warning("--ignore matches no frame");
	if (filter->tags.count && !run.tags_matched)
		log_warning("--tag matches no sample");
	return 0;
}
