// SPDX-License-Identifier: BSD-2-Clause
#include "user/report/report.h"

#include <signal.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "user/cmd/commands.h"
#include "user/cmd/flags.h"
#include "user/cmd/outputs.h"
#include "user/profile/units.h"

/* About a screenful. */
#define TERMINAL_ROWS 40
#define NOT_GIVEN     UINT64_MAX

struct report {
	struct report_options options;
	struct filter_options filter;
	const char *marks_path;
	string_list paths;
	int format;
	uint64_t limit;
	output_list outputs;
};

#define FIELD(field) offsetof(struct report, field)

/* clang-format off */
static const struct flag flags[] = {
	{ .help = "Output" },
	{ FLAG_STRINGS, 'o', "output", "PATH", FIELD(paths), .help = "repeatable; - is stdout (-)" },
	{ FLAG_CHOICE, 0, "format", REPORT_FORMATS, FIELD(format),
	  .help = "(by the ending of PATH; top on stdout)" },
	{ FLAG_STRING, 0, "sample-type", "NAME", FIELD(options.sample_type),
	  .help = "what to show, such as cpu or samples" },
	{ FLAG_STRING, 0, "unit", "UNIT", FIELD(options.unit),
	  .help = "ns, us, ms, s, B, kB, MB... (auto)" },
	{ FLAG_STRING, 0, "by", "KEY", FIELD(options.group_by),
	  .help = "group by a label: process, cgroup..." },
	{ FLAG_SWITCH, 0, "lines", NULL, FIELD(options.lines), .help = "split functions by source line" },
	{ FLAG_NUMBER, 'n', "limit", "N", FIELD(limit), 0, UINT32_MAX,
	  "functions in top or tree; 0 is all (40 on a terminal)" },
	{ FLAG_STRINGS, 0, "tagroot", "KEYS", FIELD(options.label_frames.root),
	  .help = "put these labels at the root, as frames" },
	{ FLAG_STRINGS, 0, "tagleaf", "KEYS", FIELD(options.label_frames.leaf),
	  .help = "put them at the leaf" },

	{ .help = "Which samples (RE is PCRE2)" },
	{ FLAG_STRINGS, 0, "focus", "RE", FIELD(filter.focus),
	  .help = "those with a matching function or file" },
	{ FLAG_STRINGS, 0, "ignore", "RE", FIELD(filter.ignore), .help = "those without one" },
	{ FLAG_STRINGS, 0, "tag", "KEY=RE", FIELD(filter.tags),
	  .help = "those with such a label; numbers take N or N:M" },
	{ FLAG_STRING, 0, "from", "TIME", FIELD(options.span.from.text),
	  .help = "since 03:12, 2h (ago), a date, +2s or a mark" },
	{ FLAG_STRING, 0, "to", "TIME", FIELD(options.span.to.text), .help = "until then" },
	{ FLAG_STRING, 0, "marks", "FILE", FIELD(marks_path),
	  .help = "list or draw these marks; needs no profile" },

	{ .help = "Comparing" },
	{ FLAG_STRINGS, 0, "base", "FILE", FIELD(options.bases),
	  .help = "show the changes since this; repeatable" },
	{ FLAG_SWITCH, 0, "normalize", NULL, FIELD(options.normalize),
	  .help = "scale to the base's total first" },

	{ .help = "Names" },
	{ FLAG_SWITCH, 0, "symbolize", NULL, FIELD(options.symbolize),
	  .help = "name unnamed frames, by build id" },
	{ FLAG_STRINGS, 0, "debug-dir", "DIR", FIELD(options.debug_folders),
	  .help = "look for debug files there too; repeatable" },
	{},
};

static const char usage[] =
	"Usage: stacktap report [OPTIONS] FILE...\n"
	"\n"
	"Shows or converts profiles. Each FILE is pprof, folded text, a folder of them, or\n"
	"- for stdin. Several are merged. It needs no privileges.\n";

static const char examples[] =
	"  stacktap report stacktap.pb.gz\n"
	"  stacktap report stacktap.pb.gz -o flame.html\n"
	"  stacktap report --format tree --tag process=nginx --focus ssl stacktap.pb.gz\n"
	"  stacktap report --base before.pb.gz --normalize after.pb.gz\n"
	"  stacktap report --by cgroup --from 03:10 --to 03:15 /var/lib/stacktap\n"
	"  stacktap report --marks marks.csv --from load --to serve timeline.pb.gz\n";
/* clang-format on */

/* In pprof, "auto", "minimum" and "count" all leave the unit to be chosen automatically. */
static int check_unit(const char **unit)
{
	if (*unit &&
	    (!strcmp(*unit, "auto") || !strcmp(*unit, "minimum") || !strcmp(*unit, "count")))
		*unit = NULL;
	if (*unit && !unit_is_known(*unit))
		return log_error(
			-EINVAL,
			"--unit takes auto, ns, us, ms, s, hr, B, kB, MB, GB, TB or PB, not '%s'",
			*unit);
	return 0;
}

static int add_output(struct report *report, const char *path)
{
	bool is_text = !strcmp(path, "-") || !strcasecmp(strrchr(path, '.') ?: "", ".txt");
	const struct format *format = format_chosen(report->format) ?: is_text ? &top_format : NULL;

	if (report->options.inputs.count)
		return outputs_add_as(&report->outputs, path, format);
	if (format != &top_format)
		return log_error(
			-EINVAL,
			"--marks alone gives a table, for stdout or a .txt file; give a profile too");
	return outputs_add_as(&report->outputs, path, &marks_table_format);
}

static int check_usage(struct report *report)
{
	struct report_options *options = &report->options;

	if (!options->inputs.count && !report->marks_path)
		return log_error(-EINVAL, "no file given; see stacktap report --help");
	if (options->normalize && !options->bases.count)
		return log_error(-EINVAL, "--normalize scales to a base; give one with --base");
	if (options->debug_folders.count && !options->symbolize)
		return log_error(-EINVAL, "--debug-dir has no effect without --symbolize");

	int err = check_unit(&options->unit);

	if (!err && !report->paths.count)
		err = add_output(report, "-");
	vector_for_each(path, &report->paths)
		err = err ?: add_output(report, *path);
	return err;
}

static int check_folders(const string_list *folders)
{
	struct stat status;

	vector_for_each(folder, folders)
		if (stat(*folder, &status) || !S_ISDIR(status.st_mode))
			return log_error(-ENOTDIR, "--debug-dir: %s is not a folder", *folder);
	return 0;
}

static size_t row_limit(const struct report *report)
{
	if (report->limit != NOT_GIVEN)
		return report->limit;
	return report->outputs.count == 1 &&
			       atomic_file_is_terminal(report->outputs.items[0].file) ?
		       TERMINAL_ROWS :
		       0;
}

/*
 * Warns if the samples cover more time than was asked for, unless every output has a heading that
 * says so.
 */
static void warn_of_wider_range(const struct report *report, struct time_range taken)
{
	struct time_range asked = span_range(&report->options.span);
	int64_t before = asked.from ? MAX(asked.from - taken.from, 0) : 0;
	int64_t after = asked.to ? MAX(taken.to - asked.to, 0) : 0;
	bool all_have_headings = true;

	vector_for_each(output, &report->outputs)
		all_have_headings &= output->format->has_heading;
	if (!all_have_headings && taken.from && MAX(before, after) >= (int64_t)NSEC_PER_SEC)
		log_warning(
			"files without sample times are taken whole, which adds %.0fs before the range and %.0fs after it",
			to_seconds(before), to_seconds(after));
}

static int run(struct report *report, struct sample_filter *filter)
{
	AUTO_PROFILE struct profile *profile = NULL;
	struct view view;
	int err = report->marks_path ? marks_load(report->marks_path, &report->options.marks) : 0;

	if (!err && span_parse(&report->options.span, &report->options.marks))
		return flags_exit_status(-EINVAL);
	err = err ?: check_folders(&report->options.debug_folders);

	/* A file that grows past its limit should give an error, and leave nothing behind. */
	signal(SIGXFSZ, SIG_IGN);
	err = err ?: outputs_open(&report->outputs);
	err = err ?: report_prepare(&report->options, filter, &profile, &view);
	if (!err) {
		view.limit = row_limit(report);
		warn_of_wider_range(report, view.taken);
		err = outputs_write_view(&report->outputs, &view);
	}
	if (err)
		log_failure(err);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int report_main(int argc, char **argv)
{
	struct report report = { .format = FORMAT_BY_NAME, .limit = NOT_GIVEN };
	const struct flag_group group = { flags, &report };
	struct command_line line = { usage, examples, &group, 1,
				     .operands = &report.options.inputs };
	CLEANUP(sample_filter_deinit) struct sample_filter filter = {};
	int result = flags_parse(&line, argc, argv);

	result = result ?: check_usage(&report);
	result = result ?: sample_filter_init(&filter, &report.filter);

	int status = result ? flags_exit_status(result) : run(&report, &filter);

	marks_deinit(&report.options.marks);
	outputs_deinit(&report.outputs);
	vector_deinit(&report.options.inputs);
	flags_deinit(&group);
	return status;
}
