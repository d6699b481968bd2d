// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/http/http_query.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "base/time_parse.h"
#include "base/util.h"
#include "user/process/cgroup.h"
#include "user/profile/service.h"

/*
 * A shorter profile would have hardly any samples. For a longer one, the agent's windows serve
 * better than an open connection.
 */
#define MIN_DURATION (10 * NSEC_PER_MSEC)
#define MAX_DURATION (600 * NSEC_PER_SEC)

struct parser {
	struct http_query *query;
	unsigned int seen; /* a bit for each of parameters[] */
	const char *problem;
	const char *times[2][2]; /* from and to, of what is shown and of the base */
};

static const char *parse_seconds(const char *text, struct http_query *query)
{
	if (parse_duration(text, &query->duration) || query->duration < MIN_DURATION ||
	    query->duration > MAX_DURATION)
		return "seconds takes a number from 0.01 to 600";
	return NULL;
}

static const char *parse_pid(const char *text, struct http_query *query)
{
	uint64_t pid;

	if (parse_number(text, 1, INT32_MAX, &pid))
		return "pid takes the number of one process";

	/* Unlike kill(), pidfd_open() refuses a thread id, which would match no sample. */
	AUTO_CLOSE int fd = (int)syscall(SYS_pidfd_open, (pid_t)pid, 0);

	query->pid = pid;
	return fd < 0 ? "pid names no process" : NULL;
}

static const char *parse_cgroup(const char *text, struct http_query *query)
{
	char path[PATH_MAX];
	struct stat status;

	if (!cgroup_mount_point(path))
		return "cgroup v2 is not mounted where the agent runs";

	size_t root = strlen(path);
	bool is_full = starts_with(text, path) && strchr("/", text[root]);
	size_t length = snprintf(path + root, PATH_MAX - root, "/%s", is_full ? text + root : text);

	if (!text[0] || length >= PATH_MAX - root)
		return "cgroup takes a path from the cgroup v2 root";

	/* Normalize only the part below the root, so that ".." cannot lead out of the mount. */
	text_escape(query->cgroup, sizeof(query->cgroup), tidy_path(path + root), TEXT_DATA);
	return stat(path, &status) || !S_ISDIR(status.st_mode) ? "cgroup names no v2 cgroup" : NULL;
}

static const char *parse_tagroot(const char *text, struct http_query *query)
{
	query->roots_services = true;
	return strcmp(text, SERVICE_LABEL) ? "tagroot takes only " SERVICE_LABEL : NULL;
}

/* The times come first, and are parsed last, since a time of day in "to" depends on "from". */
static const struct parameter {
	const char *key;
	const char *(*parse)(const char *text, struct http_query *query);
} parameters[] = {
	{ "from", NULL },
	{ "to", NULL },
	{ "base-from", NULL },
	{ "base-to", NULL },
	{ "seconds", parse_seconds },
	{ "pid", parse_pid },
	{ "cgroup", parse_cgroup },
	{ "tagroot", parse_tagroot },
};

static const char *parse_parameter(struct parser *parser, const char *key, const char *value)
{
	for (size_t i = 0; i < ARRAY_SIZE(parameters); i++) {
		if (strcmp(key, parameters[i].key) != 0)
			continue;
		if (parser->seen & 1U << i)
			return "each parameter can be given only once";
		parser->seen |= 1U << i;
		if (parameters[i].parse)
			return parameters[i].parse(value, parser->query);
		parser->times[i / 2][i % 2] = value;
		return NULL;
	}
	return "unknown parameter; there are seconds, cgroup, pid, tagroot, from, to, base-from and base-to";
}

static const char *parse_range(const char *const texts[2], struct time_range *range)
{
	int64_t now = (int64_t)clock_ns(CLOCK_REALTIME);

	if ((texts[0] && parse_time(texts[0], now, 0, &range->from)) ||
	    (texts[1] && parse_time(texts[1], now, range->from, &range->to)))
		return "from and to take a time like " TIME_EXAMPLES;
	return range->to && range->to < range->from ? "from is later than to" : NULL;
}

static enum MHD_Result on_parameter(void *context, enum MHD_ValueKind kind, const char *key,
				    size_t key_size, const char *value, size_t value_size)
{
	struct parser *parser = context;

	(void)kind;
	value = value ?: "";
	if (strlen(key) != key_size || strlen(value) != value_size)
		parser->problem = "a parameter cannot hold a NUL";
	else if (key_size || value_size)
		parser->problem = parse_parameter(parser, key, value);
	return parser->problem ? MHD_NO : MHD_YES;
}

const char *http_query_parse(const struct http_client *client, struct http_query *query)
{
	struct parser parser = { .query = query };

	*query = (struct http_query){};
	mhd.get_connection_values_n(client->connection, MHD_GET_ARGUMENT_KIND, on_parameter,
				    &parser);
	parser.problem = parser.problem ?: parse_range(parser.times[0], &query->ranges.shown);
	parser.problem = parser.problem ?: parse_range(parser.times[1], &query->ranges.base);
	if (!parser.problem && http_query_has_range(query) && http_query_samples(query))
		return "from and to choose stored windows, and take no seconds, cgroup, pid or tagroot";
	return parser.problem;
}
