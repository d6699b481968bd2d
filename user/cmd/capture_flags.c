// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/capture_flags.h"

#include "base/log.h"
#include "base/text.h"
#include "user/capture/collect/published.h"
#include "user/capture/config/memory_budget.h"
#include "user/capture/config/modes.h"
#include "user/capture/source/allocations.h"
#include "user/capture/source/perf_events.h"
#include "user/capture/source/waits.h"
#include "user/kernel/host.h"
#include "user/runtime/registry.h"
#include "user/session/label_list.h"
#include "user/unwind/arena.h"

#define MAX_PID (1 << 22)

/* The kernel's timer does not run faster. */
#define MAX_FREQUENCY 100000

/* The gaps between samples are multiples of it, and must not overflow. */
#define MAX_MIN_BLOCK (3600 * NSEC_PER_SEC)

/* Far more would let one sample's weight overflow a sum. */
#define MAX_PERIOD (UINT64_C(1) << 40)

#define OPTION(field) offsetof(struct capture_flags, options.field)
#define FIELD(field)  offsetof(struct capture_flags, field)
#define TARGET(field) OPTION(target.field)

/* clang-format off */
#define PROCESS_FLAGS \
	{ FLAG_STRINGS, 0, "cgroup", "PATH", TARGET(cgroups), \
	  .help = "a v2 cgroup and all below it; repeatable" }, \
	{ FLAG_STRINGS, 0, "systemd-unit", "NAME", TARGET(systemd_units), \
	  .help = "the cgroup of a unit; repeatable" }, \
	{ FLAG_STRINGS, 0, "container", "ID", TARGET(containers), \
	  .help = "the cgroup of a container; repeatable" }, \
	{ FLAG_IDS, 'p', "pid", "LIST", TARGET(pids), 1, MAX_PID, "these processes" }, \
	{ FLAG_SWITCH, 0, "children", NULL, TARGET(with_children), \
	  .help = "and their descendants, present and future" }, \
	{ FLAG_IDS, 0, "tid", "LIST", TARGET(tids), 1, MAX_PID, "these threads" }, \
	{ FLAG_STRINGS, 0, "comm", "NAME", TARGET(comms), \
	  .help = "processes of this name; repeatable" }

#define EXCLUDING_FLAGS \
	{ FLAG_STRINGS, 0, "exclude-cgroup", "PATH", TARGET(excluded_cgroups), \
	  .help = "leave out a cgroup; repeatable" }, \
	{ FLAG_STRINGS, 0, "exclude-comm", "NAME", TARGET(excluded_comms), \
	  .help = "leave out processes of this name; repeatable" }

#define DEBUG_FILE_FLAGS \
	{ FLAG_STRINGS, 0, "debug-dir", "DIR", OPTION(debug_folders), \
	  .help = "look for debug files there too; repeatable" }, \
	{ FLAG_STRING, 0, "debuginfod", "URL", OPTION(debuginfod), \
	  .help = "download missing debug files from there" }, \
	{ FLAG_DURATION, 0, "debuginfod-timeout", "TIME", OPTION(debuginfod_timeout), 1, 0, \
	  "for all downloads together (30s)" }

static const struct flag table[] = {
	{ .help = "What to profile (values of one flag are alternatives; all flags must hold)" },
	PROCESS_FLAGS,
	{ FLAG_IDS, 0, "cpu", "LIST", TARGET(cpus), 0, MAX_CPU_NUMBER,
	  "these CPUs, such as 0,4-7" },
	EXCLUDING_FLAGS,
	{ FLAG_STRINGS, 0, "language", "LIST", FIELD(languages),
	  .help = "only samples of these, such as native, python, java, javascript or php" },
	{ FLAG_SWITCH, 0, "idle", NULL, TARGET(idle), .help = "keep the idle loop" },

	{ .help = "How to sample" },
	{ FLAG_NUMBER, 'F', "frequency", "HZ", OPTION(frequency), 1, MAX_FREQUENCY,
	  "samples a second on each CPU (99; agent: 19)" },
	{ FLAG_CHOICE, 0, "mode", "cpu|off-cpu|wall|heap", OPTION(mode),
	  .help = "time running, time blocked, all time, or memory (cpu)" },
	{ FLAG_STRING, 0, "event", "NAME", FIELD(event),
	  .help = "sample a perf event, such as page-faults or cycles" },
	{ FLAG_NUMBER, 0, "period", "N", FIELD(period), 1, MAX_PERIOD,
	  "take one sample in this many events" },
	{ FLAG_SWITCH, 0, "wakers", NULL, OPTION(wakers),
	  .help = "add the stack that ended each wait" },
	{ FLAG_NUMBER, 0, "max-slowdown", "PERCENT", FIELD(max_slowdown), 1, 100,
	  "the most that probes may slow a process in heap (10)" },
	{ FLAG_DURATION, 0, "min-block", "TIME", OPTION(min_block),
	  .help = "record longer waits exactly, and sample the rest (0.5ms)" },
	{ FLAG_SWITCH, 0, "user-only", NULL, OPTION(user_only), .help = "leave out kernel frames" },
	{ FLAG_SWITCH, 0, "kernel-only", NULL, OPTION(kernel_only),
	  .help = "leave out user frames" },
	{ FLAG_CHOICE, 0, "unwind", "auto|fp|tables|snapshot", OPTION(unwind),
	  .help = "how user stacks are walked (auto)" },

	{ .help = "Names" },
	{ FLAG_CHOICE, 0, "symbols", "full|names|none", OPTION(symbols),
	  .help = "full adds lines, inlined calls (full; agent, top: names)" },
	DEBUG_FILE_FLAGS,

	{ .help = "Labels" },
	{ FLAG_STRINGS, 0, "label", "KEY=VALUE", OPTION(labels),
	  .help = "put on every sample; repeatable" },
	{ FLAG_STRINGS, 0, "keep-label", "KEYS", FIELD(keep_labels),
	  .help = "add labels that are off by default: cpu, cmdline" },
	{ FLAG_STRINGS, 0, "drop-label", "KEYS", FIELD(drop_labels),
	  .help = "leave out labels: pid,tid, program:KEY or program" },

	{ .help = "Memory" },
	{ FLAG_SIZE, 0, "max-memory", "SIZE", FIELD(max_memory), 1, MIB * MIB,
	  "stay within this (the cgroup's memory limit)" },
	{ FLAG_NUMBER, 0, "max-stacks", "N", FIELD(max_stacks), 1, 1 << 30,
	  "distinct stacks kept; the rarest are merged (250000)" },
	{ FLAG_NUMBER, 0, "map-entries", "N", OPTION(map_entries), 1, 1 << 24,
	  "stacks counted in the kernel between drains" },
	{ FLAG_SIZE, 0, "ring-size", "SIZE", OPTION(ring_size), 4 * KIB, 1024 * MIB,
	  "the buffer for new stacks and snapshots" },
	{ FLAG_SIZE, 0, "table-memory", "SIZE", FIELD(table_memory), ARENA_MIN_SIZE, 1024 * MIB,
	  "the budget for unwind tables (16M; 8M at low rates)" },
	{},
};

static const struct flag dump_table[] = {
	{ .help = "The target (values of one flag are alternatives; all flags must hold)" },
	PROCESS_FLAGS,
	EXCLUDING_FLAGS,

	{ .help = "Frames" },
	{ FLAG_SWITCH, 0, "user-only", NULL, OPTION(user_only), .help = "leave out kernel frames" },
	{ FLAG_CHOICE, 0, "symbols", "full|names|none", OPTION(symbols),
	  .help = "full adds lines and inlined calls to native code (names)" },
	DEBUG_FILE_FLAGS,
	{},
};
/* clang-format on */

struct flag_group capture_flags_init(struct capture_flags *flags)
{
	*flags = (struct capture_flags){ .options = {
						 .frequency = DEFAULT_FREQUENCY,
						 .min_block = DEFAULT_MIN_BLOCK,
						 .max_stacks = DEFAULT_MAX_STACKS,
						 .task_labels = DEFAULT_TASK_LABELS,
						 .debuginfod_timeout = DEFAULT_DEBUGINFOD_TIMEOUT,
						 .table_memory = DEFAULT_TABLE_MEMORY,
					 } };
	return (struct flag_group){ table, flags };
}

struct flag_group capture_flags_init_for_dump(struct capture_flags *flags)
{
	return (struct flag_group){ dump_table, capture_flags_init(flags).fields };
}

#define DROP_FLAG "--drop-label"

static int unknown_label(const char *flag, const char *key, size_t length)
{
	char known[256], *end = known;

	for (int label = 0; label < TASK_LABELS; label++)
		end = stpcpy(stpcpy(end, label ? ", " : ""), task_label_key(label));
	return log_error(-EINVAL, "%s: there is no label '%.*s'; choose from %s%s", flag,
			 (int)length, key, known,
			 strcmp(flag, DROP_FLAG) ? "" :
						   ", or write " PUBLISHED_LABELS
						   ":KEY for a program's own");
}

static int parse_label_keys(const char *flag, const string_list *lists, unsigned int *labels)
{
	vector_for_each(list, lists) {
		const char *key = *list;

		do {
			size_t length = strcspn(key, ",");
			int label = task_label_find(key, length);

			if (label >= 0)
				*labels |= 1U << label;
			else if (strcmp(flag, DROP_FLAG) != 0 || !published_is_named(key, length))
				return unknown_label(flag, key, length);
			key += length;
		} while (*key++);
	}
	return 0;
}

static int check_mode(const struct capture_options *options)
{
	if (!mode_has_waits(options->mode) && options->min_block != DEFAULT_MIN_BLOCK)
		return log_error(-EINVAL, "--min-block is for waits; add --mode off-cpu or wall");
	if (!mode_has_waits(options->mode) && options->wakers)
		return log_error(-EINVAL, "--wakers is for waits; add --mode off-cpu or wall");
	if (options->mode == MODE_OFF_CPU && options->target.idle)
		return log_error(
			-EINVAL,
			"the idle loop never blocks; leave out --idle, or use --mode wall");
	if (options->min_block > MAX_MIN_BLOCK)
		return log_error(-ERANGE, "--min-block can be at most 1h");
	vector_for_each(pair, &options->labels)
		if (mode_sets_label(options->mode, *pair))
			return log_error(-EINVAL,
					 "--label: --mode %s sets the key '%.*s'; choose another",
					 options->mode == MODE_WALL ? "wall" : "heap",
					 (int)strcspn(*pair, "="), *pair);
	return 0;
}

static int check_event(struct capture_flags *flags)
{
	struct capture_options *options = &flags->options;

	if (!flags->event)
		return flags->period ?
			       log_error(-EINVAL,
					 "--period needs --event NAME; -F sets the clock's rate") :
			       0;
	if (options->mode != MODE_CPU && options->mode != MODE_EVENT)
		return log_error(-EINVAL, "--event takes the place of the clock; leave out --mode");
	if (!event_find(flags->event, &options->event))
		return perf_events_refuse(flags->event, -EINVAL);
	options->mode = MODE_EVENT;
	options->event.period = flags->period ?: options->event.period;
	return 0;
}

static int check_heap(struct capture_flags *flags)
{
	struct capture_options *options = &flags->options;
	const char *unfit = options->kernel_only       ? "--kernel-only" :
			    options->target.idle       ? "--idle" :
			    options->target.cpus.count ? "--cpu" :
			    options->max_samples       ? "--max-samples" :
							 NULL;

	options->max_slowdown = flags->max_slowdown ?: DEFAULT_MAX_SLOWDOWN;
	if (options->mode == MODE_HEAP)
		return unfit ? log_error(-EINVAL, "%s does not apply to --mode heap; leave it out",
					 unfit) :
			       0;
	return flags->max_slowdown ? log_error(-EINVAL, "--max-slowdown is for --mode heap") : 0;
}

static int find_language(const char *name, size_t length)
{
	char choices[256] = "";

	for (uint32_t number = 0; number <= MAX_RUNTIMES; number++) {
		const char *known = language_name(number);
		size_t used = strlen(choices);

		if (known && strlen(known) == length && !memcmp(known, name, length))
			return (int)number;
		if (known)
			snprintf(choices + used, sizeof(choices) - used, "%s%s", used ? ", " : "",
				 known);
	}
	return log_error(-EINVAL, "--language: there is no '%.*s'; choose from %s", (int)length,
			 name, choices);
}

static int parse_languages(const string_list *lists, struct capture_options *options)
{
	vector_for_each(list, lists) {
		const char *name = *list;

		do {
			size_t length = strcspn(name, ",");
			int language = find_language(name, length);

			if (language < 0)
				return language;
			options->languages |= 1U << language;
			name += length;
		} while (*name++);
	}
	if (options->languages && options->kernel_only)
		return log_error(-EINVAL,
				 "--language goes by user frames, which --kernel-only leaves out");
	return 0;
}

int capture_flags_check_labels(const string_list *pairs)
{
	if (pairs->count > MAX_USER_LABELS)
		return log_error(-E2BIG, "--label can be given at most %d times", MAX_USER_LABELS);
	vector_for_each(pair, pairs) {
		int length = (int)strcspn(*pair, "=");

		if (!length || !(*pair)[length] || !(*pair)[length + 1])
			return log_error(-EINVAL, "--label takes KEY=VALUE, not '%s'", *pair);
		if (label_is_reserved(*pair))
			return log_error(-EINVAL,
					 "--label: the key '%.*s' is reserved; choose another",
					 length, *pair);
		for (const char **earlier = pairs->items; earlier < pair; earlier++)
			if (!strncmp(*earlier, *pair, length + 1))
				return log_error(-EINVAL, "--label: the key '%.*s' is given twice",
						 length, *pair);
	}
	return 0;
}

static int check_timeline(struct capture_flags *flags)
{
	struct capture_options *options = &flags->options;

	if (!options->timeline)
		return 0;
	if (options->mode != MODE_CPU)
		return log_error(-EINVAL, "--timeline is for --mode cpu; leave out one of them");
	vector_for_each(pair, &options->labels)
		if (starts_with(*pair, PROFILE_TIME_LABEL "="))
			return log_error(-EINVAL,
					 "--label: --timeline sets the key '%s'; choose another",
					 PROFILE_TIME_LABEL);
	options->wants_events = true;
	return 0;
}

int capture_flags_check(struct capture_flags *flags)
{
	struct capture_options *options = &flags->options;
	unsigned int keep = 0, drop = 0;
	int err = parse_label_keys("--keep-label", &flags->keep_labels, &keep);

	err = err ?: parse_label_keys(DROP_FLAG, &flags->drop_labels, &drop);
	err = err ?: capture_flags_check_labels(&options->labels);
	err = err ?: parse_languages(&flags->languages, options);
	err = err ?: check_event(flags);
	err = err ?: check_heap(flags);
	err = err ?: check_timeline(flags);
	err = err ?: check_mode(options);

	if (err)
		return err;
	if (keep & drop)
		return log_error(-EINVAL, "the label %s is both kept and dropped",
				 task_label_key(__builtin_ctz(keep & drop)));
	if (options->target.with_children && !options->target.pids.count)
		return log_error(-EINVAL, "--children adds to the processes of -p; give one");
	if (options->user_only && options->kernel_only)
		return log_error(-EINVAL, "--user-only and --kernel-only exclude each other");
	options->task_labels = (options->task_labels | keep) & ~drop;
	options->dropped_labels = flags->drop_labels;
	options->max_stacks = flags->max_stacks ?: options->max_stacks;
	if (capture_is_slow(options))
		options->table_memory /= 2;
	options->table_memory = roundup(flags->table_memory ?: options->table_memory, MIB);
	return 0;
}

int capture_flags_fit_memory(struct capture_flags *flags, unsigned int profiles)
{
	struct capture_options *options = &flags->options;

	if (!memory_is_limited() && !flags->max_memory)
		return 0;

	struct memory_needs needs = {
		.cpus = sysconf(_SC_NPROCESSORS_CONF),
		.threads = mode_has_waits(options->mode) ? waits_thread_limit(options) : 0,
		.slots = mode_slots(options),
		.blocks = options->mode == MODE_HEAP ? allocations_block_limit(options) : 0,
		.profiles = profiles,
		.has_events = options->wants_events,
		.has_timeline = options->timeline,
		.has_command = options->command,
		.ring_size = options->ring_size,
		.table_memory = flags->table_memory,
		.map_entries = options->map_entries,
		.max_stacks = flags->max_stacks,
	};
	int err = memory_set_budget(flags->max_memory, &needs);

	options->table_memory = memory_limit(MEMORY_TABLES, options->table_memory);
	return err;
}

bool capture_flags_have_target(const struct capture_flags *flags)
{
	const struct target *target = &flags->options.target;

	return target->cgroups.count || target->systemd_units.count || target->containers.count ||
	       target->pids.count || target->tids.count || target->comms.count ||
	       target->cpus.count;
}
