// SPDX-License-Identifier: BSD-2-Clause
/* CPython: which files are interpreters, and which samples are theirs. */
#include "base/log.h"
#include "base/util.h"
#include "user/runtime/cpython/cpython_merge.h"

#define BUILDS_MAP "cpython_builds"

/* Distinct stacks in its loop after which a build that has never given a frame is given up. */
#define MAX_FAILURES 8

/* A build machine can have many that we cannot read. */
#define MAX_WARNINGS 10

_Static_assert(sizeof(struct cpython_file) <= sizeof(struct finding), "it travels in one");

struct interpreter {
	struct cpython_file file;
	uint64_t last_use;
	unsigned int failures;
	bool has_worked;
	char path[];
};

struct cpython {
	const struct runtime_tools *tools;
	struct hashmap interpreters; /* by file id */
	uint64_t uses;
	struct interner warned; /* paths */
};

static int create(const struct runtime_tools *tools, void **self)
{
	struct cpython *cpython = calloc(1, sizeof(*cpython));

	if (!cpython)
		return -ENOMEM;
	cpython->tools = tools;
	*self = cpython;
	return 0;
}

static void destroy(void *self)
{
	struct cpython *cpython = self;

	hashmap_for_each(entry, &cpython->interpreters)
		free(entry->pointer);
	hashmap_deinit(&cpython->interpreters);
	interner_deinit(&cpython->warned);
	free(cpython);
}

static void inspect(const struct elf_file *elf, struct unwind_data *functions,
		    struct finding *finding)
{
	struct cpython_file file;

	memset(&file, 0, sizeof(file));
	cpython_file_inspect(elf, functions, &file);
	memcpy(finding, &file, sizeof(file));
}

static void warn_once(struct cpython *cpython, const char *path, const char *reason)
{
	size_t known = interner_count(&cpython->warned);

	if (known < MAX_WARNINGS &&
	    interner_add(&cpython->warned, path, strlen(path)) == (int)known)
		log_warning("no Python frames for %s, only native ones: %s", path, reason);
}

static void forget_in_kernel(const struct cpython *cpython, uint32_t id)
{
	cpython->tools->teach(cpython->tools->context, BUILDS_MAP, &id, NULL);
}

static void forget_stalest(struct cpython *cpython)
{
	struct hashmap_entry stalest = {};
	uint64_t oldest = UINT64_MAX;

	hashmap_for_each(entry, &cpython->interpreters) {
		const struct interpreter *interpreter = entry->pointer;

		if (interpreter->last_use < oldest) {
			oldest = interpreter->last_use;
			stalest = *entry;
		}
	}
	forget_in_kernel(cpython, stalest.key);
	hashmap_remove(&cpython->interpreters, stalest.key);
	free(stalest.pointer);
}

static int add(struct cpython *cpython, uint32_t id, const char *path,
	       const struct cpython_file *file)
{
	AUTO_FREE struct interpreter *new = malloc(sizeof(*new) + strlen(path) + 1);

	if (cpython->interpreters.count == CPYTHON_MAX_BUILDS)
		forget_stalest(cpython);
	if (!new || hashmap_put_pointer(&cpython->interpreters, id, new))
		return -ENOMEM;
	*new = (struct interpreter){ *file, .last_use = ++cpython->uses };
	stpcpy(TAKE(new)->path, path);
	cpython->tools->teach(cpython->tools->context, BUILDS_MAP, &id, &file->build);
	return 0;
}

static int learn(void *self, uint32_t id, const char *path, const struct finding *finding)
{
	struct cpython *cpython = self;
	struct cpython_file file;

	memcpy(&file, finding, sizeof(file));
	if (file.verdict == CPYTHON_OTHER_VERSION)
		warn_once(cpython, path, "it is not CPython 3.9 to 3.14");
	else if (file.verdict != CPYTHON_READABLE)
		warn_once(cpython, path,
			  "it is a free-threaded, 32-bit, preview or otherwise unusual build");
	else if (!cpython->tools->can_read_memory)
		warn_once(cpython, path,
			  "they need Linux 5.17, RHEL 9.2 or later, and --unwind auto or tables");
	else if (!hashmap_find(&cpython->interpreters, id))
		return add(cpython, id, path, &file);
	return 0;
}

/* NULL if there is none, or it has been given up. */
static struct interpreter *find(const struct cpython *cpython, uint32_t id)
{
	struct interpreter *interpreter = hashmap_get_pointer(&cpython->interpreters, id);

	return interpreter && interpreter->failures < MAX_FAILURES ? interpreter : NULL;
}

/* The file id of the innermost interpreter whose loop is in @sample, or 0. */
static uint32_t running_loop(const struct cpython *cpython, const struct runtime_sample *sample)
{
	const struct interpreter *interpreter = NULL;
	uint32_t id = 0;

	for (size_t i = 0; cpython->interpreters.count && i < sample->depth; i++) {
		if (frame_file(sample->frames[i]) != id) {
			id = frame_file(sample->frames[i]);
			interpreter = find(cpython, id);
		}
		if (interpreter && cpython_is_loop((struct cpython_place){ id, &interpreter->file },
						   sample->frames[i]))
			return id;
	}
	return 0;
}

static bool has_frames(const struct interpreted_stack *python)
{
	for (size_t i = 0; python && i < python->depth; i++)
		if (python->frames[i].code)
			return true;
	return false;
}

static bool claims(void *self, const struct runtime_sample *sample)
{
	return (has_frames(sample->interpreted) && find(self, sample->interpreted->file)) ||
	       running_loop(self, sample);
}

/* The samples of the first moments come before the kernel knows the build, and prove nothing. */
static void note_failure(struct cpython *cpython, uint32_t id, const struct runtime_sample *sample)
{
	struct interpreter *interpreter = find(cpython, id);

	if (!interpreter || interpreter->has_worked || !sample->interpreted ||
	    has_frames(sample->interpreted) || ++interpreter->failures < MAX_FAILURES)
		return;
	forget_in_kernel(cpython, id);
	warn_once(cpython, interpreter->path, "its structures are not those of its version");
}

static int weave(void *self, const struct runtime_sample *sample, struct woven_stack *stack,
		 struct runtime_frames *frames)
{
	struct cpython *cpython = self;
	const struct interpreted_stack *python = sample->interpreted;
	struct interpreter *interpreter = has_frames(python) ? find(cpython, python->file) : NULL;
	uint32_t loop = running_loop(cpython, sample);

	/* A walk that stopped short can have recalled the interpreter by an id that it has lost. */
	if (!interpreter || (loop && loop != python->file)) {
		note_failure(cpython, loop, sample);
		stack->status = stack->status == STACK_WHOLE ? STACK_INCOMPLETE : stack->status;
		return 0;
	}
	interpreter->has_worked = true;
	interpreter->last_use = ++cpython->uses;
	return cpython_weave((struct cpython_place){ python->file, &interpreter->file }, sample,
			     stack, frames);
}

const struct runtime cpython_runtime = {
	.language = LANGUAGE_PYTHON,
	.create = create,
	.destroy = destroy,
	.inspect = inspect,
	.learn = learn,
	.claims = claims,
	.weave = weave,
};
