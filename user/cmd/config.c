// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/config.h"

#include <fnmatch.h>
#include <limits.h>

#include "base/log.h"
#include "base/text.h"
#include "base/util.h"

/* Far more than every flag with its longest list. */
#define MAX_CONFIG_SIZE (64 * KIB)

#define NO_BREAK_SPACE "\xc2\xa0"
#define BLANKS	       " \t\f\v"

static const struct setting *find(const struct config *config, const char *name)
{
	vector_for_each(setting, &config->settings)
		if (!strcmp(setting->name, name))
			return setting;
	return NULL;
}

static void blame_line(const struct config *config, int line)
{
	char place[PATH_MAX];

	snprintf(place, sizeof(place), "%s:%d: ", config->path, line);
	log_set_place(place);
}

void config_blame(const struct config *config, const char *options)
{
	char lines[128] = "", place[PATH_MAX] = "";

	vector_for_each(setting, &config->settings)
		if (setting->in_effect && !fnmatch(options, setting->name, FNM_EXTMATCH))
			snprintf(lines + strlen(lines), sizeof(lines) - strlen(lines), ",%d",
				 setting->line);
	if (*lines)
		snprintf(place, sizeof(place), "%s:%s: ", config->path, lines + 1);
	log_set_place(place);
}

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && strchr(BLANKS, text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, BLANKS);
}

/* A # within a word is part of it, as in a shell. */
static char *without_comment(char *text)
{
	for (char *at = text; *at; at++)
		if (*at == '#' && (at == text || strchr(BLANKS, at[-1])))
			*at = '\0';
	return trim(text);
}

static int parse_value(char *text, const char **value)
{
	char *start = text + strspn(text, BLANKS);

	if (*start != '"' && *start != '\'') {
		*value = without_comment(start);
		return 0;
	}

	char *end = strchr(start + 1, *start);

	if (!end || *without_comment(end + 1))
		return log_error(-EINVAL, "the value starts with %c, so it has to end with one",
				 *start);
	*end = '\0';
	*value = start + 1;
	return 0;
}

static int check_encoding(const char *value)
{
	AUTO_FREE char *copy = malloc(TEXT_ESCAPED_SIZE(strlen(value)));

	if (!copy)
		return -ENOMEM;
	if (text_escape(copy, TEXT_ESCAPED_SIZE(strlen(value)), value, TEXT_DATA) == strlen(value))
		return 0;
	return log_error(-EILSEQ, "'%.100s' is not UTF-8; save the file as UTF-8", value);
}

static int parse_line(struct config *config, char *text, int line)
{
	struct setting setting = { .line = line };
	char *equals = text + strcspn(text, "=#");
	int err = *equals == '=' ? parse_value(equals + 1, &setting.value) : 0;

	*equals = '\0';
	setting.name = trim(text);
	if (err || (!*setting.name && !setting.value))
		return err;
	if (!*setting.name || strpbrk(setting.name, BLANKS))
		return log_error(-EINVAL, "'%.100s' is no option; write OPTION = VALUE",
				 setting.name);
	if (starts_with(setting.name, "--"))
		setting.name += strlen("--");
	return check_encoding(setting.value ?: "") ?: vector_push(&config->settings, setting);
}

/* Text that is pasted from a web page can hold no-break spaces, which look like plain ones. */
static void replace_no_break_spaces(char *text)
{
	char *out = text;

	for (const char *in = text; *in; in++) {
		bool is_space = starts_with(in, NO_BREAK_SPACE);

		*out++ = (char)(is_space ? ' ' : *in);
		in += is_space;
	}
	*out = '\0';
}

static int parse_text(struct config *config, size_t size)
{
	char *text = config->text;
	const char *text_end = text + size;
	int err = 0;

	if (starts_with(text, BYTE_ORDER_MARK))
		text += strlen(BYTE_ORDER_MARK);
	for (int line = 1; !err && text < text_end; line++) {
		char *end = text + strcspn(text, "\r\n");
		char *next = end + 1 + starts_with(end, "\r\n");

		blame_line(config, line);
		if (!*end && end < text_end)
			return log_error(-EINVAL, "this is UTF-16, or not text; save it as UTF-8");
		*end = '\0';
		replace_no_break_spaces(text);
		err = parse_line(config, text, line);
		text = next;
	}
	return err;
}

int config_load(struct config *config, const char *path)
{
	*config = (struct config){ .path = path, .text = calloc(1, MAX_CONFIG_SIZE + 2) };
	if (!config->text)
		return -ENOMEM;

	AUTO_FCLOSE FILE *file = fopen(path, "re");
	size_t size = file ? fread(config->text, 1, MAX_CONFIG_SIZE + 1, file) : 0;

	if (!file || ferror(file))
		return log_error(-errno, "cannot read %s: %m; check --config", path);
	if (size > MAX_CONFIG_SIZE)
		return log_error(-EFBIG,
				 "%s is over %zu KiB, so it is no config file; check --config",
				 path, MAX_CONFIG_SIZE / KIB);

	int err = parse_text(config, size);

	log_set_place("");
	return err;
}

void config_deinit(struct config *config)
{
	vector_deinit(&config->settings);
	free(TAKE(config->text));
}

/* Accepts the booleans that are common in other programs' config files. */
static const char *switch_value(const char *value)
{
	static const char *const words[][2] = {
		{ "true", "false" }, { "yes", "no" }, { "on", "off" }, { "1", "0" }
	};

	for (size_t pair = 0; value && pair < ARRAY_SIZE(words); pair++)
		for (int side = 0; side < 2; side++)
			if (!strcasecmp(value, words[pair][side]))
				return words[0][side];
	return value ?: "true";
}

static int apply(const struct config *config, struct setting *setting,
		 const struct command_line *line)
{
	const struct setting *first = find(config, setting->name);
	const char *name = setting->name, *value = setting->value;
	const struct flag *flag;
	int index = flags_find(line, name, &flag);

	if (index < 0)
		return log_error(-EINVAL, "unknown option '%.100s'; --help lists the long options",
				 name);
	if (!strcmp(name, "config"))
		return log_error(-EINVAL, "one config file cannot name another; join them");
	if (first && first != setting && flag->kind != FLAG_STRINGS && flag->kind != FLAG_IDS)
		return log_error(-EINVAL, "%s is also set on line %d; keep one", name, first->line);
	if (flag->kind == FLAG_SWITCH)
		value = switch_value(value);
	if (!value || !*value)
		return log_error(-EINVAL, "%s has no value; write %s = %s", name, name,
				 flag->value);

	setting->in_effect = !line->given[index];
	return setting->in_effect ? flags_set(line, index, value, "") : 0;
}

int config_apply(struct config *config, const struct command_line *line,
		 int (*check)(void *context), void *context)
{
	int err = 0;

	for (size_t i = 0; !err && i < config->settings.count; i++) {
		blame_line(config, config->settings.items[i].line);
		err = apply(config, &config->settings.items[i], line);
		if (!err && check)
			err = check(context);
	}
	log_set_place("");
	return err;
}
