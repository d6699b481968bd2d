// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/pattern.h"

#include <errno.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/util.h"

/* A pattern can come from a file, and can backtrack for ever. Real ones stay far below these. */
#define MAX_STEPS    1000000
#define MAX_HEAP_KIB 65536

enum verdict {
	UNSEEN,
	DIFFERS,
	MATCHES
};

struct pattern {
	pcre2_code *code;
	pcre2_match_context *limits;
	pcre2_match_data *match;
	VECTOR(uint8_t) verdicts; /* by string */
};

int pattern_compile(const char *text, bool whole, struct pattern **pattern,
		    char error[PATTERN_ERROR_SIZE])
{
	uint32_t options = PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C |
			   (whole ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0);
	PCRE2_SIZE offset;
	int cause;
	pcre2_code *code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, options, &cause,
					 &offset, NULL);

	if (!code && cause == PCRE2_ERROR_HEAP_FAILED)
		return -ENOMEM;
	if (!code) {
		char message[PATTERN_ERROR_SIZE - 32];

		pcre2_get_error_message(cause, (PCRE2_UCHAR *)message, sizeof(message));
		snprintf(error, PATTERN_ERROR_SIZE, "%s at offset %zu", message, offset);
		return -EINVAL;
	}

	struct pattern *new = calloc(1, sizeof(*new));

	if (!new) {
		pcre2_code_free(code);
		return -ENOMEM;
	}
	new->code = code;
	new->limits = pcre2_match_context_create(NULL);
	new->match = pcre2_match_data_create(1, NULL);
	if (!new->limits || !new->match) {
		pattern_destroy(new);
		return -ENOMEM;
	}
	pcre2_set_match_limit(new->limits, MAX_STEPS);
	pcre2_set_heap_limit(new->limits, MAX_HEAP_KIB);
	*pattern = new;
	return 0;
}

void pattern_destroy(struct pattern *pattern)
{
	if (!pattern)
		return;
	pcre2_code_free(pattern->code);
	pcre2_match_context_free(pattern->limits);
	pcre2_match_data_free(pattern->match);
	vector_deinit(&pattern->verdicts);
	free(pattern);
}

int pattern_matches_text(struct pattern *pattern, const char *text, size_t length)
{
	int result = pcre2_match(pattern->code, (PCRE2_SPTR)text, length, 0, 0, pattern->match,
				 pattern->limits);

	if (result >= PCRE2_ERROR_NOMATCH)
		return result >= 0;
	return result == PCRE2_ERROR_NOMEMORY ? -ENOMEM : -E2BIG;
}

int pattern_matches(struct pattern *pattern, const struct profile *profile, uint32_t string)
{
	if (vector_extend(&pattern->verdicts, (size_t)string + 1))
		return -ENOMEM;
	if (pattern->verdicts.items[string] == UNSEEN) {
		const char *text = profile_string(profile, string);
		int result = pattern_matches_text(pattern, text, strlen(text));

		if (result < 0)
			return result;
		pattern->verdicts.items[string] = result ? MATCHES : DIFFERS;
	}
	return pattern->verdicts.items[string] == MATCHES;
}
