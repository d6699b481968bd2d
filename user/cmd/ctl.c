// SPDX-License-Identifier: BSD-2-Clause
#include <signal.h>

#include "base/log.h"
#include "base/text.h"
#include "user/cmd/commands.h"
#include "user/cmd/flags.h"
#include "user/cmd/outputs.h"
#include "user/control/control_socket.h"
#include "user/control/mark_request.h"
#include "user/control/snapshot_body.h"
#include "user/session/label_list.h"

#define SHORT_TIMEOUT (30 * NSEC_PER_SEC)

/* Frames have to be named first, which can take minutes for each large file. */
#define LONG_TIMEOUT (900 * NSEC_PER_SEC)

static const struct request {
	const char *name, *operand;
	uint64_t timeout;
} requests[] = {
	{ "status", NULL, SHORT_TIMEOUT },
	{ "pause", NULL, SHORT_TIMEOUT },
	{ "resume", NULL, SHORT_TIMEOUT },
	{ "clear", NULL, SHORT_TIMEOUT },
	{ "snapshot", NULL, LONG_TIMEOUT },
	{ "label", "KEY=VALUE", SHORT_TIMEOUT },
	{ "stop", NULL, LONG_TIMEOUT },
	{ "timing", "of on and off", SHORT_TIMEOUT },
	{ "mark", "NAME, and perhaps its metadata", SHORT_TIMEOUT },
};

struct ctl {
	const char *control_path, *marks_path;
	string_list paths, operands;
	int format;

	const struct request *request;
	char line[CONTROL_MAX_REQUEST];
	output_list outputs;
};

#define FIELD(field) offsetof(struct ctl, field)

/* clang-format off */
static const struct flag flags[] = {
	{ .help = "Options" },
	{ FLAG_STRING, 0, "control", "SOCKET", FIELD(control_path),
	  .help = "whom to steer (" CONTROL_DEFAULT_PATH ")" },
	{ FLAG_STRINGS, 'o', "output", "PATH", FIELD(paths),
	  .help = "for a snapshot; repeatable; - is stdout" },
	{ FLAG_CHOICE, 0, "format", PROFILE_FORMATS, FIELD(format),
	  .help = "(by the ending of PATH, as in record)" },
	{ FLAG_STRING, 0, "marks", "FILE", FIELD(marks_path),
	  .help = "for a snapshot's marks, as CSV" },
	{},
};

static const char usage[] =
	"Usage: stacktap ctl [OPTIONS] REQUEST\n"
	"\n"
	"Steers an agent, or a record or trace that was started with --control. Each\n"
	"request has taken effect when ctl returns.\n"
	"\n"
	"Requests:\n"
	"  status            whether it is collecting and has data, and its counters\n"
	"  pause, resume     stop and start sampling; the data is kept\n"
	"  clear             drop the data of the open window\n"
	"  snapshot -o PATH  write the data so far, and go on\n"
	"  label KEY=VALUE   label the samples from now on; KEY= removes a label\n"
	"  mark NAME [TEXT]  set a mark, with TEXT as its metadata\n"
	"  timing on|off     start and stop taking times, in a trace\n"
	"  stop              write the open window, and end\n";

static const char examples[] =
	"  stacktap ctl status\n"
	"  stacktap ctl label release=2.4.1\n"
	"  stacktap ctl --control /run/bench.sock snapshot -o warm-up.pb.gz\n";
/* clang-format on */

static int find_request(struct ctl *ctl)
{
	const string_list *words = &ctl->operands;

	if (!words->count)
		return log_error(-EINVAL, "no request given; see stacktap ctl --help");
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		if (!strcmp(words->items[0], requests[i].name))
			ctl->request = &requests[i];
	if (!ctl->request)
		return log_error(-EINVAL, "unknown request '%s'; see stacktap ctl --help",
				 words->items[0]);

	bool has_metadata = !strcmp(ctl->request->name, "mark") && words->count == 3;

	if (words->count != (ctl->request->operand ? 2 : 1) && !has_metadata)
		return log_error(-EINVAL, "%s takes %s%s; see stacktap ctl --help",
				 ctl->request->name, ctl->request->operand ? "one " : "no argument",
				 ctl->request->operand ?: "");
	return 0;
}

static int check_label(const char *pair)
{
	if (*pair == '=' || !strchr(pair, '=') || strchr(pair, '\n'))
		return log_error(-EINVAL, "label takes KEY=VALUE on one line, not '%s'", pair);
	if (label_is_reserved(pair))
		return log_error(-EINVAL, "the key '%.*s' is reserved; choose another",
				 (int)strcspn(pair, "="), pair);
	return 0;
}

static int write_mark_request(struct ctl *ctl)
{
	const string_list *words = &ctl->operands;

	if (mark_request_write(ctl->line, words->items[1], words->count > 2 ? words->items[2] : ""))
		return 0;
	return log_error(-EINVAL, "mark takes a NAME of 1 to %d bytes, and metadata of up to %d",
			 MAX_MARK_NAME, MAX_MARK_METADATA);
}

static int check_usage(struct ctl *ctl)
{
	int err = find_request(ctl);

	if (err)
		return err;

	const char *name = ctl->request->name;
	const char *operand = ctl->request->operand ? ctl->operands.items[1] : "";
	bool is_snapshot = !strcmp(name, "snapshot");

	if (is_snapshot && !ctl->paths.count && !ctl->marks_path)
		return log_error(-EINVAL, "snapshot needs -o PATH");
	if (!is_snapshot && (ctl->paths.count || ctl->format != FORMAT_BY_NAME))
		return log_error(-EINVAL, "-o and --format are for snapshot alone");
	if (!is_snapshot && ctl->marks_path)
		return log_error(-EINVAL, "--marks is for snapshot alone");
	if (!strcmp(name, "mark"))
		return write_mark_request(ctl);
	if (snprintf(ctl->line, sizeof(ctl->line), "%s%s%s", name, *operand ? " " : "", operand) >=
	    CONTROL_MAX_REQUEST)
		return log_error(-E2BIG, "a request must be under %d bytes; shorten it",
				 CONTROL_MAX_REQUEST);
	if (!strcmp(name, "label"))
		err = check_label(operand);
	if (!strcmp(name, "timing") && strcmp(operand, "on") != 0 && strcmp(operand, "off") != 0)
		return log_error(-EINVAL, "timing takes on or off, not '%s'", operand);
	vector_for_each(path, &ctl->paths)
		err = err ?: outputs_add(&ctl->outputs, *path, ctl->format);
	if (!err && ctl->marks_path)
		err = outputs_add_as(&ctl->outputs, ctl->marks_path, &marks_format);
	return err;
}

static int write_snapshot(struct ctl *ctl, const char_vector *body)
{
	CLEANUP(capture_result_deinit) struct capture_result result = {};
	int err = snapshot_body_read(body, &result.profile);

	if (err && err != -ENOMEM)
		return log_error(err, "the snapshot from %s was cut short; try again",
				 ctl->control_path);
	return err ?: outputs_write(&ctl->outputs, &result);
}

static int print_lines(char *text)
{
	for (const char *line; (line = strsep(&text, "\n")) && *line;) {
		char escaped[CONTROL_MAX_REQUEST];

		text_escape(escaped, sizeof(escaped), line, TEXT_TERMINAL);
		puts(escaped);
	}
	return fflush(stdout) ? log_error(-errno, "cannot write to stdout: %m") : 0;
}

static int run(struct ctl *ctl)
{
	AUTO_VECTOR char_vector body = {};
	int err = outputs_open(&ctl->outputs);

	/* A file that grows past its limit should give an error, and leave nothing behind. */
	signal(SIGXFSZ, SIG_IGN);
	err = err ?: control_ask(ctl->control_path, ctl->line, ctl->request->timeout, &body);
	if (!err)
		err = ctl->outputs.count ? write_snapshot(ctl, &body) : print_lines(body.items);
	if (err)
		log_failure(err);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int ctl_main(int argc, char **argv)
{
	struct ctl ctl = { .control_path = CONTROL_DEFAULT_PATH, .format = FORMAT_BY_NAME };
	const struct flag_group group = { flags, &ctl };
	struct command_line line = { usage, examples, &group, 1, .operands = &ctl.operands };
	int result = flags_parse(&line, argc, argv) ?: check_usage(&ctl);
	int status = result ? flags_exit_status(result) : run(&ctl);

	outputs_deinit(&ctl.outputs);
	vector_deinit(&ctl.operands);
	flags_deinit(&group);
	return status;
}
