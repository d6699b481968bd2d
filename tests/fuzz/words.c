// SPDX-License-Identifier: BSD-2-Clause
/* Every parser of one word, on the same word. */
#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "base/time_parse.h"
#include "tests/fuzz/fuzz.h"
#include "user/agent/file_pattern.h"
#include "user/agent/http/http_address.h"
#include "user/capture/config/event_names.h"
#include "user/process/cgroup_path.h"
#include "user/profile/format/sheet_number.h"
#include "user/profile/tag_test.h"
#include "user/trace/names.h"

#define NOW (INT64_C(1800000000) * (int64_t)NSEC_PER_SEC)

static void try_numbers(const char *word)
{
	AUTO_VECTOR id_list ids = {};
	uint64_t number, other;

	if (!parse_number(word, 0, UINT64_MAX, &number)) {
		check(number == strtoull(word, NULL, 10));
		check(!parse_size(word, 0, UINT64_MAX, &other) && other == number);
	}
	if (!parse_size(word, KIB, MIB * MIB, &number))
		check(number >= KIB && number <= MIB * MIB);
	if (!parse_sheet_number(word, UINT32_MAX, &number))
		check(number <= UINT32_MAX);
	if (!parse_id_list(word, 1, 1000, &ids))
		vector_for_each(id, &ids)
			check(*id <= 1000 && *id > (id == ids.items ? 0 : id[-1]));
}

static void try_times(const char *word)
{
	uint64_t duration;
	int64_t moment;

	if (!parse_duration(word, &duration))
		check(duration <= NSEC_PER_SEC * 86400 * 366 * 100);
	if (!parse_time(word, NOW, 0, &moment))
		check(moment > 0);
	if (!parse_time(word, NOW, NOW / 2, &moment))
		check(moment > 0);
}

/* Pruning removes what matches, so a pattern has to know its own names. */
static void try_pattern(const char *word)
{
	struct window_name window = { 1234, NOW / NSEC_PER_SEC }, found;
	char path[FILE_PATTERN_PATH_SIZE];
	struct file_pattern pattern;

	if (file_pattern_parse(&pattern, "--output", word, "host"))
		return;
	file_pattern_match(&pattern, word, &found);
	file_pattern_expand(&pattern, window, path);
	check(file_pattern_match(&pattern, base_name(path), &found));
	check(found.sequence == (pattern.has_sequence ? window.sequence : 0));
	check(found.time == (pattern.has_time ? window.time : 0));
}

static void try_address(const char *word)
{
	char first[HTTP_ADDRESS_SIZE], second[HTTP_ADDRESS_SIZE];
	union http_address address;

	if (http_address_parse(word, &address))
		return;
	http_address_format(&address, first);
	check(!http_address_parse(first, &address) && http_host_is_literal(first));
	http_address_format(&address, second);
	check(!strcmp(first, second));
}

static void try_escapes(const char *word)
{
	size_t size = TEXT_ESCAPED_SIZE(strlen(word));
	AUTO_FREE char *all = malloc(size);
	char start[8];

	check(all);
	text_escape(all, size, word, TEXT_DATA);
	check(is_utf8(all) && is_utf8(word) == !strcmp(all, word));
	text_escape(all, size, word, TEXT_FOLDED);
	check(is_printable(all) && !strpbrk(all, ";\n"));
	text_escape(start, sizeof(start), word, TEXT_FOLDED);
	check(is_printable(start) && starts_with(all, start));
}

static void try_path(const char *word)
{
	AUTO_FREE char *once = tidy_path(copy_text(cursor_over(word, strlen(word))));
	AUTO_FREE char *twice = tidy_path(copy_text(cursor_over(once, strlen(once))));
	struct cgroup_owner owner;

	check(!strcmp(once, twice) && (*once != '/' || !strstr(once, "/../")));
	cgroup_path_owner(word, &owner);
	check(strstr(word, owner.container_id) && !strchr(owner.container_id, '/'));
	check(!owner.pod_uid[strspn(owner.pod_uid, "0123456789abcdef-")]);
}

static void try_selectors(const char *word)
{
	CLEANUP(tag_test_deinit) struct tag_test test;
	char error[PATTERN_ERROR_SIZE];
	AUTO_FREE char *name = NULL;
	const char *colon = names_separator(word);

	check(tag_test_init(&test, word, error) != -ENOMEM);
	check(!colon || *colon == ':');
	check(names_cold_stem(word) <= strlen(word));
	names_is_library(word, "m");
	check(names_match("ns::*", word, &name) >= 0);
}

static void try_event(const char *word)
{
	struct named_event event, again;

	if (event_find(word, &event))
		check(event_find(event.name, &again) && again.type == event.type &&
		      again.config == event.config);
}

FUZZ(words)
{
	AUTO_FREE char *word = copy_text(input);

	try_numbers(word);
	try_times(word);
	try_pattern(word);
	try_address(word);
	try_escapes(word);
	try_path(word);
	try_selectors(word);
	try_event(word);
}
