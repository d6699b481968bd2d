// SPDX-License-Identifier: BSD-2-Clause
#include "user/report/report.h"

#include <ctype.h>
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

#define EXIT_GROWN 3

struct report {
	struct report_options options;
	const char *marks_path, *callers, *source, *fail_above;
	struct pattern *chosen; /* by --callers or --source */
	double allowed_growth;	/* in percent */
	string_list paths;
	int format, order;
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
	{ FLAG_CHOICE, 0, "sort", "self|total", FIELD(order), .help = "the table's order (self)" },
	{ FLAG_STRING, 0, "callers", "RE", FIELD(callers),
	  .help = "list these functions' callers and callees" },
	{ FLAG_STRING, 0, "source", "RE", FIELD(source), .help = "list their source lines, with costs" },
	{ FLAG_NUMBER, 'n', "limit", "N", FIELD(limit), 0, UINT32_MAX,
	  "functions in top or tree; 0 is all (40 on a terminal)" },
	{ FLAG_STRINGS, 0, "tagroot", "KEYS", FIELD(options.label_frames.root),
	  .help = "put these labels at the root, as frames" },
	{ FLAG_STRINGS, 0, "tagleaf", "KEYS", FIELD(options.label_frames.leaf),
	  .help = "put them at the leaf" },

	{ .help = "Which samples (RE is PCRE2)" },
	{ FLAG_STRINGS, 0, "focus", "RE", FIELD(options.filter.focus),
	  .help = "those with a matching function or file" },
	{ FLAG_STRINGS, 0, "ignore", "RE", FIELD(options.filter.ignore), .help = "those without one" },
	{ FLAG_STRINGS, 0, "hide", "RE", FIELD(options.filter.hide),
	  .help = "take matching frames out of the stacks" },
	{ FLAG_STRINGS, 0, "show", "RE", FIELD(options.filter.show), .help = "take all others out" },
	{ FLAG_STRINGS, 0, "tag", "KEY=RE", FIELD(options.filter.tags),
	  .help = "those with such a label; numbers take N or N:M" },
	{ FLAG_STRING, 0, "from", "TIME", FIELD(options.span.from.text),
	  .help = "03:12, 2h (ago), a date, +2s, a mark or peak" },
	{ FLAG_STRING, 0, "to", "TIME", FIELD(options.span.to.text), .help = "until then" },
	{ FLAG_STRING, 0, "marks", "FILE", FIELD(marks_path),
	  .help = "list or draw these marks; needs no profile" },

	{ .help = "Comparing" },
	{ FLAG_STRINGS, 0, "base", "FILE", FIELD(options.bases.paths),
	  .help = "show the changes since this; repeatable" },
	{ FLAG_STRING, 0, "base-from", "TIME", FIELD(options.base_span.from.text),
	  .help = "the base's range; in the FILEs without --base" },
	{ FLAG_STRING, 0, "base-to", "TIME", FIELD(options.base_span.to.text), .help = "its end" },
	{ FLAG_STRING, 0, "fail-above", "PERCENT", FIELD(fail_above),
	  .help = "exit with 3 if the total grew by more" },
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
	"Shows or converts profiles. Each FILE is pprof, folded text, perf script's text,\n"
	"a folder of them, or - for stdin. Several are merged. It needs no privileges.\n";

static const char examples[] =
	"  stacktap report stacktap.pb.gz\n"
	"  stacktap report stacktap.pb.gz -o flame.html\n"
	"  stacktap report --format tree --tag process=nginx --focus ssl stacktap.pb.gz\n"
	"  stacktap report --base before.pb.gz --normalize after.pb.gz\n"
	"  stacktap report --format windows /var/lib/stacktap\n"
	"  stacktap report --from peak --base-from 1h /var/lib/stacktap\n"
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

/* Returns NULL to leave the choice to outputs_add_as(). */
static const struct format *format_for(const struct report *report, const char *path)
{
	const char *ending = strrchr(path, '.') ?: "";
	const struct format *format = format_chosen(report->format);

	if (!format && !strcasecmp(ending, ".json"))
		return &json_format;
	if (!format && (!strcmp(path, "-") || !strcasecmp(ending, ".txt")))
		format = &top_format;
	if (format != &top_format)
		return format;
	return report->callers ? &callers_format : report->source ? &source_format : format;
}

static int add_output(struct report *report, const char *path)
{
	const struct format *format = format_for(report, path);

	if ((report->callers || report->source) && format != &callers_format &&
	    format != &source_format)
		return log_error(-EINVAL, "--%s gives a table, for stdout or a .txt file",
				 report->callers ? "callers" : "source");
	if (report_has_base(&report->options) &&
	    (format == &waits_format || format == &windows_format || format == &firefox_format))
		return log_error(-EINVAL, "that --format shows no comparison; leave out the base");
	if (report->options.inputs.paths.count)
		return outputs_add_as(&report->outputs, path, format);
	if (format != &top_format)
		return log_error(
			-EINVAL,
			"--marks alone gives a table, for stdout or a .txt file; give a profile too");
	return outputs_add_as(&report->outputs, path, &marks_table_format);
}

static int check_comparison(struct report *report)
{
	char *end = NULL;

	if (report->options.normalize && !report_has_base(&report->options))
		return log_error(-EINVAL, "--normalize scales to a base; give one with --base");
	if (!report->fail_above)
		return 0;
	if (!report_has_base(&report->options))
		return log_error(-EINVAL,
				 "--fail-above compares with a base; give one with --base");
	if (isdigit((uint8_t)*report->fail_above))
		report->allowed_growth = strtod(report->fail_above, &end);
	if (!end || (*end && strcmp(end, "%") != 0))
		return log_error(-EINVAL, "--fail-above takes a percentage such as 10, not '%s'",
				 report->fail_above);
	return 0;
}

/* The filter is made here only to find a bad pattern before any file is read. */
static int check_patterns(struct report *report)
{
	CLEANUP(sample_filter_deinit) struct sample_filter filter;
	const char *chosen = report->callers ?: report->source;
	int err = sample_filter_init(&filter, &report->options.filter);

	if (err || !chosen)
		return err;
	if (report->callers && report->source)
		return log_error(-EINVAL, "--callers and --source exclude each other");
	if (report->options.group_by)
		return log_error(
			-EINVAL,
			"--callers and --source do not take --by; choose samples with --tag");
	return filter_compile(report->callers ? "--callers" : "--source", chosen, &report->chosen);
}

static int check_usage(struct report *report)
{
	struct report_options *options = &report->options;

	if (!options->inputs.paths.count && !report->marks_path)
		return log_error(-EINVAL, "no file given; see stacktap report --help");
	if (!options->inputs.paths.count && report_has_base(options))
		return log_error(-EINVAL, "there is only a base; give the file to compare with it");
	if (options->debug_folders.count && !options->symbolize)
		return log_error(-EINVAL, "--debug-dir has no effect without --symbolize");

	int err = check_unit(&options->unit) ?: check_comparison(report) ?: check_patterns(report);

	if (!err && !report->paths.count)
		err = add_output(report, "-");
	vector_for_each(path, &report->paths)
		err = err ?: add_output(report, *path);
	options->by_total = report->order;
	options->wants_history = true;
	vector_for_each(output, &report->outputs)
		options->wants_history &= output->format == &html_format;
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

/* Returns the exit status. A filter that leaves nothing is a mistake, which must not pass. */
static int judge_growth(const struct report *report, const struct view *view)
{
	int base_key = profile_find_string(view->profile, PROFILE_BASE_LABEL);
	int64_t base = 0, change = 0;

	for (size_t i = 0; i < profile_sample_count(view->profile); i++) {
		struct profile_sample sample = profile_sample(view->profile, i);

		change += sample.values[view->sample_type];
		base -= sample_label(&sample, base_key) ? sample.values[view->sample_type] : 0;
	}
	if (!base && !change) {
		log_line(LOG_ERROR, "--fail-above has no samples to compare");
		return EXIT_FAILURE;
	}
	if (100 * (double)change <= report->allowed_growth * (double)base ||
	    view_is_noise(view, base, change))
		return EXIT_SUCCESS;
	if (base)
		log_line(LOG_ERROR, "the total grew by %.1f%%, which is more than %g%%",
			 percent(change, base), report->allowed_growth);
	else
		log_line(LOG_ERROR, "the base has none of these samples");
	return EXIT_GROWN;
}

static int run(struct report *report)
{
	struct report_options *options = &report->options;
	CLEANUP(report_data_deinit) struct report_data data = {};
	bool lists_windows = format_chosen(report->format) == &windows_format;
	struct view view;
	int err = report->marks_path ? marks_load(report->marks_path, &options->marks) : 0;

	if (!err && (span_parse(&options->span, &options->marks) ||
		     span_parse(&options->base_span, &options->marks)))
		return flags_exit_status(-EINVAL);
	err = err ?: check_folders(&options->debug_folders);

	/* A file that grows past its limit should give an error, and leave nothing behind. */
	signal(SIGXFSZ, SIG_IGN);
	err = err ?: outputs_open(&report->outputs);
	err = err   ?:
		      (lists_windows ? report_prepare_history : report_prepare)(options, &data,
										&view);
	if (!err) {
		view.limit = row_limit(report);
		view.chosen = report->chosen;
		warn_of_wider_range(report, view.taken);
		err = outputs_write_view(&report->outputs, &view);
	}
	if (err) {
		log_failure(err);
		return EXIT_FAILURE;
	}
	return report->fail_above ? judge_growth(report, &view) : EXIT_SUCCESS;
}

int report_main(int argc, char **argv)
{
	struct report report = { .options = { .span.prefix = "--", .base_span.prefix = "--base-" },
				 .format = FORMAT_BY_NAME,
				 .limit = NOT_GIVEN };
	const struct flag_group group = { flags, &report };
	struct command_line line = { usage, examples, &group, 1,
				     .operands = &report.options.inputs.paths };
	int result = flags_parse(&line, argc, argv) ?: check_usage(&report);
	int status = result ? flags_exit_status(result) : run(&report);

	pattern_destroy(report.chosen);
	marks_deinit(&report.options.marks);
	outputs_deinit(&report.outputs);
	vector_deinit(&report.options.inputs.paths);
	flags_deinit(&group);
	return status;
}
