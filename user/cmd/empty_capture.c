// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/empty_capture.h"

#include <time.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/util.h"
#include "user/capture/target/filter_guess.h"
#include "user/process/processes.h"

/* The children are watched for this long, and are busy if they run for a hundredth of it. */
#define WATCH_TIME (100 * NSEC_PER_MSEC)

#define NO_SAMPLES "no samples were taken; "

struct usage {
	char state, name[COMM_SIZE];
	uint64_t own, reaped; /* ns; the second is that of the children which it has waited for */
};

static struct usage usage_of(uint32_t pid)
{
	struct usage usage = {};
	char text[1024], *fields = read_text(text, sizeof(text), "/proc/%u/stat", pid) ?
					   NULL :
					   strrchr(text, ')');
	struct timespec time;
	clockid_t clock;

	if (!fields || !strchr(text, '(') || strlen(fields) < 4)
		return usage;
	snprintf(usage.name, sizeof(usage.name), "%.*s", (int)(fields - strchr(text, '(') - 1),
		 strchr(text, '(') + 1);
	usage.state = fields[2];
	fields += 3;
	for (int field = 4; field <= 17; field++) {
		uint64_t ticks = strtoull(fields, &fields, 10);

		usage.reaped += field >= 16 ? ticks * NSEC_PER_SEC / sysconf(_SC_CLK_TCK) : 0;
	}
	if (!clock_getcpuclockid((pid_t)pid, &clock) && !clock_gettime(clock, &time))
		usage.own = timespec_ns(time);
	return usage;
}

/* The CPU time of all descendants of @parents so far. Sets @name to that of one that is running. */
static uint64_t time_of_children(const id_list *parents, char name[COMM_SIZE])
{
	AUTO_VECTOR id_list pids = {};
	uint64_t time = 0;

	list_processes(&pids);
	vector_for_each(pid, &pids) {
		bool is_child = !id_list_has(parents, *pid) && *pid != (uint32_t)getpid() &&
				process_descends_from(*pid, parents);
		struct usage usage =
			is_child || id_list_has(parents, *pid) ? usage_of(*pid) : (struct usage){};

		time += usage.reaped + (is_child ? usage.own : 0);
		if (is_child && usage.state == 'R')
			memcpy(name, usage.name, COMM_SIZE);
	}
	return time;
}

static bool blames_children(const struct target *target)
{
	char name[COMM_SIZE] = "";

	if (!target->pids.count || target->with_children)
		return false;

	uint64_t before = time_of_children(&target->pids, name);

	if (before)
		usleep(WATCH_TIME / 1000);
	if (!before || time_of_children(&target->pids, name) < before + WATCH_TIME / 100)
		return false;
	log_warning(NO_SAMPLES "the process is idle, but its children are busy%s%s; add --children",
		    *name ? ", such as " : "", name);
	return true;
}

static bool blames_choice(const struct target *target)
{
	CLEANUP(filter_deinit) struct filter filter;
	AUTO_VECTOR id_list pids = {};
	size_t fitting = 0, stopped = 0;

	/* Only these cannot have gone since the start, which would be logged as an error. */
	struct target lasting = { .comms = target->comms,
				  .excluded_comms = target->excluded_comms };

	if (filter_init(&filter, &lasting) || list_processes(&pids))
		return false;
	vector_for_each(pid, target->pids.count ? &target->pids : &pids) {
		bool fits = filter_guess(&filter, *pid);

		fitting += fits;
		stopped += fits && target->pids.count && usage_of(*pid).state == 'T';
	}
	if (!fitting && target->comms.count && !target->descendants)
		log_warning(NO_SAMPLES "no process is called '%s'; ps -eo comm lists the names",
			    target->comms.items[0]);
	else if (fitting && stopped == fitting)
		log_warning(NO_SAMPLES "the process is stopped");
	else
		return false;
	return true;
}

void empty_capture_explain(const struct capture_options *options)
{
	static const char *const reasons[] = {
		[MODE_CPU] =
			"the target did not run, or too briefly for this frequency; --mode wall shows where it waits",
		[MODE_OFF_CPU] = "the target had no thread that blocked",
		[MODE_WALL] = "the target had no thread that lived long enough",
		[MODE_HEAP] =
			"the target allocated little, or has no source of allocations; start it after --, or choose it with -p",
		[MODE_EVENT] = "the target had fewer such events than the period; lower --period",
	};

	if (!blames_choice(&options->target) && !blames_children(&options->target))
		log_warning(NO_SAMPLES "%s", reasons[options->mode]);
}
