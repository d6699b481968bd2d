// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/flags.h"

#include <assert.h>
#include <getopt.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/shortage.h"
#include "base/text.h"
#include "base/util.h"

#define HELP_COLUMN 30

/* What getopt_long() returns for the flag at an index, clear of any letter. */
#define LONG_FLAG 256

/* What it returns for a word that is no flag, if the letters start with a dash. */
#define OPERAND 1

struct parser {
	struct option options[MAX_FLAGS + 2];
	char letters[2 * MAX_FLAGS + 4];
	const struct flag *flags[MAX_FLAGS];
	void *fields[MAX_FLAGS];
	size_t count;
};

static void prepare(struct parser *parser, const struct command_line *line)
{
	char *letter = stpcpy(parser->letters, line->operands ? "-:h" : "+:h");

	for (const struct flag_group *group = line->groups;
	     group < line->groups + line->group_count; group++) {
		for (const struct flag *flag = group->flags; flag->help; flag++) {
			if (flag->kind == FLAG_HEADING)
				continue;
			assert(parser->count < MAX_FLAGS);
			if (flag->letter)
				letter += sprintf(letter, "%c%s", flag->letter,
						  flag->value ? ":" : "");
			parser->options[parser->count] =
				(struct option){ flag->name,
						 flag->value ? required_argument : no_argument,
						 NULL, LONG_FLAG + (int)parser->count };
			parser->flags[parser->count] = flag;
			parser->fields[parser->count++] = (char *)group->fields + flag->offset;
		}
	}
	parser->options[parser->count] = (struct option){ "help", no_argument, NULL, 'h' };
}

static void print_flag(const struct flag *flag)
{
	if (flag->kind == FLAG_HEADING) {
		printf("\n%s:\n", flag->help);
		return;
	}

	int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");

	width += printf("--%s %s", flag->name, flag->value ?: "");
	if (width >= HELP_COLUMN) {
		putchar('\n');
		width = 0;
	}
	printf("%*s%s\n", HELP_COLUMN - width, "", flag->help);
}

static int print_help(const struct command_line *line)
{
	fputs(line->usage, stdout);
	for (size_t i = 0; i < line->group_count; i++)
		for (const struct flag *flag = line->groups[i].flags; flag->help; flag++)
			print_flag(flag);
	printf("\nExamples:\n%s", line->examples);
	return FLAGS_HELP_SHOWN;
}

static int parse_choice(const char *text, const char *choices, int *position)
{
	for (*position = 0; *choices; ++*position) {
		size_t length = strcspn(choices, "|");

		if (strlen(text) == length && !memcmp(text, choices, length))
			return 0;
		choices += length + (choices[length] == '|');
	}
	return -EINVAL;
}

static int parse_value(const struct flag *flag, const char *text, void *field)
{
	switch (flag->kind) {
	case FLAG_NUMBER:
		return parse_number(text, flag->min, flag->max, field);
	case FLAG_SIZE:
		return parse_size(text, flag->min, flag->max, field);
	case FLAG_DURATION:
		return parse_duration(text, field) ?: *(uint64_t *)field < flag->min ? -ERANGE : 0;
	case FLAG_CHOICE:
		return parse_choice(text, flag->value, field);
	case FLAG_STRING:
		*(const char **)field = text;
		return *text ? 0 : -EINVAL;
	case FLAG_STRINGS:
		return *text ? vector_push((string_list *)field, text) : -EINVAL;
	case FLAG_IDS:
		return parse_id_list(text, flag->min, flag->max, field);
	default:
		*(bool *)field = !text || !strcmp(text, "true");
		return *(bool *)field || !strcmp(text, "false") ? 0 : -EINVAL;
	}
}

static int explain(const struct flag *flag, const char *text, const char *context)
{
	char wanted[128];

	switch (flag->kind) {
	case FLAG_NUMBER:
		snprintf(wanted, sizeof(wanted), "a whole number from %" PRIu64 " to %" PRIu64,
			 flag->min, flag->max);
		break;
	case FLAG_SIZE:
		snprintf(wanted, sizeof(wanted), "a size from %" PRIu64 "K to %" PRIu64 "M",
			 flag->min / KIB, flag->max / MIB);
		break;
	case FLAG_DURATION:
		snprintf(wanted, sizeof(wanted),
			 "a time%s like 500ms, 10s, 5m, 1h30m or 7d, of at most 100 years",
			 flag->min ? " above zero," : "");
		break;
	case FLAG_IDS:
		snprintf(wanted, sizeof(wanted),
			 "a list like 1,4-6 of up to 65536 numbers from %" PRIu64 " to %" PRIu64,
			 flag->min, flag->max);
		break;
	case FLAG_SWITCH:
		snprintf(wanted, sizeof(wanted), "true or false");
		break;
	default:
		snprintf(wanted, sizeof(wanted), "%s%s", flag->kind == FLAG_CHOICE ? "" : "a ",
			 flag->value);
	}
	return log_error(-EINVAL, "%s%s takes %s, not '%s'", context, flag->name, wanted, text);
}

static int set_flag(const struct parser *parser, int index, const char *text, const char *context)
{
	int err = parse_value(parser->flags[index], text, parser->fields[index]);

	return !err || err == -ENOMEM ? err : explain(parser->flags[index], text, context);
}

int flags_find(const struct command_line *line, const char *name, const struct flag **flag)
{
	struct parser parser = {};

	prepare(&parser, line);
	for (size_t i = 0; i < parser.count; i++) {
		*flag = parser.flags[i];
		if (!strcmp((*flag)->name, name))
			return (int)i;
	}
	return -1;
}

int flags_set(const struct command_line *line, int index, const char *text, const char *context)
{
	struct parser parser = {};

	prepare(&parser, line);
	return (size_t)index < parser.count ? set_flag(&parser, index, text, context) : -EINVAL;
}

/* The index of the flag that getopt_long() found in @word, or -1. */
static int identify(const struct parser *parser, int found, const char *word)
{
	for (size_t i = 0; i < parser->count; i++) {
		const struct flag *flag = parser->flags[i];

		/* Refuse abbreviations, since a new flag could make one ambiguous. */
		if (found == flag->letter ||
		    (found == LONG_FLAG + (int)i && starts_with(word + 2, flag->name)))
			return (int)i;
	}
	return -1;
}

int flags_parse(struct command_line *line, int argc, char **argv)
{
	struct parser parser = {};
	int next = optind = 1;

	prepare(&parser, line);
	for (int found;
	     (found = getopt_long(argc, argv, parser.letters, parser.options, NULL)) != -1;
	     next = optind) {
		if (found == OPERAND && line->operands) {
			if (vector_push(line->operands, optarg))
				return -ENOMEM;
			continue;
		}

		int index = identify(&parser, found, argv[next]);

		if (found == 'h')
			return print_help(line);
		if (found == ':')
			return log_error(-EINVAL, "%s needs a value; see stacktap %s --help",
					 argv[next], argv[0]);
		if (index < 0)
			return log_error(-EINVAL, "unknown option %s; see stacktap %s --help",
					 argv[next], argv[0]);

		int err = set_flag(&parser, index, optarg, "--");

		if (err)
			return err;
		line->given[index] = true;
	}
	if (line->operands && !line->takes_command)
		return vector_splice(line->operands, line->operands->count, 0, argv + optind,
				     argc - optind);

	/* getopt_long() steps over a "--", and stops at any other word. */
	line->command = optind > next ? argv + optind : NULL;
	if (!line->command && optind < argc)
		return log_error(-EINVAL, "unexpected argument '%s'; see stacktap %s --help",
				 argv[optind], argv[0]);
	return 0;
}

int flags_exit_status(int result)
{
	if (result < 0) {
		log_failure(result);
		return shortage_name(result) ? EXIT_FAILURE : EXIT_USAGE;
	}
	if (fflush(stdout) || ferror(stdout)) {
		log_line(LOG_ERROR, "cannot write to stdout: %m");
		return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}

void flags_deinit(const struct flag_group *group)
{
	for (const struct flag *flag = group->flags; flag->help; flag++)
		if (flag->kind == FLAG_STRINGS || flag->kind == FLAG_IDS)
			vector_cleanup((char *)group->fields + flag->offset);
}
